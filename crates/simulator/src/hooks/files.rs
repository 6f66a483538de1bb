//! The driver's device files, and its files under /sys.
//!
//! `open` and `fopen` are also exported. That has an effect only where the simulator is preloaded,
//! and serves tools such as rocminfo, which look for the driver before they start the runtime.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{transmute, zeroed};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex};

use libc::{DIR, FILE, dirent, mode_t};
use rustix::io::Errno;

use crate::driver::{Driver, topology};
use crate::{lock, session};

/// Sets `errno`, and returns what the C function returns on failure.
pub fn fail<T>(error: Errno, result: T) -> T {
    // SAFETY: this is the calling thread's own errno.
    unsafe { *libc::__errno_location() = error.raw_os_error() };
    result
}

/// The path, if it is one of the driver's. Any process may call this, even from a signal handler,
/// so no other path leads to a lock or an allocation.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn drivers_path<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let path = path.to_str().ok().filter(|path| topology::owns(path))?;
    session::settings().and(Some(path))
}

/// `open` is variadic, which on Linux passes an integer as a fixed parameter would.
pub unsafe extern "C" fn open_file(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
    // SAFETY: the arguments are open's own.
    match unsafe { drivers_path(path) } {
        Some(path) => Driver::open(path).map_or_else(|e| fail(e, -1), IntoRawFd::into_raw_fd),
        // SAFETY: as above.
        None => unsafe { libc::openat(libc::AT_FDCWD, path, flags, mode) },
    }
}

pub unsafe extern "C" fn open_stream(path: *const c_char, mode: *const c_char) -> *mut FILE {
    type Fopen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE;
    // SAFETY: libc has this function, with this signature.
    static NEXT: LazyLock<Fopen> = LazyLock::new(|| unsafe {
        transmute::<*mut c_void, Fopen>(libc::dlsym(libc::RTLD_NEXT, c"fopen".as_ptr()))
    });
    // SAFETY: the arguments are fopen's own, and the stream takes the descriptor over.
    unsafe {
        match drivers_path(path).map(Driver::open) {
            Some(Ok(file)) => libc::fdopen(file.into_raw_fd(), mode),
            Some(Err(error)) => fail(error, null_mut()),
            None => NEXT(path, mode),
        }
    }
}

macro_rules! export {
    ($($name:ident)*: $target:ident $parameters:tt -> $result:ty, $arguments:tt) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name $parameters -> $result {
            // SAFETY: it takes the same arguments.
            unsafe { $target $arguments }
        }
    )*};
}

export!(open open64: open_file(path: *const c_char, flags: c_int, mode: mode_t) -> c_int, (path, flags, mode));
export!(fopen fopen64: open_stream(path: *const c_char, mode: *const c_char) -> *mut FILE, (path, mode));

/// A folder of the topology that is being read. Its address stands for a `DIR`.
struct Listing {
    names: Vec<String>,
    current: Box<dirent>,
}

impl Listing {
    fn handle(&self) -> *mut DIR {
        (&raw const *self.current).cast_mut().cast()
    }
}

static LISTINGS: Mutex<Vec<Listing>> = Mutex::new(Vec::new());

pub unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: the argument is opendir's own.
    let Some((path, settings)) = unsafe { drivers_path(path) }.zip(session::settings()) else {
        // SAFETY: as above.
        return unsafe { libc::opendir(path) };
    };
    let listing = Listing {
        names: topology::names_in(&settings.gpu, path),
        // SAFETY: the structure is plain integers.
        current: Box::new(unsafe { zeroed() }),
    };
    if listing.names.is_empty() {
        return fail(Errno::NOENT, null_mut());
    }
    let handle = listing.handle();
    lock(&LISTINGS).push(listing);
    handle
}

pub unsafe extern "C" fn readdir(folder: *mut DIR) -> *mut dirent {
    let mut listings = lock(&LISTINGS);
    let Some(listing) = listings.iter_mut().find(|open| open.handle() == folder) else {
        // SAFETY: it is not ours, so it came from libc.
        return unsafe { libc::readdir(folder) };
    };
    let Some(name) = listing.names.pop() else {
        return null_mut();
    };
    for (to, byte) in (listing.current.d_name.iter_mut()).zip(name.bytes().chain([0])) {
        *to = byte as c_char;
    }
    &raw mut *listing.current
}

pub unsafe extern "C" fn closedir(folder: *mut DIR) -> c_int {
    let mut listings = lock(&LISTINGS);
    match listings.iter().position(|open| open.handle() == folder) {
        Some(index) => {
            listings.swap_remove(index);
            0
        }
        // SAFETY: it is not ours, so it came from libc.
        None => unsafe { libc::closedir(folder) },
    }
}
