//! The tree that the inputs make together, and the loader that each binary in it would meet.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::input;
use super::overlay::{Inode, InodeKind, Overlay, Owner};
use super::packaged_file::{Member, PackagedFile};
use super::paths::{APK_DATABASES, DPKG_DATABASE, LD_SO_CACHE, is_library_name};
use super::scan::{CodeKind, Scan};
use crate::catalogue::families::stem;
use crate::catalogue::packaging;
use crate::formats::archive::MemberKind;
use crate::formats::elf::{Arch, Kind, Linkage};
use crate::formats::package_metadata;
use crate::fs::memo::Memo;
use crate::fs::root::Root;
use crate::gather::system::processor::{musl_interpreter, spelling};
use crate::gather::system::{installs, owners};
use crate::loader::{Files, Library, Linker, System, musl};
use crate::snapshot::package::{Format, Package, Standing};
use crate::snapshot::{Env, File};
use crate::sorting::Sort;
use crate::text::base_name;

/// What distributions have in this file. Packages add to the directory that it names, and do not bring it along.
const USUAL_LD_SO_CONF: &[u8] = b"include /etc/ld.so.conf.d/*.conf\n/usr/local/lib\n";
/// Packages that were only unpacked lack the link from `/lib` to `/usr/lib`.
const LOADERS: [&str; 3] = ["/lib*/ld-*.so*", "/usr/lib*/ld-*.so*", "/usr/lib/*-linux-*/ld-*.so*"];

/// An audited file of code.
pub struct Binary {
    pub path: String,
    pub package: usize,
    pub scan: Arc<Scan>,
}

pub struct Installed {
    pub root: Root,
    pub packages: Vec<Package>,
    /// Programs and libraries.
    pub binaries: Vec<Binary>,
    /// Files that are nothing but code for a GPU.
    pub device_files: Vec<Binary>,
    /// Those that open a GPU library.
    pub scripts: Vec<Binary>,
    /// What the scripts of each package may load; see [`Scan::loaded_stems`].
    pub loaded_stems: HashMap<usize, BTreeSet<String>>,
    /// The audited links, each with its target.
    pub links: Vec<(String, String)>,
    /// The audited paths that are named as libraries are, in order.
    pub library_names: Vec<String>,
    /// The paths that leave the root, each with its package.
    pub escapes: Vec<(String, usize)>,
    /// The GPU libraries in the root file system below the packages.
    pub of_base: Vec<File>,
    pub has_base: bool,
    pub is_whole_system: bool,
    has_final_cache: bool,
    /// One for each of the inputs, which come first in `packages`.
    is_lone_file: Vec<bool>,
    /// What an image starts its programs with.
    env: Env,
    overlay: Arc<Overlay>,
    by_stem: HashMap<String, Vec<String>>,
    systems: Memo<(bool, Arch), Arc<System>>,
}

impl Binary {
    pub fn library(&self) -> &Library {
        &self.scan.library
    }

    pub fn is_program(&self) -> bool {
        self.library().linkage.interpreter.is_some()
    }
}

impl Installed {
    pub fn new(mut inputs: Vec<input::Files>, base: Option<&str>) -> Self {
        let overlay = Overlay::over(base);
        let mut tree = Self::empty(&overlay, base.is_some());
        // Packages go on top of an image, as they go on top of a root.
        inputs.order_by(|input| input.image.is_none());
        for input in inputs {
            tree.install(input);
        }
        tree.is_whole_system = LOADERS.iter().any(|pattern| !tree.root.glob(pattern).is_empty());
        let mut seen = HashSet::new();
        for (path, entry) in overlay.entries().iter() {
            tree.list(path, entry, &mut seen);
        }
        // An image or a root by itself is finished: nothing will be configured in it, and `ldconfig` will not run again.
        let is_finished = tree.is_lone_file.len() == 1 && tree.audits_a_system();
        tree.has_final_cache = is_finished && tree.root.exists(LD_SO_CACHE);
        if !is_finished {
            add_ld_so_conf(&overlay);
        }
        if tree.has_base {
            tree.of_base = installs::all(&tree.root, &Env::new(), "/", &[]);
        }
        tree.settle_c_libraries();
        tree.depend_on_frameworks();
        tree.read_databases();
        tree
    }

