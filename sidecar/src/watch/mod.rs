//! The loop behind `watch`: it judges each log again when it grows, and says what is new.
//!
//! A finding is written first and marked second. So a kill between the two repeats it, and none loses it.

mod changes;
mod finding_id;
mod growing_log;
mod marks;
mod schedule;

use std::collections::HashSet;
use std::io;
use std::time::Instant;

use anyhow::Result;

use self::changes::{Change, Changes};
use self::growing_log::{Life, Starts};
use self::marks::{Mark, Marks, Progress, SHARED};
use self::schedule::{Holds, Schedule};
use crate::formats::shim_log::{self, Event, Log};
use crate::gather::Machine;
use crate::gather::trace::{self, Started};
use crate::pipeline::{self, Pipeline};
use crate::report::notice::{Notice, Summary};
use crate::rules::Code;
use crate::snapshot::Process;
use crate::snapshot::ProcessId;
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
    summary: Summary,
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
            settings,
            pipeline,
            listener,
            changes,
            marks,
            schedule: Schedule::default(),
            summary: Summary::default(),
        })
    }

    pub fn is_polling(&self) -> bool {
        self.changes.is_polling()
    }

    pub fn survives_restart(&self) -> bool {
        self.marks.will_last()
    }

    /// After a signal it finishes with what is in the folder; a second signal ends it at once.
    pub fn run(mut self, machine: &Machine) -> Result<Summary> {
        self.resume()?;
        let (mut starts, mut stopped) = (Starts::default(), self.settings.once.then(Instant::now));
        while stopped.is_none_or(|time| self.schedule.owes_work_from(time)) {
            for change in self.changes.wait(self.schedule.deadline())? {
                match change {
                    Change::Stop if stopped.is_some() => return Ok(self.summary.cut_short()),
                    Change::Stop => stopped = Some(Instant::now()),
                    Change::Removed(name) => self.marks.remove(&name),
                    Change::Log(name) => self.schedule.changed(name),
                    Change::Unknown => self.schedule.set_backlog(self.changes.present()?),
                }
            }
            let was_behind = self.schedule.has_backlog();
            self.work(machine, &mut starts)?;
            // Old logs get their time of grace too.
            stopped = stopped.map(|time| if was_behind { Instant::now() } else { time });
        }
        Ok(self.summary)
    }

    fn resume(&mut self) -> Result<()> {
        let logs = self.changes.present()?;
        let present: HashSet<_> = logs.iter().map(String::as_str).chain([SHARED]).collect();
        for name in self.marks.names() {
            match present.contains(name.as_str()) {
                true => self.marks.of(&name).said.into_values().flatten().for_each(|it| self.summary.count_earlier(it)),
                false => self.marks.remove(&name),
            }
        }
        self.schedule.set_backlog(logs);
        Ok(())
    }

    fn work(&mut self, machine: &Machine, starts: &mut Starts) -> Result<()> {
        let mut logs = Vec::new();
        if !self.schedule.has_backlog() {
            starts.forget_oldest();
        }
        for name in self.schedule.batch() {
            let path = text::join(&self.settings.dir, &name);
            // The size is taken first: a log that grows while it is read must not count as done.
            let (size, log) = (growing_log::size(&path).unwrap_or(0), trace::read_log(&path));
            log.iter().for_each(|log| starts.add(log));
            if self.settings.prune || self.marks.of(&name).done_at != Some(size) {
                logs.push((name, size, log));
            }
        }
        if logs.is_empty() {
            return Ok(());
        }
        let (machine, started) = (machine.afresh(), starts.index());
        for (name, size, log) in logs {
            let mut look = Look { name: &name, progress: self.marks.of(&name), holds: self.schedule.take_holds(&name) };
            match log {
                Ok(log) => self.follow(&mut look, &machine, &started, log, size)?,
                Err(shim_log::Error::Io(error)) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => self.say_gap(&mut look, format!("{name} was left out: {error}"))?,
            }
            self.schedule.keep_holds(&name, look.holds);
        }
        Ok(())
    }

    fn follow(&mut self, look: &mut Look, machine: &Machine, started: &Started, mut log: Log, size: u64) -> Result<()> {
        let life = growing_log::life(&log, started);
        if life == Life::Local {
            self.changes.await_end(look.name, log.start.pid);
        }
        if look.progress.done_at != Some(size) {
            self.settle(look, machine, started, &mut log, life)?;
            if life != Life::Over || look.holds.waiting() > 0 {
                return Ok(());
            }
            self.marks.add(look.name, &Mark::Done(size));
        }
        // Destructors write after `exit`, so the log stays for a moment.
        if self.settings.prune && look.holds.has_lasted(finding_id::of_text(look.name)) {
            match std::fs::remove_file(text::to_path(&text::join(&self.settings.dir, look.name))) {
                Ok(()) => self.marks.remove(look.name),
                Err(error) => self.say_once(format!("logs cannot be pruned: {error}"))?,
            }
        }
        Ok(())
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
        let (overdue, awaited): (Vec<_>, Vec<_>) = execs.partition(|index| look.holds.has_lasted(*index as u64));
        growing_log::keep_execs(log, &overdue);
        self.judge(look, machine, log, life)?;
        let settled = awaited.first().copied().unwrap_or(log.events.len());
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
        let mut news = log.events.iter().skip(look.progress.settled);
        if !unseen.is_empty() && !news.any(|event| matches!(event, Event::Ready | Event::Request(_))) {
            return Ok(());
        }
        let judgement = self.pipeline.judge(&snapshot);
        let mut news = Vec::new();
        for (position, judged) in judgement.findings.iter().enumerate() {
            let (owner, id) = finding_id::of_finding(look.name, &snapshot, judged);
            let said = if owner == SHARED { &self.marks.of(SHARED).said } else { &look.progress.said };
            let is_news = said.get(&id).copied().flatten() < Some(judged.finding.severity);
            let may_try_again =
                judged.code == Code::LoadFailed && judged.finding.process == Some(ProcessId(0)) && life != Life::Over;
            if is_news && (!may_try_again || look.holds.has_lasted(id)) {
                news.push((position, owner, id));
            }
        }
        if !news.is_empty() {
            pipeline::add_owners(its_machine.as_ref().unwrap_or(machine), &mut snapshot, &judgement);
        }
        let shown = self.pipeline.shown(&snapshot, judgement)?;
        self.summary.count_checks(&shown.snapshot, &shown.judgement);
        for (position, owner, id) in news {
            let judged = &shown.judgement.findings[position];
            self.listener.hear(&Notice::finding(id, look.name, &shown.snapshot, judged))?;
            self.marks.add(owner, &Mark::Finding(id, judged.finding.severity));
            self.summary.count(judged.finding.severity);
        }
        for gap in snapshot.lost.iter().chain(&snapshot.gaps).cloned().chain(unseen) {
            self.say_gap(look, gap)?;
        }
        Ok(())
    }

    fn say_gap(&mut self, look: &mut Look, why: String) -> Result<()> {
        let id = finding_id::of_text(&why);
        match !self.marks.of(SHARED).said.contains_key(&id) && look.holds.has_lasted(id) {
            true => self.say_once(why),
            false => Ok(()),
        }
    }

    fn say_once(&mut self, why: String) -> Result<()> {
        let id = finding_id::of_text(&why);
        if !self.marks.of(SHARED).said.contains_key(&id) {
            self.listener.hear(&Notice::Gap { why: self.pipeline.shown_text(&why) })?;
            self.marks.add(SHARED, &Mark::Gap(id));
        }
        Ok(())
    }
}
