//! What only a running process shows.

use serde::Serialize;

use crate::catalogue::Family;
use crate::snapshot::{Fact, LoadId, Process};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Live {
    pub tracer: Option<Tracer>,
    /// The copy of the CUDA driver that cuda-gdb has armed, by its name in the link map.
    pub armed: Option<String>,
    /// GPU libraries that were deleted or replaced after they were loaded.
    pub deleted: Vec<String>,
    #[serde(skip)]
    pub sentences: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tracer {
    pub pid: u32,
    pub name: String,
}

impl Live {
    pub fn new(process: &Process) -> Option<Self> {
        let live = process.live.as_ref()?;
        let tracer = live.tracer.clone().map(|(pid, name)| Tracer { pid, name });
        let armed_load = live.armed.known().and_then(|load| process.load(*load));
        let armed = armed_load.and_then(|load| load.found.as_ref()).map(|found| found.path.clone());

        let mut sentences = vec![who_traces(process, tracer.as_ref())];
        if process.copies_of(Family::CudaDriver).next().is_some() {
            sentences.push(what_is_armed(armed.as_deref(), &live.armed));
        }
        for path in &live.deleted {
            sentences.push(format!("{path} was deleted or replaced; the process still runs the old file"));
        }
        Some(Self { tracer, armed, deleted: live.deleted.clone(), sentences })
    }
}

fn who_traces(process: &Process, tracer: Option<&Tracer>) -> String {
    let label = process.label();
    match tracer {
        Some(Tracer { pid, name }) => format!("{label} is traced by {name} (pid {pid}), so nothing else can attach"),
        None => format!("{label} is not traced"),
    }
}

fn what_is_armed(path: Option<&str>, armed: &Fact<LoadId>) -> String {
    match (path, armed) {
        (Some(path), _) => format!("cuda-gdb has armed {path}"),
        (None, Fact::Unreadable(why)) => format!("not checked: which CUDA driver cuda-gdb has armed; {why}"),
        (None, _) => "cuda-gdb has armed no copy of the CUDA driver".to_owned(),
    }
}
