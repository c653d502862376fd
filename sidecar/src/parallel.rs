//! Work on every core.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError, mpsc};

use nix::sys::signal::SigSet;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

/// With fewer processes than this, a run is judged before threads would have started.
const MANY_PROCESSES: usize = 200;

/// `None` where threads cannot be had. Signals are for the main thread, which may be waiting for them.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().start_handler(|_| _ = SigSet::all().thread_block()).build().ok());

/// The items are begun in their order, and the results have that order.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    map_on(POOL.as_ref(), Vec::from_iter(items), &work)
}

/// The same, where each item gives any number of results.
pub fn flat_map<T: Send, R: IntoIterator + Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R::Item> {
    map(items, work).into_iter().flatten().collect()
}

/// As `map`, for work whose size goes with the number of `processes`.
pub fn map_if_many<T: Send, R: Send>(
    processes: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let pool = if processes >= MANY_PROCESSES { POOL.as_ref() } else { None };
    map_on(pool, Vec::from_iter(items), &work)
}

/// Runs `produce` on this thread, and `consume` beside it on each item that it passes on, in order.
pub fn pipe<T: Send, R>(produce: impl FnOnce(&mut dyn FnMut(T)) -> R, mut consume: impl FnMut(T) + Send) -> R {
    const WAITING_ITEMS: usize = 4;
    let Some(pool) = POOL.as_ref().filter(|pool| pool.current_thread_index().is_none()) else {
        return produce(&mut consume);
    };
    let (sender, receiver) = mpsc::sync_channel(WAITING_ITEMS);
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| receiver.into_iter().for_each(consume));
        produce(&mut move |item| _ = sender.send(item))
    })
}

fn map_on<T: Send, R: Send>(pool: Option<&ThreadPool>, items: Vec<T>, work: &(dyn Fn(T) -> R + Sync)) -> Vec<R> {
    let mut jobs = Vec::with_capacity(items.len());
    for item in items {
        jobs.push(Mutex::new((Some(item), None)));
    }
    for_each_index(pool, jobs.len(), &|index| {
        let (item, result) = &mut *jobs[index].lock().unwrap_or_else(PoisonError::into_inner);
        *result = item.take().map(work);
    });
    let mut results = Vec::with_capacity(jobs.len());
    for job in jobs {
        results.extend(job.into_inner().unwrap_or_else(PoisonError::into_inner).1);
    }
    results
}

/// Not generic, so that rayon's code is compiled once.
fn for_each_index(pool: Option<&ThreadPool>, count: usize, work: &(dyn Fn(usize) + Sync)) {
    let Some(pool) = pool.filter(|_| count > 1) else { return (0..count).for_each(work) };
    let next = AtomicUsize::new(0);
    let take_turns = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && index < count
        {
            work(index);
        }
    };
    pool.scope(|scope| {
        for _ in 1..pool.current_num_threads().min(count) {
            scope.spawn(|_| take_turns());
        }
        take_turns();
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn nested_work_keeps_its_order() {
        let sums = super::map(0..300, |number| super::map(0..number, |part| part).into_iter().sum::<u32>());
        assert!(sums.into_iter().eq((0..300).map(|number| (0..number).sum::<u32>())));
    }
}