    /// The loader of a process whose program is `binary`. A library or a script stands in for the program that loads it.
    pub fn linker<T>(&self, binary: &Binary, work: impl FnOnce(&mut Linker) -> T) -> Option<T> {
        let library = match binary.scan.kind {
            CodeKind::Script => Arc::new(self.interpreter_of(binary)),
            _ => self.root.library(&binary.path).ok().filter(|library| library.defect.is_none())?,
        };
        let is_musl = self.meets_musl(binary);
        let arch = library.linkage.arch;
        let read_system = || Arc::new(self.root.read_system(&loader_path(is_musl, arch), arch, !self.has_final_cache));
        let system = self.systems.get(&(is_musl, arch), read_system);
        Some(work(&mut self.root.linker(&system, library, &self.env, "/nonexistent")))
    }

    pub fn meets_musl(&self, binary: &Binary) -> bool {
        self.packages[binary.package].is_for_musl == Some(true)
            || musl::is_its_own(&binary.library().linkage) == Some(true)
    }

    /// Every path in the packages that has the same name as `name`, but for its version.
    pub fn namesakes(&self, name: &str) -> &[String] {
        self.by_stem.get(stem(name)).map_or(&[], Vec::as_slice)
    }

    /// Where the top of the package that holds `path` is.
    pub fn prefix_of(&self, path: &str) -> &str {
        let index = self.input_of(path).filter(|index| self.packages[*index].format != Format::Loose);
        index.map_or("", |index| &self.packages[index].prefix)
    }

    pub fn is_packaged(&self, binary: &Binary) -> bool {
        !self.is_lone_file[binary.package]
    }

    /// Whether an image or a root file system is itself among the inputs, so that all of its files are known.
    pub fn audits_a_system(&self) -> bool {
        let inputs = &self.packages[..self.is_lone_file.len()];
        inputs.iter().any(|package| package.standing == Standing::Installed && package.format == Format::Loose)
    }

    /// The package of each of `paths`. A database knows better than the directory or tarball that it is in.
    pub fn owners(&self, paths: &[String]) -> BTreeMap<String, usize> {
        let mut found: BTreeMap<_, _> = self.escapes.iter().cloned().collect();
        let mut unpackaged = Vec::new();
        for path in paths {
            let input = self.input_of(path);
            found.extend(input.map(|index| (path.clone(), index)));
            if input.is_none_or(|index| self.packages[index].format == Format::Loose) {
                unpackaged.push((path, path.clone()));
            }
        }
        let installed = self.packages.iter().enumerate().filter(|(_, it)| it.standing == Standing::Installed);
        let by_name: HashMap<_, _> = installed.rev().map(|(index, package)| (&package.name, index)).collect();
        for (path, (_, name)) in owners::in_databases(&self.root, &unpackaged) {
            found.extend(by_name.get(&name).map(|index| (path, *index)));
        }
        found
    }

    fn empty(overlay: &Arc<Overlay>, has_base: bool) -> Self {
        Self {
            root: Root::of(overlay.clone()),
            packages: Vec::new(),
            binaries: Vec::new(),
            device_files: Vec::new(),
            scripts: Vec::new(),
            loaded_stems: HashMap::new(),
            links: Vec::new(),
            library_names: Vec::new(),
            escapes: Vec::new(),
            of_base: Vec::new(),
            has_base,
            is_whole_system: false,
            has_final_cache: false,
            is_lone_file: Vec::new(),
            env: Env::new(),
            overlay: Arc::clone(overlay),
            by_stem: HashMap::new(),
            systems: Memo::default(),
        }
    }

