//! Raw system calls. They leave `errno` alone, are no cancellation points, and pass by other preloads.

pub mod arch;
mod freestanding;
pub mod identity;
pub mod imports;
pub mod lock;
pub mod memory;
pub mod seccomp;
pub mod table;
pub mod valgrind;

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use self::arch::number;

pub const PATH_MAX: usize = 4096;
pub const PROT_READ: usize = 1;
pub const PROT_WRITE: usize = 2;
pub const PROT_EXEC: usize = 4;

const AT_FDCWD: usize = -100_isize as usize;
const CLOEXEC: usize = 0o2_000_000;
const EPERM: isize = 1;
const ESRCH: isize = 3;
const EINTR: isize = 4;
const EFAULT: isize = 14;
const EFBIG: isize = 27;
const SIGNAL_SET_SIZE: usize = 8;

/// # Safety
/// The arguments are valid for system call `number`.
pub unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> Result<usize, isize> {
    let arg = |index: usize| if index < N { given[index] } else { 0 };
    // SAFETY: the caller's promise.
    unsafe { call_if_harmless(number, &[arg(0), arg(1), arg(2), arg(3), arg(4), arg(5)]) }
}

/// # Safety
/// As for `call`.
#[inline(never)]
unsafe fn call_if_harmless(number: usize, args: &[usize; 6]) -> Result<usize, isize> {
    if !seccomp::is_harmless(number, args) {
        return Err(EPERM);
    }
    loop {
        // SAFETY: the caller's promise.
        match unsafe { arch::syscall(number, *args) } {
            error if error == -EINTR && number != number::CLOSE => {}
            error @ -4095..0 => return Err(-error),
            value => return Ok(value as usize),
        }
    }
}

pub fn input<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).expose_provenance()
}

pub fn output<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).expose_provenance()
}

#[inline(never)]
fn identifier(number: usize) -> Option<u32> {
    // SAFETY: these calls take no pointer.
    unsafe { call(number, []) }.ok().map(|value| value as u32)
}

pub fn pid() -> Option<u32> {
    identifier(number::GETPID)
}

pub fn parent_pid() -> Option<u32> {
    identifier(number::GETPPID)
}

pub fn tid() -> Option<u32> {
    identifier(number::GETTID)
}

pub fn session() -> Option<u32> {
    identifier(number::GETSID)
}

pub fn uid() -> u32 {
    identifier(number::GETUID).unwrap_or(0)
}

pub fn effective_uid() -> u32 {
    identifier(number::GETEUID).unwrap_or(0)
}

pub const RLIMIT_FSIZE: usize = 1;
pub const RLIMIT_AS: usize = 9;

/// The soft limit, if there is one.
#[inline(never)]
pub fn limit(resource: usize) -> Option<u64> {
    let mut limits = [0_u64; 2];
    // SAFETY: `limits` has the layout of an rlimit.
    unsafe { call(number::PRLIMIT, [0, resource, 0, output(&mut limits)]) }.ok()?;
    Some(limits[0]).filter(|&limit| limit != u64::MAX)
}

pub fn thread_has_ended(pid: u32, tid: u32) -> bool {
    // SAFETY: signal 0 is never sent.
    unsafe { call(number::TGKILL, [pid as usize, tid as usize, 0]) == Err(ESRCH) }
}

static LATEST: AtomicU64 = AtomicU64::new(0);

/// Where a seccomp filter forbids the question, time goes on by a microsecond.
#[inline(never)]
pub fn nanoseconds() -> u64 {
    let mut time = [0_u64; 2];
    // SAFETY: `time` has the layout of a timespec.
    let now = match unsafe { call(number::CLOCK_GETTIME, [0, output(&mut time)]) } {
        Ok(_) => time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1]),
        Err(_) => LATEST.load(Relaxed).wrapping_add(1000),
    };
    LATEST.store(now, Relaxed);
    now
}

pub fn microseconds() -> u64 {
    nanoseconds() / 1000
}

/// The time of the kernel's last tick, but none before the last exact one.
///
/// # Safety
/// `clock` is the address of a `clock_gettime`.
#[cfg(target_arch = "x86_64")]
pub unsafe fn coarse_microseconds(clock: usize) -> u64 {
    const CLOCK_REALTIME_COARSE: usize = 5;
    let mut time = [0_u64; 2];
    // SAFETY: the caller's promise; `time` has the layout of a timespec.
    unsafe {
        core::mem::transmute::<usize, extern "C" fn(usize, usize)>(clock)(CLOCK_REALTIME_COARSE, output(&mut time))
    };
    time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1]).max(LATEST.load(Relaxed)) / 1000
}

