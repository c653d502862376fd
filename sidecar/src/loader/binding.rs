//! What can still go wrong once every file is found: versions, symbols, thread-local storage and the stack.

use std::collections::HashMap;

use super::link_map::PROGRAM;
use super::linker::{Linker, Request};
use super::system::Libc;
use crate::catalogue::families::stem;
use crate::catalogue::libraries::is_named_after;
use crate::formats::elf::{Elf, Import};
use crate::snapshot::{Cause, Failure, Found, Provider};
use crate::text::base_name;

/// From this release on, glibc's `dlopen` refuses a library that wants an executable stack.
const STRICT_STACK_GLIBC: u32 = 41;

/// A symbol that an object cannot do without.
struct Need {
    needer: usize,
    import: Import,
}

/// What each object that has been read defines. Nearly every other one needs some of the C library's.
type Versions = HashMap<usize, Vec<(u16, String)>>;

/// Whether a library has the symbol or the version that is missing.
type HasIt<'a> = &'a dyn Fn(&Elf) -> bool;

impl Linker {
    /// Checks the objects from `first` on, in the order that the loader would meet their faults.
    pub(super) fn check_binding(&self, first: usize, bind_now: bool, at_run_time: bool) -> Result<(), Box<Failure>> {
        let new: Vec<_> = (first..self.objects.len()).filter(|index| Some(*index) != self.interpreter).collect();
        if at_run_time {
            new.iter().try_for_each(|index| self.check_late_arrival(*index))?;
        }
        if self.is_glibc() {
            let mut versions = Versions::new();
            new.iter().try_for_each(|index| self.check_versions(*index, first, &mut versions))?;
        }
        // musl binds nothing lazily at start-up.
        let bind_now = bind_now || (!self.is_glibc() && !at_run_time);
        let mut needs = Vec::new();
        for needer in new {
            let is_eager = bind_now || self.objects[needer].hit.library.linkage.binds_now;
            needs.extend(self.needs_of(needer).filter(|need| is_eager || !need.import.lazy));
        }
        self.first_unmet(needs, first).map_or(Ok(()), Err)
    }

    /// A call into a GPU library that nothing in the process defines. Lazy binding lets such a process start.
    pub fn unbound_call(&self) -> Option<Box<Failure>> {
        let mut calls = Vec::new();
        for (needer, _) in self.objects.numbered() {
            let prefixes: Vec<_> = self.objects.dependencies_of(needer).filter_map(|it| self.prefix_of(it)).collect();
            if prefixes.is_empty() {
                continue;
            }
            for need in self.needs_of(needer) {
                if need.import.lazy && prefixes.iter().any(|prefix| need.import.name.starts_with(prefix)) {
                    calls.push(need);
                }
            }
        }
        self.first_unmet(calls, PROGRAM)
    }

    /// What a loader allows at start-up, and refuses to `dlopen`.
    fn check_late_arrival(&self, index: usize) -> Result<(), Box<Failure>> {
        let hit = &self.objects[index].hit;
        let cause = match &self.system.libc {
            Libc::Glibc(glibc) if glibc.minor >= Some(STRICT_STACK_GLIBC) && hit.library.linkage.executable_stack => {
                Cause::ExecutableStack
            }
            Libc::Musl(_) if self.read(index, |elf| elf.uses_initial_exec_tls()) == Some(true) => Cause::StaticTls,
            _ => return Ok(()),
        };
        Err(self.failure(&hit.path, Some(index), cause))
    }

    fn check_versions(&self, needer: usize, first: usize, versions: &mut Versions) -> Result<(), Box<Failure>> {
        let needs = self.read(needer, |elf| elf.version_needs()).unwrap_or_default();
        for of_one_file in needs.chunk_by(|one, other| one.file == other.file) {
            let Some(provider) = self.dependency_named(needer, &of_one_file[0].file) else { continue };
            let read = || self.read(provider, |elf| elf.versions().to_vec()).unwrap_or_default();
            let defined = versions.entry(provider).or_insert_with(read);
            // A library with no versions at all draws only a warning.
            if defined.is_empty() {
                continue;
            }
            for need in of_one_file.iter().rev() {
                if need.weak || defined.iter().any(|(_, own)| *own == need.name) {
                    continue;
                }
                let provider = self.provider(provider, first);
                let cause = Cause::MissingVersion { version: need.name.clone(), provider };
                let has_it = |elf: &Elf| elf.versions().iter().any(|(_, own)| *own == need.name);
                return Err(self.provider_failure(needer, &need.file, cause, &has_it));
            }
        }
        Ok(())
    }

