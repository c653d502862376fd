//! The tree that the inputs make together, and the loader that each binary in it would meet.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::input::Files as Input;
use super::manifest::{APK_DATABASES, DPKG_DATABASE};
use super::overlay::{Overlay, Owner, What};
use super::parcel::{Bytes, Item};
use super::survey::Survey;
use crate::formats::archive::{Member, MemberKind};
use crate::formats::elf::{Arch, Kind};
use crate::formats::package_metadata;
use crate::fs::memo::Memo;
use crate::fs::root::Root;
use crate::gather::system::processor::{musl_interpreter, spelling};
use crate::gather::system::{installs, owners};
use crate::loader::{Files, Linker, System, musl};
use crate::snapshot::package::{Format, Package, Standing};
use crate::snapshot::{Env, File};
use crate::text::base_name;
use crate::vendors::families::stem;

/// What distributions have in this file. Packages add to the folder that it names, and do not bring it along.
const USUAL_LD_SO_CONF: &[u8] = b"include /etc/ld.so.conf.d/*.conf\n/usr/local/lib\n";

/// An audited file that is, or begins like, ELF or device code.
pub struct Binary {
    pub path: String,
    pub package: usize,
    pub survey: Arc<Survey>,
}

pub struct Installed {
    pub root: Root,
    pub packages: Vec<Package>,
    /// Those for the host's loader. Each file is here once, however many hard links it has.
    pub binaries: Vec<Binary>,
    pub device_binaries: Vec<Binary>,
    /// Each audited link, with its target.
    pub links: Vec<(String, String)>,
    /// Each audited file or link that is named like a library, except the files that were given alone.
    pub library_names: Vec<String>,
    /// The paths that leave the root, each with its package.
    pub escapes: Vec<(String, usize)>,
    /// The GPU libraries in the root file system below the packages.
    pub of_base: Vec<File>,
    pub is_whole_system: bool,
    /// Of the audited packages.
    prefixes: Vec<String>,
    is_for_musl: Vec<bool>,
    overlay: Arc<Overlay>,
    by_stem: HashMap<String, Vec<String>>,
    systems: Memo<(bool, Arch), Arc<System>>,
}

pub fn is_library_name(path: &str) -> bool {
    let version = base_name(path).rsplit_once(".so").map(|(_, version)| version);
    version.is_some_and(|version| version.chars().all(|c| c == '.' || c.is_ascii_digit()))
}

impl Installed {
    pub fn new(inputs: Vec<Input>, base: Option<&str>) -> Self {
        let overlay = Overlay::over(base);
        let (mut packages, mut escapes, mut prefixes) = (Vec::new(), Vec::new(), Vec::new());
        let (mut said_musl, mut is_lone) = (Vec::new(), Vec::new());
        for (index, input) in inputs.into_iter().enumerate() {
            let owner = |is_audited| Owner { package: Some(index), is_audited };
            overlay.install(input.neighbours, "", owner(false));
            let left = overlay.install(input.parcel.members, &input.prefix, owner(true));
            escapes.extend(left.into_iter().map(|path| (path, index)));
            packages.push(input.manifest.package);
            prefixes.push(input.prefix);
            said_musl.push(input.manifest.is_for_musl);
            is_lone.push(input.is_lone_file);
        }
        add_ld_so_conf(&overlay);
        let root = Root::of(overlay.clone());
        let mut installed = Self {
            of_base: base.map(|_| installs::all(&root, &Env::new(), "/", &[])).unwrap_or_default(),
            is_whole_system: !root.glob("/lib*/ld-*.so*").is_empty(),
            root,
            packages,
            binaries: Vec::new(),
            device_binaries: Vec::new(),
            links: Vec::new(),
            library_names: Vec::new(),
            escapes,
            prefixes,
            is_for_musl: Vec::new(),
            overlay,
            by_stem: HashMap::new(),
            systems: Memo::default(),
        };
        installed.list(&is_lone);
        let is_for_musl =
            |(index, said): (usize, &Option<bool>)| said.unwrap_or_else(|| installed.looks_like_musl(index));
        installed.is_for_musl = said_musl.iter().enumerate().map(is_for_musl).collect();
        installed.read_databases();
        installed
    }

    /// The loader of a process whose program is `binary`. A library stands in for the program that will load it.
    pub fn linker<T>(&self, binary: &Binary, work: impl FnOnce(&mut Linker) -> T) -> Option<T> {
        let library = self.root.library(&binary.path).ok().filter(|library| library.defect.is_none())?;
        let (is_musl, arch) = (self.meets_musl(binary), library.linkage.arch);
        let interpreter = if is_musl { musl_interpreter(arch) } else { spelling(arch).glibc_interpreter.to_owned() };
        let system = self.systems.get(&(is_musl, arch), || Arc::new(self.root.read_system(&interpreter, arch, true)));
        Some(work(&mut self.root.linker(&system, library, &Env::new(), "/nonexistent")))
    }

