//! The objects that the log has listed, and how the link map has changed since.

use core::ffi::CStr;

use crate::loader::link_map::{self, Link, NAMESPACES};
use crate::log::json::Text;
use crate::sys::imports::{self, AT_BASE, AT_SYSINFO_EHDR};
use crate::sys::memory::MemoryReader;
use crate::sys::table::Table;
use crate::sys::{self, FileId};
use crate::witness::{self, Watch};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Loaded with the program, and so never unloaded.
    Permanent,
    Mapped,
    Initialised,
    Gone,
}

#[derive(Clone, Copy)]
struct Object {
    link: Link,
    dynamic: usize,
    start: usize,
    end: usize,
    /// The inode is 0 when there is no file.
    file: FileId,
    id: u32,
    namespace: u8,
    stage: Stage,
    /// Other objects came with it.
    came_with_others: bool,
    watch: Option<Watch>,
}

impl Object {
    fn holds(&self, address: usize) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// The result of `Objects::compare`.
pub struct Changes {
    any_gone: bool,
    /// The first entry of each namespace that is not listed yet.
    arrivals: [Option<Link>; NAMESPACES],
    limit: usize,
}

impl Changes {
    pub fn any(&self) -> bool {
        self.any_gone || self.arrivals.iter().any(Option::is_some)
    }
}

#[repr(C)]
pub struct Objects {
    next_id: u32,
    has_had_namespaces: bool,
    /// In order of arrival, which within a namespace is the order of the link map.
    listed: Table<Object, 16>,
}

impl Objects {
    pub const fn new() -> Self {
        Self { next_id: 0, has_had_namespaces: false, listed: Table::new() }
    }

    pub fn abandon(&mut self) {
        self.listed.abandon();
    }

    #[inline(never)]
    pub fn id_at(&self, address: usize) -> Option<u32> {
        self.listed.iter().find(|object| object.holds(address)).map(|object| object.id)
    }

    pub fn id_of_handle(&self, handle: usize) -> Option<u32> {
        self.listed.iter().rfind(|object| object.link.handle() == handle).map(|object| object.id)
    }

    /// Whether `address` is in an object that was loaded with the program.
    pub fn is_permanent(&self, address: usize) -> bool {
        self.listed.iter().take_while(|object| object.stage == Stage::Permanent).any(|object| object.holds(address))
    }

    /// The result of `compare` if objects have only been added, at a cost that does not grow with their number.
    pub fn compare_ends(&self, limit: usize, initialising: Option<usize>) -> Option<Changes> {
        let mut arrivals = link_map::heads();
        if self.has_had_namespaces || arrivals[1..].iter().any(Option::is_some) {
            return None;
        }
        let last = self.listed.last()?;
        let length = if imports::is_musl() { limit } else { link_map::length_hint()? };
        let added = length.checked_sub(self.listed.len())?;
        (last.link.count_followers(last.dynamic, added, last.stage == Stage::Permanent)? == added).then_some(())?;
        if let (0, Some(address)) = (added, initialising) {
            self.listed.iter().rfind(|object| object.holds(address)).filter(|object| object.stage == Stage::Mapped)?;
        }
        arrivals[0] = if added == 0 { None } else { last.link.next() };
        Some(Changes { any_gone: false, arrivals, limit })
    }

    /// Compares the list with the link map, of which at most `limit` entries may be followed.
    /// `initialising` is an address in an object whose constructors are about to run.
    #[inline(never)]
    pub fn compare(&mut self, limit: usize, initialising: Option<usize>) -> Changes {
        let mut changes = Changes { any_gone: false, arrivals: link_map::heads(), limit };
        let (initialising, is_full) = (initialising.unwrap_or(0), self.listed.len() >= limit);
        for object in self.listed.iter_mut() {
            let cursor = &mut changes.arrivals[usize::from(object.namespace) % NAMESPACES];
            // An object that is initialised twice was unloaded and came back to the same place between two looks.
            let came_back = object.stage == Stage::Initialised && object.holds(initialising);
            if *cursor == Some(object.link) && object.link.dynamic() == object.dynamic && !came_back {
                *cursor = object.link.next();
            } else {
                (object.stage, changes.any_gone) = (Stage::Gone, true);
            }
        }
        if is_full {
            changes.arrivals[0] = None;
        }
        changes
    }

