//! The loop behind `watch`: it judges each log again when it grows, and says what is new.
//!
//! A finding is written first and marked second. So a kill between the two repeats it, and none loses it.

mod changes;
mod finding_id;
mod growing_log;
mod long_log;
mod marks;
mod schedule;
mod trace_view;

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::Instant;

use anyhow::Result;

use self::changes::{Change, Changes};
use self::growing_log::{Life, Starts};
use self::long_log::LongLog;
use self::marks::{Mark, Marks, Progress, SHARED};
use self::schedule::{GRACE, Holds, Schedule};
use crate::formats::shim_log::{self, Event, Log};
use crate::gather::Machine;
use crate::gather::trace::{self, Started};
use crate::pipeline::{self, Pipeline};
use crate::report::notice::{Notice, Summary};
use crate::rules::{Code, Judgement};
use crate::snapshot::{Process, ProcessId, Snapshot};
use crate::text;

pub struct Settings {
    pub dir: String,
    pub poll: bool,
    pub prune: bool,
    pub once: bool,
}

/// Where the watcher's work goes.
pub trait Listener {
    /// Fails if nobody got the notice.
    fn hear(&mut self, notice: &Notice) -> Result<()>;
}

pub struct Watcher<'a> {
    settings: Settings,
    pipeline: &'a Pipeline,
    listener: &'a mut dyn Listener,
    changes: Changes,
    marks: Marks,
    schedule: Schedule,
    /// Those whose processes go on.
    long_logs: HashMap<String, LongLog>,
    /// When it was told to stop.
    stopped: Option<Instant>,
    summary: Summary,
}

/// A log as it was just read.
struct Reading {
    name: String,
    size: u64,
    log: Result<Log, shim_log::Error>,
}

/// A finding that has not been said yet.
struct News<'a> {
    /// Among the findings of the judgement.
    position: usize,
    /// The marks that are to remember it.
    owner: &'a str,
    id: u64,
}

/// One look at one log.
struct Look<'a> {
    name: &'a str,
    progress: Progress,
    holds: Holds,
}

impl<'a> Watcher<'a> {
    pub fn new(settings: Settings, pipeline: &'a Pipeline, listener: &'a mut dyn Listener) -> Result<Self> {
        let changes = Changes::open(&settings.dir, settings.poll)?;
        let marks = Marks::open(&text::to_path(&settings.dir));
        Ok(Self {
            stopped: settings.once.then(Instant::now),
            settings,
            pipeline,
            listener,
            changes,
            marks,
            schedule: Schedule::default(),
            long_logs: HashMap::new(),
            summary: Summary::default(),
        })
    }

    pub fn is_polling(&self) -> bool {
        self.changes.is_polling()
    }

    pub fn survives_restart(&self) -> bool {
        self.marks.will_last()
    }

    /// After a signal it finishes with what is in the directory; a second signal ends it at once.
    pub fn run(mut self, machine: &Machine) -> Result<Summary> {
        self.resume()?;
        let mut starts = Starts::default();
        while self.stopped.is_none_or(|time| self.schedule.owes_work_from(time)) {
            for change in self.changes.wait(self.schedule.deadline())? {
                match change {
                    Change::Stop if self.stopped.is_some() => return Ok(self.summary.cut_short()),
                    Change::Stop => self.begin_to_stop(),
                    Change::Removed(name) => self.forget(&name),
                    Change::Log(name) => self.schedule.changed(name),
                    Change::Unknown => self.schedule.set_backlog(self.changes.present()?),
                }
            }
            let was_behind = self.schedule.has_backlog();
            self.work(machine, &mut starts)?;
            // A backlog may take longer than the wait for late lines, so that wait starts again after it.
            if was_behind && self.stopped.is_some() {
                self.stopped = Some(Instant::now());
            }
        }
        Ok(self.summary)
    }

    /// Counts what earlier watches said of the logs that are still there.
    fn resume(&mut self) -> Result<()> {
        let logs = self.changes.present()?;
        let present: HashSet<_> = logs.iter().map(String::as_str).chain([SHARED]).collect();
        for name in self.marks.names() {
            if !present.contains(name.as_str()) {
                self.marks.remove(&name);
                continue;
            }
            let progress = self.marks.of(&name);
            self.summary.partial_logs += usize::from(progress.has_loss);
            for severity in progress.said.into_values().flatten() {
                self.summary.count_earlier(severity);
            }
        }
        self.schedule.set_backlog(logs);
        Ok(())
    }

