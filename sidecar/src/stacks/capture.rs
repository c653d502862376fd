//! Reads the stack of one waiting request. Lines of native code are looked up later, when nobody waits.

use std::sync::Arc;

use super::module::{Interpreter, Module, Modules};
use super::waiting::Waiting;
use crate::catalogue::libraries::classify;
use crate::formats::maps::Region;
use crate::formats::stack::{MOST_FRAMES, julia, julia_builder, julia_ccall};
use crate::fs::root::Root;
use crate::gather::system::asker::Asker;
use crate::gather::system::procfs::Running;
use crate::loader::{Files, Request};
use crate::snapshot::stack::{Frame, Stack};
use crate::text::base_name;

#[derive(Default)]
pub struct Captured {
    /// The frames above any interpreter's, each with its file.
    pub native: Vec<(Frame, Option<Arc<Module>>)>,
    /// The frames of the code that the interpreter runs.
    pub rest: Stack,
}

/// A frame of native code. JIT code has no file.
struct Call<'a> {
    region: Option<&'a Region>,
    /// The file, and what the loader added to its addresses.
    module: Option<(Arc<Module>, u64)>,
    address: u64,
}

struct StackReader<'a> {
    waiting: &'a Waiting,
    regions: Vec<Region>,
    root: &'a Root,
    modules: &'a Modules,
}

/// `None` for a request that has nothing to do with a GPU library.
pub fn capture(waiting: &Waiting, local: &Root, modules: &Modules) -> Option<Captured> {
    let process = Running { pid: waiting.pid().ok()? };
    let own_root = process.own_root();
    let root = own_root.as_ref().unwrap_or(local);
    let regions = match process.regions() {
        Ok(regions) => regions,
        Err(error) => {
            let unreadable = Some(format!("the process's memory map cannot be read: {error}"));
            return Some(Captured { rest: Stack { unreadable, ..Stack::default() }, ..Captured::default() });
        }
    };
    let reader = StackReader { waiting, regions, root, modules };
    reader.concerns_gpu(&process).then(|| reader.read())
}