/// Room for the kernel to write a path or a name into.
pub struct Scratch(MaybeUninit<[u8; PATH_MAX]>);

impl Scratch {
    pub const EMPTY: Self = Self(MaybeUninit::uninit());

    /// # Safety
    /// A C string has been written at `offset`.
    unsafe fn text(&self, offset: usize) -> &CStr {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(self.0.as_ptr().byte_add(offset).cast()) }
    }

    /// Empty if the directory is gone, and `None` where a seccomp filter forbids the question.
    pub fn cwd(&mut self) -> Option<&CStr> {
        // SAFETY: the size is the buffer's, and on success it holds a C string.
        unsafe {
            match call(number::GETCWD, [output(self), PATH_MAX]) {
                Ok(_) => Some(self.text(0)),
                Err(EPERM) => None,
                Err(_) => Some(c""),
            }
        }
    }

    /// Empty if the result would be too long.
    #[inline(never)]
    pub fn joined(&mut self, path: &[u8], suffix: &[u8]) -> &CStr {
        let length = path.len();
        if length + suffix.len() >= PATH_MAX {
            return c"";
        }
        let start = self.0.as_mut_ptr().cast::<u8>();
        // SAFETY: both parts and the terminator fit.
        unsafe {
            start.copy_from_nonoverlapping(path.as_ptr(), length);
            start.add(length).copy_from_nonoverlapping(suffix.as_ptr(), suffix.len());
            start.add(length + suffix.len()).write(0);
            self.text(0)
        }
    }

    pub fn host_name(&mut self) -> &CStr {
        const NODE_NAME_OFFSET: usize = 65;
        // SAFETY: the buffer is larger than a utsname, whose fields are C strings.
        unsafe { call(number::UNAME, [output(self)]).map_or(c"", |_| self.text(NODE_NAME_OFFSET)) }
    }

    pub fn link_target(&mut self, link: &CStr) -> &CStr {
        // SAFETY: the last byte of the buffer is kept for the terminator.
        unsafe {
            let length = call(number::READLINKAT, [AT_FDCWD, input(link), output(self), PATH_MAX - 1]).unwrap_or(0);
            self.0.as_mut_ptr().cast::<u8>().add(length).write(0);
            self.text(0)
        }
    }
}

#[derive(Clone, Copy)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[inline(never)]
pub fn file_id(path: &CStr) -> Option<FileId> {
    let mut status = MaybeUninit::<[u64; 18]>::uninit();
    // SAFETY: `status` is as large as a stat, which begins with the device and the inode on both processors.
    unsafe {
        call(number::FSTATAT, [AT_FDCWD, input(path), output(&mut status), 0]).ok()?;
        let [device, inode] = status.as_ptr().cast::<[u64; 2]>().read();
        Some(FileId { device, inode })
    }
}

/// Makes or removes an empty file.
pub fn set_marker(path: &CStr, is_set: bool) {
    const PRIVATE_FILE: usize = 0o100_600;
    // SAFETY: `path` is a C string.
    let _ = unsafe {
        if is_set {
            call(number::MKNODAT, [AT_FDCWD, input(path), PRIVATE_FILE, 0])
        } else {
            call(number::UNLINKAT, [AT_FDCWD, input(path), 0])
        }
    };
}

/// Closed when dropped, which is always before the hook that opened it ends.
pub struct Descriptor(usize);

impl Descriptor {
    pub fn number(&self) -> usize {
        self.0
    }

    #[inline(never)]
    fn open_to_append(path: &CStr, more_flags: usize) -> Option<Self> {
        const WRITE_APPEND_NONBLOCK: usize = 0o1 | 0o2000 | 0o4000;
        let flags = WRITE_APPEND_NONBLOCK | CLOEXEC | arch::O_NOFOLLOW | more_flags;
        // SAFETY: `path` is a C string.
        unsafe { call(number::OPENAT, [AT_FDCWD, input(path), flags, 0o600]) }.ok().map(Self)
    }

