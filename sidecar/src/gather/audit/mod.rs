//! Gathering for `audit`: reads packages, installs them together in memory, and notes what a loader would meet.
//!
//! Each [`input`] becomes a [`parcel`], with a [`survey`] of every binary. The [`overlay`] lays the parcels over one
//! another, so that the same loader model searches them as searches a real machine.

mod input;
mod installed;
mod links;
mod manifest;
mod obstacles;
mod overlay;
mod parcel;
mod requests;
mod survey;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use rayon::prelude::*;

use self::input::Input;
use self::installed::{Binary, Installed};
use super::system::{debugger, device_code, host};
use super::{Machine, stored};
use crate::formats::archive::Limits;
use crate::formats::package_metadata::related_name;
use crate::loader::Files;
use crate::snapshot::device_code::{Carrier, DeviceCode};
use crate::snapshot::package::{Package, Packages, Standing};
use crate::snapshot::{Dbgapi, File, Found, Snapshot, Via};
use crate::text;
use crate::vendors::{Family, Vendor, numbers};

pub struct Job<'a> {
    pub paths: &'a [String],
    /// The root file system that the packages are installed on. With no paths, it is what is audited.
    pub root: Option<&'a str>,
    /// Dependencies that the metadata does not hold yet.
    pub depends: &'a [String],
    pub limits: Limits,
    pub progress: ProgressBar,
}

pub fn snapshot(job: Job, machine: &Machine) -> Result<Snapshot> {
    let (inputs, root) = read_inputs(&job)?;
    let (mut audited, mut listed, mut recordings, mut gaps) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::Files(files) => audited.push(*files),
            Input::Index(packages) => listed.extend(packages),
            Input::Recording(path) => recordings.push(stored::recording(&text::from_os(path))?),
        }
    }
    ensure!(!audited.is_empty(), "there is nothing to audit: an index or a recording only adds to an audit of files");
    let declared = job.depends.iter().flat_map(|list| list.split([' ', '\t', '\n', ','])).filter_map(related_name);
    for files in &mut audited {
        gaps.append(&mut files.parcel.gaps);
        if !job.depends.is_empty() {
            files.manifest.package.depends.get_or_insert_default().extend(declared.clone());
        }
    }
    let is_packaged: Vec<_> = audited.iter().map(|files| !files.is_lone_file).collect();
    let mut tree = Installed::new(audited, root.as_deref());
    tree.packages.extend(listed.into_iter().map(|package| Package { standing: Standing::Listed, ..package }));

    let packages = packages(&tree, &recordings, &mut gaps);
    let device_code = device_code(&tree, &is_packaged, machine);
    // The builder's debuggers say nothing about those of the package's users.
    let finder = machine.finder(machine.root());
    let of_root = Vendor::ALL.into_iter().filter(|_| job.root.is_some()).filter_map(|vendor| finder.find(vendor));
    let debuggers = machine.named_debugger(None).into_iter().chain(of_root).collect();
    Ok(Snapshot { packages: Some(packages), device_code: Some(device_code), debuggers, gaps, ..Snapshot::default() })
}

/// With the root that they are installed on.
fn read_inputs(job: &Job) -> Result<(Vec<Input>, Option<String>)> {
    let given_root = job.root.map(|root| input::locate(&text::to_path(root), None).map(text::from_os)).transpose()?;
    let locate = |path: &String| Ok((input::locate(&text::to_path(path), given_root.as_deref())?, path.clone()));
    let paths: Vec<_> = job.paths.iter().map(locate).collect::<Result<_>>()?;
    let root =
        given_root.or_else(|| paths.iter().all(|(path, _)| input::is_installed_here(path)).then(|| "/".to_owned()));
    let read = |(path, name): &(PathBuf, String)| {
        input::read(path, name, root.as_deref(), job.limits, &job.progress)
            .with_context(|| format!("cannot audit {name}"))
    };
    let mut inputs: Vec<_> = paths.par_iter().with_max_len(1).map(read).collect::<Result<_>>()?;
    if let (Some(root), Some(name)) = (&root, job.root)
        && !inputs.iter().any(|input| matches!(input, Input::Files(_)))
    {
        inputs.push(read(&(text::to_path(root), name.to_owned()))?);
    }
    Ok((inputs, root))
}

fn packages(tree: &Installed, recordings: &[Snapshot], gaps: &mut Vec<String>) -> Packages {
    let (requests, left_out) = requests::all(tree, recordings);
    gaps.extend(left_out);
    for binary in tree.binaries.iter().chain(&tree.device_binaries) {
        gaps.extend(binary.survey.gaps.iter().map(|gap| format!("{} {gap}", binary.path)));
    }
    let mut packages = Packages {
        packages: tree.packages.clone(),
        has_subjects: !tree.binaries.is_empty() || !tree.library_names.is_empty(),
        is_whole_system: tree.is_whole_system,
        broken_links: links::broken(tree),
        splits: links::splits(tree),
        obstacles: obstacles::all(tree, &requests),
        exposed_stubs: links::exposed_stubs(tree),
        hsa_runtimes: of_family(tree, Family::Hsa),
        dbgapis: of_family(tree, Family::Dbgapi).into_iter().map(|file| dbgapi(tree, file)).collect(),
        requests,
        ..Packages::default()
    };
    packages.owners = tree.owners(packages.paths());
    packages
}

/// The real copies of a library: the audited ones, then those of the root below.
fn of_family(tree: &Installed, family: Family) -> Vec<File> {
    let audited = tree.binaries.iter().filter(|binary| binary.survey.library.file.family() == Some(family));
    let mut files: Vec<_> = audited.filter_map(|it| Some(tree.root.library(&it.path).ok()?.file.clone())).collect();
    let below = tree.of_base.iter().filter(|file| file.family() == Some(family));
    files.extend(below.filter(|file| !files.iter().any(|it| it.is_same(file))).cloned().collect::<Vec<_>>());
    files.retain(|file| !file.is_stub());
    files
}

fn dbgapi(tree: &Installed, file: File) -> Dbgapi {
    let surveyed =
        tree.binaries.iter().find(|binary| binary.path == file.real_path).and_then(|it| it.survey.dbgapi_era);
    let read = debugger::dbgapi(&tree.root, Found { path: file.real_path.clone(), file, via: Via::Path });
    Dbgapi { era: surveyed.unwrap_or(read.era), ..read }
}

/// Sources count if they are in the tree or on this machine, where the debugger would run.
fn device_code(tree: &Installed, is_packaged: &[bool], machine: &Machine) -> DeviceCode {
    let carrier = |binary: &Binary| {
        let exists = |path: &str| tree.root.exists(path) || machine.local.exists(path);
        let carrier = device_code::carrier(&binary.path, binary.survey.device_code.as_ref()?, &machine.cwd, exists);
        Some(Carrier { is_packaged: is_packaged[binary.package], ..carrier })
    };
    let drivers = of_family(tree, Family::CudaDriver);
    let newest = drivers.iter().filter_map(File::version).max_by_key(|version| numbers(version));
    let of_kernel = || host::read(machine.other.as_ref()?, &machine.env).nvidia.kernel_module.known().cloned();
    DeviceCode {
        carriers: tree.binaries.iter().chain(&tree.device_binaries).filter_map(carrier).collect(),
        cuda_driver: newest.map(str::to_owned).or_else(of_kernel),
    }
}