impl StackReader<'_> {
    /// Whether the request names a GPU library, or would bring or need one.
    fn concerns_gpu(&self, process: &Running) -> bool {
        let Ok(name) = self.waiting.name() else { return false };
        if classify(&name).vendor().is_some() {
            return true;
        }
        let caller = self.waiting.registers().call_address().and_then(|address| self.region_at(address));
        let path = caller.map_or_else(|| process.place("exe"), |region| region.path.clone());
        let file = self.root.library(&path).ok().map(|library| (path, library));
        let Ok(asker) = Asker::new(self.root, file) else { return true };
        let (mut linker, caller) = asker.linker(self.root, &process.env(), &process.place("cwd"));
        let first = linker.objects.len();
        linker.map_what_is_found(&[Request::dlopen(&name, caller)], first);
        let mut brought = (first..linker.objects.len()).map(|index| &linker.objects[index].hit.library);
        brought
            .any(|it| it.file.gpu.is_some() || it.linkage.needed.iter().any(|name| classify(name).vendor().is_some()))
    }

    fn read(&self) -> Captured {
        let calls = self.unwind();
        let mut captured = Captured::default();
        let interpreter = calls.last().and_then(Call::interpreter).or_else(|| self.python_by_name());
        let is_julia = matches!(interpreter, Some((Interpreter::Julia(_), _)));
        for call in &calls {
            if call.interpreter().is_some() || (is_julia && call.module.is_none()) {
                break;
            }
            captured.native.push((call.frame(), call.module.clone().map(|(module, _)| module)));
        }
        let rest = match interpreter {
            Some((Interpreter::Python(python), bias)) => {
                let frames = python.frames(self.waiting, bias, self.waiting.thread_pointer());
                frames.map(|frames| Stack { frames, unreadable: None })
            }
            Some((Interpreter::Julia(functions), bias)) => self.julia_stack(functions, bias),
            Some((Interpreter::JuliaImage, _)) | None => Ok(Stack::default()),
        };
        captured.rest = rest.unwrap_or_else(|why| Stack { frames: Vec::new(), unreadable: Some(why) });
        captured
    }

    /// The native frames, up to the first in an interpreter.
    fn unwind(&self) -> Vec<Call<'_>> {
        let mut calls = Vec::new();
        let mut registers = self.waiting.registers();
        while calls.len() < 4 * MOST_FRAMES
            && let Some(address) = registers.call_address()
        {
            let region = self.region_at(address);
            let call = Call { region, module: region.and_then(|region| self.module(region)), address };
            let by_tables = call.module.as_ref().and_then(|(module, bias)| {
                module.tables.as_ref()?.caller(address.wrapping_sub(*bias), &registers, self.waiting)
            });
            let is_last = matches!(call.interpreter(), Some((Interpreter::Python(_) | Interpreter::Julia(_), _)));
            calls.push(call);
            match by_tables.or_else(|| registers.caller_by_frame_pointer(self.waiting)) {
                Some(caller) if !is_last => registers = caller,
                _ => break,
            }
        }
        calls
    }

    /// Python's frames can be read even where code with no unwind tables hides the interpreter.
    fn python_by_name(&self) -> Option<(Interpreter, u64)> {
        let mut code = self.regions.iter().filter(|it| it.executable && base_name(&it.path).contains("python"));
        code.find_map(|region| {
            let (module, bias) = self.module(region)?;
            Some((module.interpreter.filter(|it| matches!(it, Interpreter::Python(_)))?, bias))
        })
    }

    fn julia_stack(&self, functions: Option<(u64, u64)>, bias: u64) -> Result<Stack, String> {
        let (print, current_task) = functions.ok_or("this Julia is too old to print a task's backtrace")?;
        let backtrace = self.waiting.printed_for_result(print.wrapping_add(bias), current_task.wrapping_add(bias));
        let backtrace = backtrace.unwrap_or_default();
        log::debug!("Julia printed: {backtrace}");
        let mut stack = Stack { frames: julia::frames(&backtrace), unreadable: None };
        if julia::is_compiling(&backtrace) {
            let ccall = if backtrace.contains("jl_emit_code") {
                julia_builder::frames(self.waiting, self.waiting.stack_pointer())
            } else {
                self.ccall_in_module().unwrap_or_default()
            };
            let why = "Julia opened the library while it compiled a ccall, in a function that this line calls";
            stack.unreadable = ccall.is_empty().then(|| why.to_owned());
            stack.frames.splice(..0, ccall);
        }
        if stack.frames.is_empty() { Err("Julia's backtrace has no frame of Julia code".to_owned()) } else { Ok(stack) }
    }

    fn ccall_in_module(&self) -> Option<Vec<Frame>> {
        let region = self.regions.iter().find(|it| it.executable && base_name(&it.path).starts_with("libLLVM"))?;
        let (llvm, bias) = self.module(region)?;
        let print = llvm.address_of("LLVMDumpModule")?.wrapping_add(bias);
        let name = self.waiting.name().ok()?;
        let printed = |module: u64| self.waiting.printed_for(print, module).unwrap_or_default();
        for module in julia_ccall::modules_on_stack(self.waiting, self.waiting.stack_pointer()) {
            let slots = julia_ccall::slots(&printed(module), &name);
            if !slots.is_empty() {
                let others = julia_ccall::modules_beside(self.waiting, module).unwrap_or_default();
                let mut found = [module].into_iter().chain(others).map(|it| julia_ccall::frames(&printed(it), &slots));
                return found.find(|frames| !frames.is_empty());
            }
        }
        None
    }

    fn region_at(&self, address: u64) -> Option<&Region> {
        let region = self.regions.get(self.regions.partition_point(|region| region.addresses.end <= address));
        region.filter(|region| region.addresses.contains(&address))
    }

    fn module(&self, region: &Region) -> Option<(Arc<Module>, u64)> {
        let module = self.modules.behind(self.root, region)?;
        let bias = module.bias(region)?;
        Some((module, bias))
    }
}

impl Call<'_> {
    fn interpreter(&self) -> Option<(Interpreter, u64)> {
        let (module, bias) = self.module.as_ref()?;
        Some((module.interpreter?, *bias))
    }

    fn frame(&self) -> Frame {
        let address = self.module.as_ref().map(|(_, bias)| self.address.wrapping_sub(*bias));
        Frame { object: self.region.map(|region| region.path.clone()), address, ..Frame::default() }
    }
}
