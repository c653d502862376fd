//! What can still go wrong once every file is found: versions, symbols, thread-local storage and the stack.

use super::{Libc, Library, Linker, Request};
use crate::formats::elf::{Elf, Import};
use crate::snapshot::{Cause, Failure, Found, Provider};
use crate::text::base_name;

/// From this release on, glibc's `dlopen` refuses a library that wants an executable stack.
const STRICT_STACK_GLIBC: u32 = 41;

impl Linker<'_> {
    /// Checks the objects from `first` on, in the order that the loader would meet their faults.
    pub(super) fn check_binding(&self, first: usize, bind_now: bool, at_run_time: bool) -> Result<(), Box<Failure>> {
        let new = || (first..self.objects.len()).filter(|index| Some(*index) != self.interpreter);
        let refusal = |index: usize, cause| Err(self.failure(&self.objects[index].hit.path, Some(index), cause));
        let library = |index: usize| &*self.objects[index].hit.library;
        let mut bind_now = bind_now;
        match &self.system.libc {
            Libc::Glibc(glibc) => {
                let strict = at_run_time && glibc.minor.is_some_and(|minor| minor >= STRICT_STACK_GLIBC);
                if let Some(index) = new().find(|index| strict && library(*index).linkage.executable_stack) {
                    return refusal(index, Cause::ExecutableStack);
                }
                new().try_for_each(|index| self.check_versions(index, first))?;
            }
            Libc::Musl(_) => {
                let has_tls =
                    |index: &usize| self.with_elf(library(*index), |elf| elf.uses_initial_exec_tls()) == Some(true);
                if let Some(index) = new().filter(|_| at_run_time).find(has_tls) {
                    return refusal(index, Cause::StaticTls);
                }
                bind_now |= !at_run_time;
            }
        }
        let eager = |index: usize, import: &Import| bind_now || library(index).linkage.binds_now || !import.lazy;
        self.unbound(new(), first, eager).map_or(Ok(()), Err)
    }

    /// A call into a GPU library that nothing in the process defines. Lazy binding lets such a process start.
    pub fn unbound_call(&self) -> Option<Box<Failure>> {
        let prefixes = |index: usize| {
            let needed = self.objects[index].dependencies.iter().filter_map(|index| self.objects.get(*index));
            needed.filter_map(|object| object.hit.library.file.family()).map(|family| family.traits().symbol_prefix)
        };
        let callers =
            (0..self.objects.len()).filter(|index| !self.objects[*index].unloaded && prefixes(*index).count() > 0);
        let is_gpu_call =
            |index, import: &Import| import.lazy && prefixes(index).any(|prefix| import.name.starts_with(prefix));
        self.unbound(callers, 0, is_gpu_call)
    }

    fn check_versions(&self, needer: usize, first: usize) -> Result<(), Box<Failure>> {
        let needs = self.with_elf(&self.objects[needer].hit.library, |elf| elf.version_needs()).unwrap_or_default();
        for same_file in needs.chunk_by(|one, other| one.file == other.file) {
            let Some(provider) = self.dependency_named(needer, &same_file[0].file) else { continue };
            let defined = self.with_elf(&self.objects[provider].hit.library, |elf| elf.versions()).unwrap_or_default();
            // A library with no versions at all draws only a warning.
            let is_missing = |name: &str| !defined.is_empty() && !defined.iter().any(|(_, own)| own == name);
            if let Some(need) = same_file.iter().rev().find(|need| !need.weak && is_missing(&need.name)) {
                let cause =
                    Cause::MissingVersion { version: need.name.clone(), provider: self.provider(provider, first) };
                let has_it = |elf: &Elf| elf.versions().iter().any(|(_, own)| *own == need.name);
                return Err(self.provider_failure(needer, &need.file, cause, has_it));
            }
        }
        Ok(())
    }

    /// The first wanted import of `needers` that no object in scope defines.
    fn unbound(
        &self,
        needers: impl Iterator<Item = usize>,
        first: usize,
        wanted: impl Fn(usize, &Import) -> bool,
    ) -> Option<Box<Failure>> {
        let mut unmet: Vec<(usize, Import)> = Vec::new();
        for index in needers {
            let imports = self.with_elf(&self.objects[index].hit.library, |elf| elf.imports()).unwrap_or_default();
            unmet.extend(imports.into_iter().filter(|import| wanted(index, import)).map(|import| (index, import)));
        }
        let namespace = self.objects[unmet.first()?.0].namespace;
        let local = if first == 0 { Vec::new() } else { self.closure(first) };
        for (index, object) in self.mapped(namespace) {
            if !unmet.is_empty() && (first == 0 || object.global || local.contains(&index)) {
                // A file that cannot be read may hold anything, so nothing can be called missing.
                self.with_elf(&object.hit.library, |elf| unmet.retain(|(_, import)| !self.binds(elf, import)))?;
            }
        }
        let (needer, import) = unmet.first()?;
        let has_it = |elf: &Elf| self.binds(elf, import);
        let name = self.expected_provider(*needer, import, has_it);
        let provider =
            name.and_then(|name| self.dependency_named(*needer, name)).map(|index| self.provider(index, first));
        let version = import.version.as_ref().map(|need| format!("@{}", need.name)).unwrap_or_default();
        let cause = Cause::MissingSymbol { symbol: format!("{}{version}", import.name), provider };
        Some(match name {
            Some(name) => self.provider_failure(*needer, name, cause, has_it),
            None => self.failure(&self.objects[*needer].hit.path, Some(*needer), cause),
        })
    }

    /// musl ignores versions.
    fn binds(&self, elf: &Elf, import: &Import) -> bool {
        let version = import.version.as_ref().filter(|_| matches!(self.system.libc, Libc::Glibc(_)));
        elf.satisfies(&import.name, version.map(|need| need.name.as_str()))
    }

    /// The `DT_NEEDED` name of the library that should hold `import`.
    fn expected_provider<'s>(
        &'s self,
        needer: usize,
        import: &'s Import,
        has_it: impl Fn(&Elf) -> bool,
    ) -> Option<&'s str> {
        let needed = || self.objects[needer].hit.library.linkage.needed.iter().map(String::as_str);
        let owns_prefix = |name: &&str| {
            let family =
                self.dependency_named(needer, name).and_then(|index| self.objects[index].hit.library.file.family());
            family.is_some_and(|family| import.name.starts_with(family.traits().symbol_prefix))
        };
        (import.version.as_ref().map(|need| need.file.as_str()))
            .or_else(|| needed().find(|name| !self.better_copies(needer, name, &has_it).is_empty()))
            .or_else(|| needed().find(owns_prefix))
    }

    fn provider_failure(&self, needer: usize, name: &str, cause: Cause, has_it: impl Fn(&Elf) -> bool) -> Box<Failure> {
        let mut failure = self.failure(name, Some(needer), cause);
        failure.copies = self.better_copies(needer, name, &has_it);
        failure
    }

    fn better_copies(&self, needer: usize, name: &str, has_it: &impl Fn(&Elf) -> bool) -> Vec<Found> {
        let mut copies: Vec<Found> = Vec::new();
        for copy in self.copies_anywhere(Request { is_dependency: true, ..Request::dlopen(name, needer) }) {
            let fits = self.sound(&copy.path).and_then(|library| self.with_elf(&library, has_it)) == Some(true);
            if fits && !copies.iter().any(|known| known.file.is_same(&copy.file)) {
                copies.push(copy);
            }
        }
        copies
    }

    fn dependency_named(&self, needer: usize, name: &str) -> Option<usize> {
        let is_named = |index: &usize| {
            self.objects.get(*index).is_some_and(|it| it.names.iter().any(|own| base_name(own) == base_name(name)))
        };
        self.objects[needer].dependencies.iter().copied().find(is_named)
    }

    fn provider(&self, index: usize, first_new: usize) -> Provider {
        let object = &self.objects[index];
        let earlier = object.requested_by.filter(|_| index < first_new);
        Provider { found: object.hit.found(), loaded_earlier_by: earlier.map(|by| self.objects[by].hit.path.clone()) }
    }

    pub fn with_elf<T>(&self, library: &Library, read: impl FnOnce(&Elf) -> T) -> Option<T> {
        let contents = self.files.contents(library)?;
        Some(read(&Elf::parse(&*contents).ok()?))
    }
}