    /// From here on no log is put off.
    fn begin_to_stop(&mut self) {
        self.stopped = Some(Instant::now());
        for (name, _) in self.long_logs.drain() {
            self.schedule.changed(name);
        }
    }

    fn forget(&mut self, name: &str) {
        self.marks.remove(name);
        self.long_logs.remove(name);
    }

    fn path_of(&self, name: &str) -> String {
        text::join(&self.settings.dir, name)
    }

    fn work(&mut self, machine: &Machine, starts: &mut Starts) -> Result<()> {
        let readings = self.read_batch(starts);
        if readings.is_empty() {
            return Ok(());
        }
        let machine = machine.afresh();
        let started = starts.index();
        for Reading { name, size, log } in readings {
            let mut look = Look { name: &name, progress: self.marks.of(&name), holds: self.schedule.take_holds(&name) };
            match log {
                Ok(log) => self.follow(&mut look, &machine, &started, log, size)?,
                Err(shim_log::Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => self.say_loss(&mut look, &format!("{name} was left out: {error}"))?,
            }
            self.schedule.keep_holds(&name, look.holds);
        }
        Ok(())
    }

    /// The logs that are due, and on which something is still owed.
    fn read_batch(&mut self, starts: &mut Starts) -> Vec<Reading> {
        if !self.schedule.has_backlog() {
            starts.forget_oldest();
        }
        let mut readings = Vec::new();
        for name in self.schedule.batch() {
            if let Some(time) = self.long_logs.get_mut(&name).and_then(LongLog::can_wait) {
                self.schedule.look_by(name, time);
                continue;
            }
            // The size is taken first: a log that grows while it is read must not count as done.
            let size = growing_log::size(&self.path_of(&name)).unwrap_or(0);
            let log = trace::read_log(&self.path_of(&name));
            if let Ok(log) = &log {
                starts.add(log);
            }
            if self.settings.prune || self.marks.of(&name).done_at != Some(size) {
                readings.push(Reading { name, size, log });
            }
        }
        readings
    }

    fn follow(&mut self, look: &mut Look, machine: &Machine, started: &Started, mut log: Log, size: u64) -> Result<()> {
        let life = growing_log::life(&log, started);
        if life == Life::Local {
            self.changes.await_end(look.name, log.start.pid);
        }
        if look.progress.done_at != Some(size) {
            self.settle(look, machine, started, &mut log, life)?;
            self.pace(look, machine, size, life);
            if life != Life::Over || look.holds.waiting() > 0 {
                return Ok(());
            }
            self.marks.add(look.name, &Mark::Done(size));
        }
        // Destructors write after `exit`, so the log stays for a moment.
        if self.settings.prune && look.holds.has_lasted(finding_id::of_text(look.name)) {
            match std::fs::remove_file(text::to_path(&self.path_of(look.name))) {
                Ok(()) => self.marks.remove(look.name),
                Err(error) => self.say_once(&format!("logs cannot be pruned: {error}"))?,
            }
        }
        Ok(())
    }

    /// Sets a log that has just been judged apart, if it is long and will grow further.
    fn pace(&mut self, look: &Look, machine: &Machine, size: u64, life: Life) {
        if life == Life::Over || self.stopped.is_some() || size < long_log::FEWEST_BYTES {
            self.long_logs.remove(look.name);
        } else if let Some(known) = self.long_logs.get_mut(look.name) {
            known.was_judged(look.holds.waiting() > 0);
        } else if let Some(new) = LongLog::open(&machine.local, &self.path_of(look.name)) {
            self.long_logs.insert(look.name.to_owned(), new);
        }
    }

    /// Judges a log, and marks how far nothing is owed on it.
    fn settle(
        &mut self,
        look: &mut Look,
        machine: &Machine,
        started: &Started,
        log: &mut Log,
        life: Life,
    ) -> Result<()> {
        // A program that was just started may yet turn up with a log of its own.
        let execs = growing_log::unanswered(log, look.progress.settled, started).into_iter();
        let (overdue, awaited): (Vec<_>, Vec<_>) = execs.partition(|position| look.holds.has_lasted(*position as u64));
        growing_log::keep_execs(log, &overdue);
        self.judge(look, machine, log, life)?;
        let settled = awaited.first().copied().unwrap_or(log.events_read);
        if look.holds.waiting() == awaited.len() && settled != look.progress.settled {
            self.summary.programs += usize::from(look.progress.settled == 0);
            self.marks.add(look.name, &Mark::Settled(settled));
        }
        Ok(())
    }

    fn judge(&mut self, look: &mut Look, machine: &Machine, log: &Log, life: Life) -> Result<()> {
        let (mut snapshot, its_machine) = growing_log::snapshot(machine, log);
        let unseen: Vec<_> = snapshot.programs().filter_map(Process::why_files_are_unseen).collect();
        // A container's files go away with its process. What was judged in time is not judged again without them.
        let mut unsettled = log.events.iter().rev().take(log.events_read.saturating_sub(look.progress.settled));
        if !unseen.is_empty() && !unsettled.any(|event| matches!(event, Event::Ready | Event::Request(_))) {
            return Ok(());
        }
        // A start that fails in a process that goes on may show only by the silence after it.
        if life != Life::Over && snapshot.programs().any(Process::is_starting) {
            self.schedule.look_by(look.name.to_owned(), Instant::now() + GRACE);
        }
        let judgement = self.pipeline.judge(&snapshot);
        let news = self.news_in(look, &snapshot, &judgement, life);
        if !news.is_empty() {
            pipeline::follow_up(its_machine.as_ref().unwrap_or(machine), &mut snapshot, &judgement);
        }
        let shown = self.pipeline.shown(&snapshot, judgement)?;
        self.summary.count_checks(look.name, life == Life::Over, &shown.snapshot, &shown.judgement);
        if life == Life::Over || !trace_view::is_in_a_load(&snapshot) {
            self.say_trace(look, &shown.snapshot)?;
        }
        for News { position, owner, id } in news {
            let judged = &shown.judgement.findings[position];
            self.listener.hear(&Notice::finding(id, look.name, &shown.snapshot, judged))?;
            self.marks.add(owner, &Mark::Finding(id, judged.finding.severity));
            self.summary.count(judged.finding.severity);
        }
        for why in &snapshot.lost {
            self.say_loss(look, why)?;
        }
        for why in snapshot.gaps.iter().chain(&unseen) {
            self.say_gap(look, why)?;
        }
        Ok(())
    }

    /// A finding is news again when it gets graver. A failed load is not, while the program may still try another name.
    fn news_in<'b>(
        &self,
        look: &mut Look<'b>,
        snapshot: &Snapshot,
        judgement: &Judgement,
        life: Life,
    ) -> Vec<News<'b>> {
        let mut news = Vec::new();
        for (position, judged) in judgement.findings.iter().enumerate() {
            let (owner, id) = finding_id::of_finding(look.name, snapshot, judged);
            let said = if owner == SHARED { &self.marks.of(SHARED).said } else { &look.progress.said };
            let is_graver = said.get(&id).copied().flatten() < Some(judged.finding.severity);
            let may_try_again =
                judged.code == Code::LoadFailed && judged.finding.process == Some(ProcessId(0)) && life != Life::Over;
            if is_graver && (!may_try_again || look.holds.has_lasted(id)) {
                news.push(News { position, owner, id });
            }
        }
        news
    }

    fn say_trace(&mut self, look: &Look, snapshot: &Snapshot) -> Result<()> {
        let Some(detail) = self.pipeline.trace else { return Ok(()) };
        let Some((notice, marks)) = trace_view::news(look.name, snapshot, &look.progress, detail) else {
            return Ok(());
        };
        self.listener.hear(&notice)?;
        for mark in marks {
            self.marks.add(look.name, &mark);
        }
        Ok(())
    }

    /// A gap that rules out `ok`.
    fn say_loss(&mut self, look: &mut Look, why: &str) -> Result<()> {
        if self.say_gap(look, why)? && !look.progress.has_loss {
            self.marks.add(look.name, &Mark::Lost(finding_id::of_text(why)));
            look.progress.has_loss = true;
            self.summary.partial_logs += 1;
        }
        Ok(())
    }

    /// Whether it has been said by now. A gap may close by itself, as when a line is finished.
    fn say_gap(&mut self, look: &mut Look, why: &str) -> Result<bool> {
        let id = finding_id::of_text(why);
        let is_real = self.marks.of(SHARED).said.contains_key(&id) || look.holds.has_lasted(id);
        if is_real {
            self.say_once(why)?;
        }
        Ok(is_real)
    }

    fn say_once(&mut self, why: &str) -> Result<()> {
        let id = finding_id::of_text(why);
        if !self.marks.of(SHARED).said.contains_key(&id) {
            self.listener.hear(&Notice::Gap { why: self.pipeline.shown_text(why) })?;
            self.marks.add(SHARED, &Mark::Gap(id));
        }
        Ok(())
    }
}
