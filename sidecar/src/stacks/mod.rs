//! Reads the stack of each request for a GPU library, under `run --stacks`, while the request waits in the shim.

mod capture;
mod module;
#[path = "../../../shim/src/stack_protocol.rs"]
mod protocol;
mod waiting;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use nix::sys::socket::{self, Shutdown};

use self::capture::{Captured, capture};
use self::module::{Module, Modules};
use self::waiting::{RequestId, Waiting};
use crate::catalogue::libraries::classify;
use crate::formats::shim_log::{Event, Log};
use crate::formats::stack::{MOST_FRAMES, wrappers};
use crate::fs::root::Root;
use crate::snapshot::Snapshot;
use crate::snapshot::stack::{Frame, Stack};
use crate::text;

pub struct StackServer {
    pub path: String,
    shared: Arc<Shared>,
}

struct Shared {
    listener: UnixListener,
    root: Root,
    modules: Modules,
    captured: Mutex<HashMap<RequestId, Captured>>,
}

impl StackServer {
    pub fn bind(dir: &str) -> io::Result<Self> {
        let path = text::join(dir, "stacks");
        let listener = UnixListener::bind(text::to_path(&path))?;
        Ok(Self {
            path,
            shared: Arc::new(Shared {
                listener,
                root: Root::this_machine(),
                modules: Modules::default(),
                captured: Mutex::default(),
            }),
        })
    }

    /// Each request gets a thread, so that a process which a debugger has stopped holds up no other.
    pub fn start(&self) {
        let shared = Arc::clone(&self.shared);
        let serve = move || {
            for stream in shared.listener.incoming().map_while(Result::ok) {
                let shared = Arc::clone(&shared);
                // Without a thread the connection is closed, and the program goes on.
                let _ = thread::Builder::new().spawn(move || shared.answer(stream));
            }
            shared.refuse_more();
        };
        if thread::Builder::new().spawn(serve).is_err() {
            self.shared.refuse_more();
        }
    }

    /// Ends the service, and gives each request in `logs` its stack.
    pub fn finish(self, logs: &mut [Log]) {
        self.shared.refuse_more();
        let captured = std::mem::take(&mut *self.shared.captured.lock().unwrap_or_else(PoisonError::into_inner));
        let mut stacks = with_lines(captured);
        for log in logs {
            for event in &mut log.events {
                if let Event::Request(request) = event {
                    let id = RequestId { pid: log.start.pid, start_time: log.start.time, seq: request.seq };
                    request.stack = stacks.remove(&id).map(Box::new);
                }
            }
        }
    }
}

impl Shared {
    fn answer(&self, stream: UnixStream) -> Option<()> {
        let waiting = Waiting::accept(stream).ok()?;
        let request = waiting.request()?;
        let captured = capture(&waiting, &self.root, &self.modules)?;
        self.captured.lock().unwrap_or_else(PoisonError::into_inner).insert(request, captured);
        Some(())
    }

    /// A process that has connected already is let go too.
    fn refuse_more(&self) {
        let _ = socket::shutdown(self.listener.as_raw_fd(), Shutdown::Both);
        let _ = self.listener.set_nonblocking(true);
        while self.listener.accept().is_ok() {}
    }
}

/// Says so where the shim could not ask about a request for a GPU library.
pub fn mark_missing(snapshot: &mut Snapshot, shim: &str) {
    let why = "the process could not reach gpuwhy, or its file was not known to be a GPU library until it arrived";
    for load in snapshot.processes.iter_mut().flat_map(|process| &mut process.loads) {
        let is_for_gpu = load.vendor().or(classify(&load.requested).vendor()).is_some();
        let is_programs = load.is_at_run_time() && !load.unwitnessed && load.caller.as_deref() != Some(shim);
        if is_for_gpu && is_programs && load.stack.is_none() {
            load.stack = Some(Box::new(Stack { frames: Vec::new(), unreadable: Some(why.to_owned()) }));
        }
    }
    // A healthy run has no finding to say this in.
    let stacks = snapshot.programs().flat_map(|process| &process.loads).filter_map(|load| load.stack.as_ref());
    let reasons: BTreeSet<_> = stacks.filter_map(|stack| stack.unreadable.clone()).filter(|it| it != why).collect();
    snapshot.gaps.extend(reasons.into_iter().map(|reason| format!("--stacks: {reason}")));
}

fn with_lines(captured: HashMap<RequestId, Captured>) -> HashMap<RequestId, Stack> {
    let known = look_up_lines(captured.values());
    let mut stacks = HashMap::new();
    for (request, Captured { native, mut rest }) in captured {
        let mut frames = Vec::new();
        for (bare, module) in native {
            let found = module.and_then(|module| known.get(&(Arc::as_ptr(&module), bare.address)));
            frames.extend(found.cloned().unwrap_or_else(|| vec![bare]));
        }
        frames.truncate(MOST_FRAMES);
        rest.frames.splice(..0, frames);
        for frame in &mut rest.frames {
            frame.wrapper = wrappers::is_wrapper(frame);
        }
        stacks.insert(request, rest);
    }
    stacks
}

/// File by file, since debug information can be large. That of a wrapper is not worth the time.
fn look_up_lines<'a>(all: impl Iterator<Item = &'a Captured>) -> HashMap<(*const Module, Option<u64>), Vec<Frame>> {
    let mut by_module: HashMap<*const Module, (&Module, Vec<&Frame>)> = HashMap::new();
    for (bare, module) in all.flat_map(|captured| &captured.native) {
        if let Some(module) = module.as_ref()
            && !wrappers::is_wrapper(bare)
        {
            by_module.entry(Arc::as_ptr(module)).or_insert((module, Vec::new())).1.push(bare);
        }
    }
    let root = Root::this_machine();
    let mut known = HashMap::new();
    for (key, (module, frames)) in by_module {
        let Some(debug_info) = module.debug_info(&root) else { continue };
        let Some(lines) = debug_info.lines() else { continue };
        for bare in frames {
            known.entry((key, bare.address)).or_insert_with(|| lines.frames(bare));
        }
    }
    known
}