    /// Writes the `unload` and `object` events. `tid` is the loading thread, if known.
    pub fn apply(&mut self, changes: &Changes, tid: Option<u32>, text: &mut Text) {
        if changes.any_gone {
            for object in self.listed.iter().filter(|object| object.stage == Stage::Gone) {
                text.begin("unload").number("id", object.id).end();
                witness::forget(object.link);
            }
            self.listed.retain(|object| object.stage != Stage::Gone);
        }
        let first_new = self.listed.len();
        self.add_arrivals(changes, Stage::Mapped, c"");
        let came_with_others = self.listed.len() > first_new + 1;
        for object in &mut self.listed[first_new..] {
            object.came_with_others = came_with_others;
            describe(object, None, tid, text);
        }
    }

    /// Of an object that came alone, its own event says as much.
    pub fn mark_initialised(&mut self, address: usize, text: &mut Text) {
        let object = self.listed.iter_mut().rfind(|object| object.holds(address));
        if let Some(object) = object.filter(|object| object.stage == Stage::Mapped) {
            object.stage = Stage::Initialised;
            if object.came_with_others {
                text.begin("init").number("id", object.id).end();
            }
        }
    }

    /// Lists every object for a new log. Inherited ones keep the file that they had when they arrived.
    pub fn list_all(&mut self, limit: usize, at_exec: bool, exe: &CStr, text: &mut Text) {
        let changes = self.compare(limit, None);
        self.listed.retain(|object| object.stage != Stage::Gone);
        self.add_arrivals(&changes, if at_exec { Stage::Permanent } else { Stage::Mapped }, exe);
        let roles = [
            ("loader", link_map::loader_address()),
            ("vdso", imports::auxiliary(AT_SYSINFO_EHDR)),
            ("shim", describe as *const () as usize),
        ];
        for (id, object) in (0..).zip(self.listed.iter_mut()) {
            object.id = id;
            let role = roles.iter().find(|(_, address)| object.holds(*address)).map(|(role, _)| *role);
            describe(object, if id == 0 { Some("program") } else { role }, None, text);
        }
        self.next_id = self.listed.len() as u32;
    }

    fn add_arrivals(&mut self, changes: &Changes, stage: Stage, exe: &CStr) {
        for (namespace, first) in (0..).zip(changes.arrivals) {
            let room = changes.limit.saturating_sub(self.listed.len());
            for link in core::iter::successors(first, |link| link.next()).take(room) {
                let is_mapped = is_mapped(link, namespace);
                let code = if is_mapped { link.image().code() } else { 0..0 };
                self.listed.push(Object {
                    link,
                    dynamic: link.dynamic(),
                    start: code.start,
                    end: code.end,
                    file: file_of(link, exe).unwrap_or(FileId { device: 0, inode: 0 }),
                    id: self.next_id,
                    namespace,
                    stage,
                    came_with_others: false,
                    watch: is_mapped.then(|| witness::watch(link)).flatten(),
                });
                self.next_id = self.next_id.wrapping_add(1);
                self.has_had_namespaces |= namespace != 0;
            }
        }
    }
}

/// glibc unmaps an object before it takes it off the list, and a child may have been forked in between.
fn is_mapped(link: Link, namespace: u8) -> bool {
    (namespace == 0 && link_map::is_consistent()) || MemoryReader::new().can_read(link.dynamic())
}

fn file_of(link: Link, exe: &CStr) -> Option<FileId> {
    // Without AT_BASE the loader was run as a command, and `exe` is the loader.
    if Some(link) == link_map::program() && imports::auxiliary(AT_BASE) != 0 {
        return sys::file_id(exe);
    }
    if let Some(file) = link.file() {
        return Some(file);
    }
    let name = link.name();
    if name.is_empty() || name.to_bytes().starts_with(b"linux-vdso.so") {
        return None;
    }
    let file = sys::file_id(name)?;
    if Some(link) == link_map::shim() {
        link.learn_file_field(file);
    }
    Some(file)
}

fn describe(object: &Object, role: Option<&str>, tid: Option<u32>, text: &mut Text) {
    text.begin("object").number("id", object.id).string("path", object.link.name().to_bytes());
    if object.file.inode != 0 {
        text.number("dev", object.file.device).number("ino", object.file.inode);
    }
    if is_mapped(object.link, object.namespace) {
        let image = object.link.image();
        if let Some(build_id) = image.build_id() {
            text.hex("build_id", build_id);
        }
        text.optional_string("soname", image.soname());
    }
    if let Some(watch) = object.watch {
        witness::describe(watch, text);
    }
    text.optional_number("ns", Some(object.namespace).filter(|&namespace| namespace != 0))
        .optional_string("role", role.map(str::as_bytes))
        .optional_number("tid", tid)
        .end();
}
