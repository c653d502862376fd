//! What only a running process shows.

use schemars::JsonSchema;
use serde::Serialize;

use crate::snapshot::{Fact, Process};
use crate::vendors::Family;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Live {
    pub tracer: Option<Tracer>,
    /// The copy of the CUDA driver that cuda-gdb has armed, by its name in the link map.
    pub armed: Option<String>,
    /// GPU libraries that were deleted or replaced after they were loaded.
    pub deleted: Vec<String>,
    #[serde(skip)]
    pub sentences: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Tracer {
    pub pid: u32,
    pub name: String,
}

impl Live {
    pub fn new(process: &Process) -> Option<Self> {
        let (live, label) = (process.live.as_ref()?, process.label());
        let tracer = live.tracer.clone().map(|(pid, name)| Tracer { pid, name });
        let armed = live.armed.known().and_then(|load| Some(process.load(*load)?.found.as_ref()?.path.clone()));
        let mut sentences = vec![match &tracer {
            Some(Tracer { pid, name }) => {
                format!("{label} is traced by {name} (pid {pid}), so nothing else can attach")
            }
            None => format!("{label} is not traced"),
        }];
        sentences.extend(process.copies_of(Family::CudaDriver).next().map(|_| match (&armed, &live.armed) {
            (Some(path), _) => format!("cuda-gdb has armed {path}"),
            (None, Fact::Unreadable(why)) => format!("not checked: which CUDA driver cuda-gdb has armed; {why}"),
            (None, _) => "cuda-gdb has armed no copy of the CUDA driver".to_owned(),
        }));
        let gone = |path| format!("{path} was deleted or replaced; the process still runs the old file");
        sentences.extend(live.deleted.iter().map(gone));
        Some(Self { tracer, armed, deleted: live.deleted.clone(), sentences })
    }
}
