//! What in a file makes a loader refuse it, and who would run into that.

use rayon::prelude::*;

use super::installed::{Binary, Installed, is_library_name};
use super::survey::MuslFit;
use crate::formats::elf::Kind;
use crate::loader::{self, Files, Linker, PROGRAM, musl};
use crate::snapshot::File;
use crate::snapshot::package::{Obstacle, ObstacleKind, Request, RequestSource};

/// Alpine's packages that let some of glibc's programs run.
const GLIBC_LAYERS: [&str; 3] = ["gcompat", "libc6-compat", "so:libgcompat.so.0"];

pub fn all(tree: &Installed, requests: &[Request]) -> Vec<Obstacle> {
    let of_binary = |binary: &Binary| {
        let obstacle = |kind| {
            let file = tree.root.library(&binary.path).ok()?.file.clone();
            Some(Obstacle { file, kind, opened_by: None, linked_by: None })
        };
        kinds(tree, binary).into_iter().filter_map(obstacle).collect::<Vec<_>>()
    };
    let mut obstacles: Vec<_> = tree.binaries.par_iter().flat_map_iter(of_binary).collect();
    if obstacles.is_empty() {
        return obstacles;
    }
    let reaches: Vec<_> =
        tree.binaries.par_iter().filter_map(|binary| Some((binary, reach(tree, binary, requests)?))).collect();
    for obstacle in &mut obstacles {
        let holds = |files: &[File]| files.iter().any(|file| file.is_same(&obstacle.file));
        let path = |(binary, _): &(&Binary, Reach)| binary.path.clone();
        obstacle.opened_by = reaches.iter().find(|(_, reach)| holds(&reach.at_run_time)).map(path);
        obstacle.linked_by = reaches.iter().find(|(it, reach)| is_program(it) && holds(&reach.at_start)).map(path);
    }
    obstacles
}

fn kinds(tree: &Installed, binary: &Binary) -> Vec<ObstacleKind> {
    let library = &binary.survey.library;
    if let Some(defect) = library.defect {
        let damaged = ObstacleKind::Damaged { defect: defect.to_string() };
        return Vec::from_iter(is_library_name(&binary.path).then_some(damaged));
    }
    let is_library = library.linkage.kind == Kind::Library && library.linkage.interpreter.is_none();
    if !tree.meets_musl(binary) {
        let wants_it = is_library && library.linkage.executable_stack;
        return Vec::from_iter(wants_it.then_some(ObstacleKind::ExecutableStack));
    }
    let read_again = |linker: &mut Linker| {
        let library = &linker.objects[PROGRAM].hit.library;
        linker.with_elf(library, |elf| MuslFit::of(elf, &library.linkage))
    };
    let fit = binary.survey.musl_fit.clone().or_else(|| tree.linker(binary, read_again)?).unwrap_or_default();
    let mut kinds = Vec::new();
    if is_library && fit.initial_exec_tls {
        kinds.push(ObstacleKind::InitialExecTlsOnMusl);
    }
    if musl::is_its_own(&library.linkage) == Some(false) {
        let mut depends = tree.packages[binary.package].depends.iter().flatten();
        let has_gcompat =
            depends.any(|name| GLIBC_LAYERS.contains(&name.as_str())) || tree.root.exists("/lib/libgcompat.so.0");
        kinds.push(ObstacleKind::GlibcOnMusl { needs: fit.glibc_needs, has_gcompat });
    }
    kinds
}

fn is_program(binary: &Binary) -> bool {
    binary.survey.library.linkage.interpreter.is_some()
}

/// The libraries that one binary brings into a process.
struct Reach {
    at_start: Vec<File>,
    at_run_time: Vec<File>,
}

fn reach(tree: &Installed, binary: &Binary, requests: &[Request]) -> Option<Reach> {
    let opened =
        requests.iter().filter(|request| request.caller == binary.path && request.source != RequestSource::Needed);
    let opened: Vec<_> = opened.map(|request| loader::Request::dlopen(&request.name, PROGRAM)).collect();
    if opened.is_empty() && !is_program(binary) {
        return None;
    }
    tree.linker(binary, |linker| {
        linker.map_what_is_found(&[], PROGRAM);
        let started = linker.objects.len();
        linker.map_what_is_found(&opened, started);
        let mut at_start: Vec<_> = linker.objects.iter().map(|object| object.hit.library.file.clone()).collect();
        Reach { at_run_time: at_start.split_off(started), at_start }
    })
}
