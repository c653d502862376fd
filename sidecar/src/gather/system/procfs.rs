//! What `/proc` shows of one running process. Reading it neither stops nor traces the process.

use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use super::own_process;
use crate::formats::maps::{self, Region};
use crate::formats::source::Source;
use crate::fs::root::Root;
use crate::snapshot::Env;
use crate::text;

// Fields of `stat`, as proc(5) numbers them.
const STATE: usize = 3;
const START_TIME: usize = 22;
const ARG_START: usize = 48;
const ARG_END: usize = 49;

pub struct Running {
    pub pid: u32,
}

impl Running {
    pub fn this_process() -> Self {
        Self { pid: own_pid_in_proc() }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        numbered_entries("/proc".to_owned())
    }

    pub fn path(&self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.pid)
    }

    /// A field of `status`, or the first number of one that has several.
    pub fn status(&self, field: &str) -> Option<u32> {
        let status = self.text("status").ok()?;
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        value.split_whitespace().next()?.parse().ok()
    }

    /// By a signal or by a debugger. `None` where that cannot be read.
    pub fn is_stopped(&self) -> Option<bool> {
        Some(self.stat_field(STATE)?.eq_ignore_ascii_case("t"))
    }

    /// In clock ticks since the machine started.
    pub fn start_time(&self) -> Option<u64> {
        self.stat_field(START_TIME)?.parse().ok()
    }

    /// Whether it was given this `NAME=VALUE` at `exec`.
    pub fn has_variable(&self, entry: &str) -> bool {
        self.text("environ").is_ok_and(|all| all.split('\0').any(|other| other == entry))
    }

    /// Where in its memory the command line is.
    pub fn argument_addresses(&self) -> Option<Range<u64>> {
        Some(self.stat_field(ARG_START)?.parse().ok()?..self.stat_field(ARG_END)?.parse().ok()?)
    }

    pub fn name(&self) -> String {
        self.text("comm").unwrap_or_default().trim_end().to_owned()
    }

    pub fn argv(&self) -> Vec<String> {
        self.text("cmdline").unwrap_or_default().split_terminator('\0').map(str::to_owned).collect()
    }

    /// The recorded variables, as they were at `exec`.
    pub fn env(&self) -> Env {
        let mut env = Env::new();
        for pair in self.text("environ").unwrap_or_default().split('\0') {
            if let Some((name, value)) = pair.split_once('=')
                && own_process::is_recorded(name)
            {
                env.insert(name.to_owned(), value.to_owned());
            }
        }
        env
    }

    pub fn pid_namespace(&self) -> Option<u64> {
        fs::metadata(self.path("ns/pid")).ok().map(|it| it.ino())
    }

    /// Where `exe` or `cwd` leads, as the process would say it.
    pub fn place(&self, link: &str) -> String {
        inside(&self.link("root"), maps::without_deleted_mark(&self.link(link)))
    }

    pub fn regions(&self) -> io::Result<Vec<Region>> {
        let regions = maps::parse(&self.text("maps")?);
        let root = self.link("root");
        Ok(regions.into_iter().map(|region| Region { path: inside(&root, &region.path), ..region }).collect())
    }

    /// Where its descriptors lead, as the process would say it.
    pub fn open_files(&self) -> Option<Vec<String>> {
        let root = self.link("root");
        let entries = fs::read_dir(self.path("fd")).ok()?.flatten();
        let targets = entries.filter_map(|entry| fs::read_link(entry.path()).ok());
        Some(targets.map(|target| inside(&root, &text::from_os(target))).collect())
    }

    /// An entry of the auxiliary vector, which the kernel hands to a new program.
    pub fn auxiliary(&self, kind: u64) -> Option<u64> {
        let bytes = fs::read(self.path("auxv")).ok()?;
        let words: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word)).collect();
        words.chunks_exact(2).find(|pair| pair[0] == kind).map(|pair| pair[1]).filter(|value| *value != 0)
    }

    pub fn threads(&self) -> impl Iterator<Item = Self> + use<> {
        numbered_entries(self.path("task"))
    }

    /// Its file system, when that is not gpuwhy's own.
    pub fn own_root(&self) -> Option<Root> {
        let view = |process: &Self| (process.link("ns/mnt"), process.link("root"));
        let differs = self.has_files() && view(self) != view(&Self::this_process());
        differs.then(|| Root::at(&self.path("root")))
    }

    /// False once it has ended, and where permissions hide it.
    pub fn has_files(&self) -> bool {
        fs::metadata(self.path("root")).is_ok()
    }

    /// A process that its parent has not collected yet has ended too.
    pub fn has_ended(&self) -> bool {
        self.threads().all(|thread| thread.status("VmSize").is_none())
    }

    pub fn memory(&self) -> io::Result<Memory> {
        fs::File::open(self.path("mem")).map(Memory)
    }

    /// The second field is the name, in brackets, and may hold anything.
    fn stat_field(&self, number: usize) -> Option<String> {
        let stat = self.text("stat").ok()?;
        stat.rsplit_once(')')?.1.split_whitespace().nth(number - STATE).map(str::to_owned)
    }

    fn text(&self, entry: &str) -> io::Result<String> {
        // These files do not know their size, so `fs::read` would take each in many small pieces.
        let mut bytes = Vec::with_capacity(4096);
        fs::File::open(self.path(entry))?.take(u64::MAX).read_to_end(&mut bytes)?;
        Ok(text::from_bytes(&bytes))
    }

    fn link(&self, entry: &str) -> String {
        fs::read_link(self.path(entry)).map(text::from_os).unwrap_or_default()
    }
}

fn numbered_entries(directory: String) -> impl Iterator<Item = Running> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some(Running { pid: entry.file_name().to_str()?.parse().ok()? }))
}

/// `/proc` may belong to another pid namespace than gpuwhy does.
fn own_pid_in_proc() -> u32 {
    fs::read_link("/proc/self").ok().and_then(|pid| pid.to_str()?.parse().ok()).unwrap_or(0)
}

/// After `chroot`, the kernel still gives paths from the reader's root.
fn inside(root: &str, path: &str) -> String {
    match path.strip_prefix(root) {
        Some("") if !root.is_empty() => "/",
        Some(rest) if rest.starts_with('/') => rest,
        _ => path,
    }
    .to_owned()
}

/// A process's memory, by address.
pub struct Memory(fs::File);

impl Source for Memory {
    fn size(&self) -> u64 {
        u64::MAX
    }

    fn read_into(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, address)
    }

    /// A string may end just before memory that is not mapped.
    fn read_up_to(&self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        let read = self.0.read_at(&mut bytes, address)?;
        bytes.truncate(read);
        Ok(bytes)
    }
}