    /// The first of `needs` that no object in scope defines. `first` is the object that the request was for.
    fn first_unmet(&self, mut needs: Vec<Need>, first: usize) -> Option<Box<Failure>> {
        let namespace = self.objects[needs.first()?.needer].namespace;
        let local_scope = self.objects.closure(first);
        for (index, object) in self.visible_in(namespace) {
            let is_in_scope = first == PROGRAM || object.global || local_scope.contains(&index);
            if is_in_scope && !needs.is_empty() {
                // A file that cannot be read may hold anything, so nothing can be called missing.
                self.read(index, |elf| needs.retain(|need| !self.binds(elf, &need.import)))?;
            }
        }
        Some(self.missing_symbol(needs.first()?, first))
    }

    fn missing_symbol(&self, Need { needer, import }: &Need, first: usize) -> Box<Failure> {
        let symbol = match &import.version {
            Some(version) => format!("{}@{}", import.name, version.name),
            None => import.name.clone(),
        };
        let has_it = |elf: &Elf| self.binds(elf, import);
        let Some(name) = self.expected_provider(*needer, import, &has_it) else {
            let cause = Cause::MissingSymbol { symbol, provider: None };
            return self.failure(&self.objects[*needer].hit.path, Some(*needer), cause);
        };
        let provider = self.dependency_named(*needer, name).map(|index| self.provider(index, first));
        self.provider_failure(*needer, name, Cause::MissingSymbol { symbol, provider }, &has_it)
    }

    /// The `DT_NEEDED` name of the library that should hold `import`.
    fn expected_provider<'a>(&'a self, needer: usize, import: &'a Import, has_it: HasIt) -> Option<&'a str> {
        if let Some(version) = &import.version {
            return Some(&version.file);
        }
        let needed = &self.objects[needer].hit.library.linkage.needed;
        if let Some(name) = needed.iter().find(|name| !self.better_copies(needer, name, has_it).is_empty()) {
            return Some(name);
        }
        // `cublasLtMatmul` is like both `libcublas` and `libcublasLt`.
        let alike = needed.iter().filter(|name| is_named_after(&import.name, name));
        alike.max_by_key(|name| stem(name).len()).map(String::as_str)
    }

    fn provider_failure(&self, needer: usize, name: &str, cause: Cause, has_it: HasIt) -> Box<Failure> {
        let mut failure = self.failure(name, Some(needer), cause);
        if !failure.cause.needs_newer_glibc() {
            failure.copies = self.better_copies(needer, name, has_it);
        }
        failure
    }

    fn better_copies(&self, needer: usize, name: &str, has_it: HasIt) -> Vec<Found> {
        let mut copies: Vec<Found> = Vec::new();
        for copy in self.copies_anywhere(Request::needed(name, needer)) {
            let fits = self.loadable(&copy.path).and_then(|library| self.with_elf(&library, has_it)) == Some(true);
            if fits && !copies.iter().any(|known| known.file.is_same(&copy.file)) {
                copies.push(copy);
            }
        }
        copies
    }

    fn dependency_named(&self, needer: usize, name: &str) -> Option<usize> {
        let is_named = |index: &usize| self.objects[*index].names.iter().any(|own| base_name(own) == base_name(name));
        self.objects.dependencies_of(needer).find(is_named)
    }

    fn provider(&self, index: usize, first_new: usize) -> Provider {
        let object = &self.objects[index];
        let earlier = if index < first_new { object.requested_by } else { None };
        Provider { found: object.hit.found(), loaded_earlier_by: earlier.map(|by| self.objects[by].hit.path.clone()) }
    }

    /// musl ignores versions.
    fn binds(&self, elf: &Elf, import: &Import) -> bool {
        let version = if self.is_glibc() { import.version.as_ref() } else { None };
        elf.satisfies(&import.name, version.map(|need| need.name.as_str()))
    }

    fn needs_of(&self, needer: usize) -> impl Iterator<Item = Need> {
        let imports = self.read(needer, |elf| elf.imports()).unwrap_or_default();
        imports.into_iter().map(move |import| Need { needer, import })
    }

    /// How the functions of a GPU library begin.
    fn prefix_of(&self, index: usize) -> Option<&'static str> {
        Some(self.objects[index].hit.file().family()?.exports().prefix)
    }

    fn read<T>(&self, index: usize, read: impl FnOnce(&Elf) -> T) -> Option<T> {
        self.with_elf(&self.objects[index].hit.library, read)
    }

    pub(super) fn is_glibc(&self) -> bool {
        matches!(self.system.libc, Libc::Glibc(_))
    }
}