    pub fn append_to(path: &CStr) -> Option<Self> {
        Self::open_to_append(path, 0)
    }

    pub fn create(path: &CStr) -> Option<Self> {
        const CREATE_EXCLUSIVE: usize = 0o100 | 0o200;
        let file = Self::open_to_append(path, CREATE_EXCLUSIVE)?;
        // SAFETY: no pointers. The program's umask may have taken away the right to open the file again.
        let _ = unsafe { call(number::FCHMOD, [file.0, 0o600]) };
        Some(file)
    }

    pub fn connect(path: &[u8]) -> Option<Self> {
        const AF_UNIX: u16 = 1;
        const SOCK_STREAM: usize = 1;
        let mut address = [0_u8; 110];
        address[..2].copy_from_slice(&AF_UNIX.to_ne_bytes());
        address.get_mut(2..2 + path.len())?.copy_from_slice(path);
        // SAFETY: `address` has the layout of a sockaddr_un.
        unsafe {
            let socket = Self(call(number::SOCKET, [AF_UNIX.into(), SOCK_STREAM | CLOEXEC, 0]).ok()?);
            call(number::CONNECT, [socket.0, input(&address), address.len()]).ok().map(|_| socket)
        }
    }

    /// Returns how many bytes were written. Takes back the SIGXFSZ that a file size limit raises.
    pub fn write(&self, bytes: &[u8]) -> usize {
        let signals = BlockedSignals::new();
        let was_pending = signals.program_awaits(SIGXFSZ);
        // SAFETY: the pointer and the length are those of a slice.
        let result = unsafe { call(number::WRITE, [self.0, input(bytes), bytes.len()]) };
        if result == Err(EFBIG) && !was_pending {
            let (wanted, no_wait) = (SIGXFSZ, [0_u64; 2]);
            // SAFETY: the pointers are to a signal set and a timespec.
            let _ = unsafe { call(number::SIGTIMEDWAIT, [input(&wanted), 0, input(&no_wait), SIGNAL_SET_SIZE]) };
        }
        result.unwrap_or(0)
    }

    pub fn send(&self, bytes: &[u8]) -> bool {
        const MSG_NOSIGNAL: usize = 0x4000;
        // SAFETY: the pointer and the length are those of a slice.
        unsafe { call(number::SENDTO, [self.0, input(bytes), bytes.len(), MSG_NOSIGNAL]) == Ok(bytes.len()) }
    }

    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        // SAFETY: the pointer and the length are those of a slice.
        let length = unsafe { call(number::READ, [self.0, output(buffer), buffer.len()]) }.ok()?;
        buffer.get(..length)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        let _ = unsafe { call(number::CLOSE, [self.0]) };
    }
}

const fn signal_bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

const SIGXFSZ: u64 = signal_bit(25);

/// While this lives, no handler can interrupt the thread, jump out of the shim or enter it again.
pub struct BlockedSignals {
    /// `None` if nothing was changed.
    program_mask: Option<u64>,
}

impl BlockedSignals {
    #[inline(never)]
    pub fn new() -> Self {
        const SIG_BLOCK: usize = 0;
        // ILL, TRAP, BUS, FPE, SEGV and SYS: raised while blocked, these kill the process.
        const FAULTS: u64 =
            signal_bit(4) | signal_bit(5) | signal_bit(7) | signal_bit(8) | signal_bit(11) | signal_bit(31);
        let blocked = !FAULTS;
        let mut mask = 0_u64;
        // SAFETY: both pointers are to signal sets.
        let result =
            unsafe { call(number::SIGPROCMASK, [SIG_BLOCK, input(&blocked), output(&mut mask), SIGNAL_SET_SIZE]) };
        Self { program_mask: result.ok().map(|_| mask) }
    }

    /// Whether the program itself has blocked `signal` and has one pending.
    fn program_awaits(&self, signal: u64) -> bool {
        let mut pending = 0_u64;
        if self.program_mask.is_some_and(|mask| mask & signal != 0) {
            // SAFETY: the pointer is to a signal set.
            let _ = unsafe { call(number::SIGPENDING, [output(&mut pending), SIGNAL_SET_SIZE]) };
        }
        pending & signal != 0
    }
}

