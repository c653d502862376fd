//! Raw system calls. They leave `errno` alone, are no cancellation points, and pass by other preloads.

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;

use crate::arch::{self, number};

pub const PATH_MAX: usize = 4096;
pub const PROT_READ: usize = 1;
pub const PROT_WRITE: usize = 2;
pub const PROT_EXEC: usize = 4;

const AT_FDCWD: usize = -100_isize as usize;
const CLOEXEC: usize = 0o2_000_000;
const ESRCH: isize = 3;
const EINTR: isize = 4;
const EFAULT: isize = 14;
const EFBIG: isize = 27;
const SIGNAL_SET_SIZE: usize = 8;

/// # Safety
/// The arguments are valid for system call `number`.
unsafe fn call<const N: usize>(number: usize, given: [usize; N]) -> Result<usize, isize> {
    let arg = |index: usize| if index < N { given[index] } else { 0 };
    loop {
        // SAFETY: the caller's promise.
        match unsafe { arch::syscall(number, [arg(0), arg(1), arg(2), arg(3), arg(4), arg(5)]) } {
            error if error == -EINTR && number != number::CLOSE => {}
            error @ -4095..0 => return Err(-error),
            value => return Ok(value as usize),
        }
    }
}

fn input<T: ?Sized>(value: &T) -> usize {
    core::ptr::from_ref(value).expose_provenance()
}

fn output<T: ?Sized>(value: &mut T) -> usize {
    core::ptr::from_mut(value).expose_provenance()
}

#[inline(never)]
fn identifier(number: usize) -> u32 {
    // SAFETY: these calls take no arguments.
    unsafe { call(number, []) }.unwrap_or(0) as u32
}

pub fn pid() -> u32 {
    identifier(number::GETPID)
}

pub fn parent_pid() -> u32 {
    identifier(number::GETPPID)
}

pub fn tid() -> u32 {
    identifier(number::GETTID)
}

pub fn uid() -> u32 {
    identifier(number::GETUID)
}

pub fn thread_has_ended(tid: u32) -> bool {
    // SAFETY: signal 0 is never sent.
    unsafe { call(number::TGKILL, [pid() as usize, tid as usize, 0]) == Err(ESRCH) }
}

#[inline(never)]
pub fn nanoseconds() -> u64 {
    let mut time = [0_u64; 2];
    // SAFETY: `time` has the layout of a timespec.
    let _ = unsafe { call(number::CLOCK_GETTIME, [0, output(&mut time)]) };
    time[0].wrapping_mul(1_000_000_000).wrapping_add(time[1])
}

pub fn microseconds() -> u64 {
    nanoseconds() / 1000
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

    pub fn cwd(&mut self) -> &CStr {
        // SAFETY: the size is the buffer's, and on success it holds a C string.
        unsafe { call(number::GETCWD, [output(self), PATH_MAX]).map_or(c"", |_| self.text(0)) }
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

pub fn file_id(path: &CStr) -> Option<FileId> {
    let mut status = MaybeUninit::<[u64; 18]>::uninit();
    // SAFETY: `status` is as large as a stat, which begins with the device and the inode on both processors.
    unsafe {
        call(number::FSTATAT, [AT_FDCWD, input(path), output(&mut status), 0]).ok()?;
        let [device, inode] = status.as_ptr().cast::<[u64; 2]>().read();
        Some(FileId { device, inode })
    }
}

/// Closed when dropped, which is always before the hook that opened it ends.
pub struct Descriptor(usize);

impl Descriptor {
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
    pub fn write(&self, bytes: &[u8], signals: &BlockedSignals) -> usize {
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
    program_mask: u64,
}

impl BlockedSignals {
    #[inline(never)]
    pub fn new() -> Self {
        const SIG_BLOCK: usize = 0;
        // ILL, TRAP, BUS, FPE, SEGV and SYS: raised while blocked, these kill the process.
        const FAULTS: u64 =
            signal_bit(4) | signal_bit(5) | signal_bit(7) | signal_bit(8) | signal_bit(11) | signal_bit(31);
        let (blocked, mut program_mask) = (!FAULTS, 0_u64);
        // SAFETY: both pointers are to signal sets.
        let _ = unsafe {
            call(number::SIGPROCMASK, [SIG_BLOCK, input(&blocked), output(&mut program_mask), SIGNAL_SET_SIZE])
        };
        Self { program_mask }
    }

    /// Whether the program itself has blocked `signal` and has one pending.
    fn program_awaits(&self, signal: u64) -> bool {
        let mut pending = 0_u64;
        if self.program_mask & signal != 0 {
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
        // SAFETY: the pointer is to a signal set.
        let _ = unsafe { call(number::SIGPROCMASK, [SIG_SETMASK, input(&self.program_mask), 0, SIGNAL_SET_SIZE]) };
    }
}

/// Whether the aligned word at `address` can be read.
pub fn is_readable(address: usize) -> bool {
    const NO_SUCH_OPERATION: usize = 0x7fff;
    // SAFETY: the kernel reads the set before it rejects the operation, and changes nothing.
    address != 0
        && unsafe { call(number::SIGPROCMASK, [NO_SUCH_OPERATION, address, 0, SIGNAL_SET_SIZE]) } != Err(EFAULT)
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

pub fn map(size: usize) -> Option<usize> {
    const PRIVATE_ANONYMOUS: usize = 0x22;
    // SAFETY: the kernel picks an unused address.
    unsafe { call(number::MMAP, [0, size, PROT_READ | PROT_WRITE, PRIVATE_ANONYMOUS, usize::MAX, 0]) }.ok()
}

/// # Safety
/// The area came from `map`, and nothing points into it.
pub unsafe fn remap(address: usize, size: usize, new_size: usize) -> Option<usize> {
    const MAY_MOVE: usize = 1;
    // SAFETY: the caller's promise.
    unsafe { call(number::MREMAP, [address, size, new_size, MAY_MOVE]) }.ok()
}

/// # Safety
/// The area came from `map`, and nothing points into it.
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
