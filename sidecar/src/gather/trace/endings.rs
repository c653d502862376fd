//! How each process ended, as far as the logs say: its parent's, or its own if it called `_exit`.

use std::collections::{HashMap, HashSet};

use crate::formats::shim_log::{Ended, Event, Log};
use crate::snapshot::Ending;

/// A pid means something only on one host, in one namespace.
type Key<'a> = (&'a str, Option<u64>, u32);

pub struct Endings<'a> {
    logs: &'a [Log],
    /// The places in `logs` of each pid's images, in the order of their starts.
    images: HashMap<Key<'a>, Vec<usize>>,
    by_place: HashMap<usize, Ending>,
}

impl<'a> Endings<'a> {
    /// `logs` are in the order of their starts.
    pub fn new(logs: &'a [Log]) -> Self {
        let mut endings = Self { logs, images: HashMap::new(), by_place: HashMap::new() };
        for (place, log) in logs.iter().enumerate() {
            endings.images.entry(key(log, log.start.pid)).or_default().push(place);
        }
        for log in logs {
            for event in &log.events {
                if let Event::Ended(ended) = event
                    && let Some(place) = endings.last_image(log, ended)
                {
                    let ending = ended.signal.map_or(Ending::Status(ended.status), Ending::Signal);
                    endings.by_place.entry(place).or_insert(ending);
                }
            }
        }
        endings
    }

    pub fn of(&self, place: usize) -> Option<Ending> {
        self.by_place.get(&place).copied()
    }

    /// The children that ran no other program and died of a bad address, if the process forked while ROCr ran.
    pub fn crashed_forks(&self, log: &'a Log) -> Vec<(u32, i32)> {
        let mut with_other_program = HashSet::new();
        let mut crashed = Vec::new();
        for event in log.events.iter().skip_while(|event| !matches!(event, Event::Fork)) {
            match event {
                Event::Exec(exec) => drop(with_other_program.insert(exec.pid)),
                Event::Ended(ended @ Ended { signal: Some(signal @ (libc::SIGSEGV | libc::SIGBUS)), .. }) => {
                    let image = self.last_image(log, ended).map(|place| &self.logs[place].start);
                    if !with_other_program.contains(&ended.pid) && image.is_none_or(|it| it.forked_from.is_some()) {
                        crashed.push((ended.pid, *signal));
                    }
                }
                _ => {}
            }
        }
        crashed
    }

    fn last_image(&self, witness: &'a Log, ended: &Ended) -> Option<usize> {
        let images = self.images.get(&key(witness, ended.pid))?;
        let earlier = images.partition_point(|place| self.logs[*place].start.time <= ended.time);
        images.get(earlier.checked_sub(1)?).copied()
    }
}

fn key(log: &Log, pid: u32) -> Key<'_> {
    (&log.start.host, log.start.pid_ns, pid)
}
