//! Everything that C calls.
//!
//! The HSA runtime reaches the driver through a few functions of libc and libdrm. Once it is
//! loaded, its own import slots for those are pointed here. Other libraries keep the real ones.

mod drm;
mod files;
mod interface;
mod ioctl;
mod libraries;
mod waiting;

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;

use crate::{gpu, lock, session};
use libraries::Library;

/// The replacement for a function that the HSA runtime imports.
fn replacement(name: &str) -> Option<*const ()> {
    Some(match name {
        "dlsym" => dlsym as _,
        "ioctl" => ioctl::ioctl as _,
        "open" | "open64" => files::open_file as _,
        "fopen" | "fopen64" => files::open_stream as _,
        "opendir" => files::opendir as _,
        "readdir" | "readdir64" => files::readdir as _,
        "closedir" => files::closedir as _,
        _ => return drm::replacement(name),
    })
}

/// The runtime looks up those of libdrm's functions that old versions lack.
unsafe extern "C" fn dlsym(handle: *mut c_void, name: *const c_char) -> *const c_void {
    // SAFETY: the arguments are dlsym's own, and dlerror takes none.
    unsafe {
        match drm::replacement(&CStr::from_ptr(name).to_string_lossy()) {
            Some(function) => {
                libc::dlerror();
                function.cast()
            }
            None => libc::dlsym(handle, name),
        }
    }
}

/// Redirects each HSA and HIP runtime that is loaded, if the simulator has been asked for.
extern "C" fn attach() {
    for library in newly_loaded("libhsa-runtime64") {
        let exports = library.redirect(replacement).unwrap_or_else(|error| {
            // Going on would put the program on a real GPU.
            session::print_error(&format!("{}: {error}", library.path.display()));
            std::process::abort();
        });
        // The wheels' unversioned name is an empty library that only needs the real one.
        if let Some(&wait) = exports.get(waiting::FUNCTION) {
            gpu::sizes::use_runtime(exports.get(gpu::sizes::POINTER_INFO).copied());
            waiting::use_runtime(wait);
        }
    }
    for library in newly_loaded("libamdhip64") {
        // This one only saves time.
        let _ = library.redirect(waiting::replacement);
    }
}

fn newly_loaded(stem: &str) -> Vec<Library> {
    static SEEN: Mutex<Vec<Library>> = Mutex::new(Vec::new());
    let mut found = libraries::loaded(stem);
    if found.is_empty() || session::settings().is_none() {
        return Vec::new();
    }
    let mut seen = lock(&SEEN);
    found.retain(|library| !seen.contains(library));
    seen.extend(found.iter().cloned());
    found
}

/// The start-up code of every shared object calls this profiling hook if it exists, after
/// relocation and before any constructor. That is how a runtime that is loaded later is noticed.
#[unsafe(no_mangle)]
extern "C" fn __gmon_start__() {
    attach();
    interface::make_hip_global();
}

/// For a program that is built for profiling, and so has a `__gmon_start__` of its own.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = attach;