    pub fn meets_musl(&self, binary: &Binary) -> bool {
        self.is_for_musl[binary.package] || musl::is_its_own(&binary.survey.library.linkage) == Some(true)
    }

    /// Every path in the packages that has the same name as `name`, but for its version.
    pub fn namesakes(&self, name: &str) -> &[String] {
        self.by_stem.get(stem(name)).map_or(&[], Vec::as_slice)
    }

    /// Where the top of the package that holds `path` is.
    pub fn prefix_of(&self, path: &str) -> &str {
        let index = self.parcel_of(path).filter(|index| self.packages[*index].format != Format::Loose);
        index.map_or("", |index| &self.prefixes[index])
    }

    /// The package of each of `paths`. A database knows better than the folder or tarball that it is in.
    pub fn owners(&self, mut paths: Vec<String>) -> BTreeMap<String, usize> {
        let mut found: BTreeMap<_, _> =
            paths.iter().filter_map(|path| Some((path.clone(), self.parcel_of(path)?))).collect();
        found.extend(self.escapes.iter().cloned());
        paths.retain(|path| found.get(path).is_none_or(|index| self.packages[*index].format == Format::Loose));
        let paths: Vec<_> = paths.iter().map(|path| (path, path.clone())).collect();
        for (path, (_, name)) in owners::in_databases(&self.root, &paths) {
            let is_it = |package: &Package| package.standing == Standing::Installed && package.name == name;
            found.extend(self.packages.iter().position(is_it).map(|index| (path, index)));
        }
        found
    }

    fn parcel_of(&self, path: &str) -> Option<usize> {
        self.overlay.entries().get(path)?.owner.package
    }

    fn list(&mut self, is_lone: &[bool]) {
        let mut seen = HashSet::new();
        for (path, entry) in self.overlay.entries().iter().filter(|(_, entry)| !matches!(entry.what, What::Dir)) {
            if is_library_name(path) {
                self.by_stem.entry(stem(path).to_owned()).or_default().push(path.clone());
            }
            let Some(package) = entry.owner.package.filter(|_| entry.owner.is_audited) else { continue };
            if is_library_name(path) && !is_lone[package] {
                self.library_names.push(path.clone());
            }
            let is_loader = base_name(path).starts_with("ld-") && is_library_name(path);
            if is_loader && self.is_whole_system && !is_lone[package] {
                self.packages[package].standing = Standing::Installed;
            }
            match &entry.what {
                What::Link(target) => self.links.push((path.clone(), target.clone())),
                // Separate debug files have the headers of the real ones, and nothing behind them.
                What::File(_) if path.starts_with("/usr/lib/debug/") || path.ends_with(".debug") => {}
                What::File(Item { node, survey: Some(survey), .. }) if seen.insert((node.device, node.inode)) => {
                    let list = if survey.is_for_host() { &mut self.binaries } else { &mut self.device_binaries };
                    list.push(Binary { path: path.clone(), package, survey: Arc::clone(survey) });
                }
                _ => {}
            }
        }
    }

    /// For a package that does not say. The tree's loader decides, and without one the package's programs do.
    fn looks_like_musl(&self, package: usize) -> bool {
        if self.is_whole_system {
            let has = |pattern| !self.root.glob(pattern).is_empty();
            return has("/lib/ld-musl-*")
                && (has(APK_DATABASES[0]) || has("/etc/alpine-release") || !has("/lib*/ld-linux*"));
        }
        let linkages = self.binaries.iter().filter(|it| it.package == package).map(|it| &it.survey.library.linkage);
        let of_programs: Vec<_> = linkages.filter(|it| it.kind == Kind::Program).filter_map(musl::is_its_own).collect();
        of_programs.contains(&true) && !of_programs.contains(&false)
    }

    fn read_databases(&mut self) {
        let of_apk = package_metadata::apk_index(&self.root.text_or_empty(APK_DATABASES[0]));
        let of_dpkg = package_metadata::deb(&self.root.text_or_empty(DPKG_DATABASE));
        let listed = of_apk.into_iter().chain(of_dpkg);
        self.packages.extend(listed.map(|package| Package { standing: Standing::Installed, ..package }));
    }
}

fn add_ld_so_conf(overlay: &Arc<Overlay>) {
    if !Root::of(overlay.clone()).exists("/etc/ld.so.conf") {
        let item = Item::in_memory(USUAL_LD_SO_CONF.len() as u64, Bytes::Kept(USUAL_LD_SO_CONF.into()));
        let member = Member { path: "etc/ld.so.conf".to_owned(), kind: MemberKind::File(item) };
        overlay.install(vec![member], "", Owner { package: None, is_audited: false });
    }
}
