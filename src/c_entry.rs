//! The extension module's commands as one C function, for a Python that cannot import the module.
//! `rocm_sdk/_c_entry.py` calls it through ctypes. Nothing here may use Python's C API.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::path::PathBuf;

use rocwheel_runtime::smoke::{self, RocmSdk, SdkRequest};
use serde::Deserialize;
use serde_json::json;

const BAD_USAGE: c_int = 2;

/// Each has the file of this module, and then what the Python function of its name takes.
#[derive(Deserialize)]
enum Call {
    Main(OsString, OsString, Vec<OsString>),
    #[cfg(target_os = "linux")]
    Simulate(OsString, OsString, String, Option<u64>, Vec<OsString>),
    Work,
}

/// Calls the installed `rocm_sdk`. The question and the answer are JSON.
#[repr(transparent)]
struct Callback(unsafe extern "C" fn(*const c_char) -> *const c_char);

impl RocmSdk for Callback {
    fn call(&self, request: &SdkRequest, load: bool) -> Result<Vec<PathBuf>, String> {
        let question = json!([request.python_path, request.short_names, load]).to_string();
        let question = CString::new(question).expect("JSON escapes a NUL");
        // SAFETY: the callback takes a C string, and returns null or one that it never frees.
        let answer = unsafe {
            (self.0)(question.as_ptr())
                .as_ref()
                .map(|s| CStr::from_ptr(s))
        };
        serde_json::from_slice(answer.unwrap_or_default().to_bytes()).map_err(|e| e.to_string())?
    }
}

/// Returns an exit code. `errno` is set if the program to simulate could not be started.
///
/// # Safety
///
/// `call` is a C string: a [`Call`] as JSON.
#[unsafe(no_mangle)]
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
unsafe extern "C" fn rocwheel_call(call: *const c_char, sdk: Callback, errno: &mut c_int) -> c_int {
    // SAFETY: the caller promises it.
    let call = unsafe { CStr::from_ptr(call) };
    match serde_json::from_slice(call.to_bytes()) {
        Ok(Call::Main(module, interpreter, argv)) => {
            crate::cli::main(argv, module.as_ref(), interpreter.as_ref())
        }
        #[cfg(target_os = "linux")]
        Ok(Call::Simulate(module, manifest, target, time_limit, command)) => {
            let (module, manifest) = (module.as_ref(), manifest.as_ref());
            let ran = crate::python::run_simulated(module, manifest, &target, time_limit, &command);
            ran.unwrap_or_else(|error| {
                *errno = error.raw_os_error().unwrap_or_default();
                BAD_USAGE
            })
        }
        Ok(Call::Work) => {
            smoke::work(&sdk);
            0
        }
        Err(_) => BAD_USAGE,
    }
}