impl Drop for BlockedSignals {
    #[inline(never)]
    fn drop(&mut self) {
        const SIG_SETMASK: usize = 2;
        if let Some(mask) = &self.program_mask {
            // SAFETY: the pointer is to a signal set.
            let _ = unsafe { call(number::SIGPROCMASK, [SIG_SETMASK, input(mask), 0, SIGNAL_SET_SIZE]) };
        }
    }
}

/// Whether the aligned word at `address` can be read. Where a seccomp filter forbids the question, it is trusted.
pub fn is_readable(address: usize) -> bool {
    const FUTEX_CMP_REQUEUE_PRIVATE: usize = 132;
    // SAFETY: the kernel reads the word, and is asked to wake and to move no waiter.
    address != 0
        && unsafe { call(number::FUTEX, [address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0]) } != Err(EFAULT)
}

/// Whether the aligned word at `address` is known to be writable.
pub fn is_writable(address: usize) -> bool {
    const FUTEX_WAKE_OP_PRIVATE: usize = 133;
    const ADD_ZERO: usize = 1 << 28;
    // SAFETY: the kernel adds 0 to the word, which is no futex that anyone waits for.
    unsafe { call(number::FUTEX, [address, FUTEX_WAKE_OP_PRIVATE, 0, 0, address, ADD_ZERO]) }.is_ok()
}

pub fn wait_while(word: &AtomicU32, value: u32) {
    const FUTEX_WAIT_PRIVATE: usize = 128;
    // SAFETY: the pointer is to a futex word.
    let _ = unsafe { call(number::FUTEX, [input(word), FUTEX_WAIT_PRIVATE, value as usize, 0]) };
}

pub fn wake_one(word: &AtomicU32) {
    const FUTEX_WAKE_PRIVATE: usize = 129;
    // SAFETY: the pointer is to a futex word.
    let _ = unsafe { call(number::FUTEX, [input(word), FUTEX_WAKE_PRIVATE, 1]) };
}

#[inline(never)]
pub fn map(size: usize) -> Option<usize> {
    const PRIVATE_ANONYMOUS: usize = 0x22;
    // SAFETY: the kernel picks an unused address.
    unsafe { call(number::MMAP, [0, size, PROT_READ | PROT_WRITE, PRIVATE_ANONYMOUS, usize::MAX, 0]) }.ok()
}

pub fn map_page_that_fork_clears() -> Option<usize> {
    const MADV_WIPEONFORK: usize = 18;
    const NO_SUCH_ADVICE: usize = 0x7fff;
    let page = map(1)?;
    // SAFETY: the page is new. qemu accepts any advice and follows none, which the first call finds out.
    let is_cleared = unsafe {
        call(number::MADVISE, [page, 1, NO_SUCH_ADVICE]).is_err()
            && call(number::MADVISE, [page, 1, MADV_WIPEONFORK]).is_ok()
    };
    is_cleared.then_some(page)
}

/// Shares the file at `path`, if it has exactly that size. Keeps no descriptor, and stays out of core files.
pub fn map_file(path: &CStr, size: usize) -> Option<usize> {
    const READ_WRITE_NOCTTY_NONBLOCK: usize = 0o2 | 0o400 | 0o4000;
    const SEEK_END: usize = 2;
    const SHARED: usize = 1;
    const MADV_DONTDUMP: usize = 16;
    // SAFETY: `path` is a C string, and the kernel picks an unused address.
    unsafe {
        let file =
            Descriptor(call(number::OPENAT, [AT_FDCWD, input(path), READ_WRITE_NOCTTY_NONBLOCK | CLOEXEC]).ok()?);
        call(number::LSEEK, [file.0, 0, SEEK_END]).ok().filter(|&end| end == size)?;
        let address = call(number::MMAP, [0, size, PROT_READ | PROT_WRITE, SHARED, file.0, 0]).ok()?;
        let _ = call(number::MADVISE, [address, size, MADV_DONTDUMP]);
        Some(address)
    }
}

/// # Safety
/// The area came from `map` or `map_file`, and nothing points into it.
#[inline(never)]
pub unsafe fn unmap(address: usize, size: usize) {
    // SAFETY: the caller's promise.
    let _ = unsafe { call(number::MUNMAP, [address, size]) };
}

/// # Safety
/// `protection` allows every use that the program makes of the area.
pub unsafe fn protect(address: usize, size: usize, protection: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { call(number::MPROTECT, [address, size, protection]) }.is_ok()
}