    fn install(&mut self, input: input::Files) {
        let index = self.packages.len();
        let owner = Owner { package: Some(index), is_audited: true };
        self.overlay.install(input.neighbours, "", Owner { is_audited: false, ..owner });
        for members in input.layers {
            let escapes = match input.image {
                Some(_) => self.overlay.install_layer(members, owner),
                None => self.overlay.install(members, &input.package.prefix, owner),
            };
            self.escapes.extend(escapes.into_iter().map(|path| (path, index)));
        }
        for setting in input.image.iter().flat_map(|image| &image.env) {
            self.env.extend(setting.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        self.packages.push(input.package);
        self.is_lone_file.push(input.is_lone_file);
    }

    pub fn input_of(&self, path: &str) -> Option<usize> {
        self.overlay.entries().get(path)?.owner.package
    }

    /// `seen` holds the files that have been listed under another name.
    fn list(&mut self, path: &str, entry: &Inode, seen: &mut HashSet<(u64, u64)>) {
        let is_library = is_library_name(path) && !matches!(entry.kind, InodeKind::Dir);
        if is_library {
            self.by_stem.entry(stem(path).to_owned()).or_default().push(path.to_owned());
        }
        let Owner { package: Some(package), is_audited: true } = entry.owner else { return };
        if is_library && !self.is_lone_file[package] {
            self.library_names.push(path.to_owned());
            if self.is_whole_system && base_name(path).starts_with("ld-") {
                self.packages[package].standing = Standing::Installed;
            }
        }
        if let InodeKind::Link(target) = &entry.kind {
            self.links.push((path.to_owned(), target.clone()));
        }
        // Separate debug files have the headers of the real ones, and nothing behind them.
        let is_debug_file = path.starts_with("/usr/lib/debug/") || path.ends_with(".debug");
        let Some(file) = entry.file() else { return };
        let Some(scan) = file.scan() else { return };
        if is_debug_file || !seen.insert((file.node.device, file.node.inode)) {
            return;
        }
        let list = match scan.kind {
            CodeKind::Host => &mut self.binaries,
            CodeKind::Device => &mut self.device_files,
            CodeKind::Script => {
                self.loaded_stems.entry(package).or_default().extend(scan.loaded_stems.iter().cloned());
                if scan.opens.is_empty() {
                    return;
                }
                &mut self.scripts
            }
        };
        list.push(Binary { path: path.to_owned(), package, scan: Arc::clone(scan) });
    }

    /// For a package that does not say, the tree's loader decides, and without one the package's programs do.
    fn settle_c_libraries(&mut self) {
        let has = |pattern| !self.root.glob(pattern).is_empty();
        let is_alpine = has(APK_DATABASES[0]) || has("/etc/alpine-release");
        let of_system = self.is_whole_system.then(|| has("/lib/ld-musl-*") && (is_alpine || !has("/lib*/ld-linux*")));
        let mut of_programs = HashMap::new();
        for binary in self.binaries.iter().filter(|binary| binary.library().linkage.kind == Kind::Program) {
            if let Some(is_for_musl) = musl::is_its_own(&binary.library().linkage) {
                *of_programs.entry(binary.package).or_insert(true) &= is_for_musl;
            }
        }
        for (index, package) in self.packages.iter_mut().enumerate() {
            package.is_for_musl = package.is_for_musl.or(of_system).or(of_programs.get(&index).copied());
        }
    }

    /// A wheel that links against a framework often leaves it out of its metadata, so that users can choose the build.
    fn depend_on_frameworks(&mut self) {
        for binary in &self.binaries {
            let package = &mut self.packages[binary.package];
            let Some(depends) = &mut package.depends else { continue };
            for framework in binary.library().linkage.needed.iter().filter_map(|name| packaging::framework_of(name)) {
                if package.format == Format::Wheel && !depends.iter().any(|name| name == framework) {
                    depends.push(framework.to_owned());
                }
            }
        }
    }

    fn read_databases(&mut self) {
        let of_apk = package_metadata::apk_index(&self.root.text_or_empty(APK_DATABASES[0]));
        let of_dpkg = package_metadata::deb(&self.root.text_or_empty(DPKG_DATABASE));
        let listed = of_apk.into_iter().chain(of_dpkg);
        self.packages.extend(listed.map(|package| Package { standing: Standing::Installed, ..package }));
    }

    /// A program with no search path of its own, for the same processor as the rest.
    fn interpreter_of(&self, script: &Binary) -> Library {
        let sound = self.binaries.iter().map(Binary::library).find(|library| library.defect.is_none());
        let arch = sound.map_or(Arch::NATIVE, |library| library.linkage.arch);
        let file = File { real_path: script.path.clone(), ..script.library().file.clone() };
        Library { file, linkage: Linkage { arch, kind: Kind::Program, ..Linkage::default() }, defect: None }
    }
}

pub fn loader_path(is_musl: bool, arch: Arch) -> String {
    if is_musl { musl_interpreter(arch) } else { spelling(arch).glibc_interpreter.to_owned() }
}

fn add_ld_so_conf(overlay: &Arc<Overlay>) {
    if !Root::of(overlay.clone()).exists("/etc/ld.so.conf") {
        let kind = MemberKind::File(PackagedFile::kept(USUAL_LD_SO_CONF.into()));
        let member = Member { path: "etc/ld.so.conf".to_owned(), kind };
        overlay.install(vec![member], "", Owner { package: None, is_audited: false });
    }
}
