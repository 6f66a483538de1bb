//! The C interface of docs/simulator.md, and a stand-in for the start of ROCm SMI.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rocwheel_binary::device::GpuTable;
use simulator_protocol::{DEFAULT_TIME_LIMIT, Event, Gpu, SEPARATE_ALLOCATIONS, Settings};

use crate::driver::topology::PCI_LOCATION;
use crate::{lock, session};

const HIP_ERROR_INVALID_VALUE: c_int = 1;
const HIP_ERROR_INVALID_DEVICE: c_int = 101;

static OWES_GLOBAL_HIP: AtomicBool = AtomicBool::new(false);

/// Creates the GPU. Returns 0, or a HIP error code with a `refused` event that says why.
#[unsafe(no_mangle)]
unsafe extern "C" fn rocwheel_simulator_start(target: *const c_char) -> c_int {
    let refuse = |status, cause: &str| {
        let (call, cause) = ("rocwheel_simulator_start".to_owned(), cause.to_owned());
        session::keep(Event::Refused { call, cause });
        status
    };
    if target.is_null() {
        return refuse(HIP_ERROR_INVALID_VALUE, "a pointer is null");
    }
    if session::settings().is_some() {
        let cause = "the simulator has been started already";
        return refuse(HIP_ERROR_INVALID_VALUE, cause);
    }
    // SAFETY: the target is documented to be a C string.
    let target = unsafe { CStr::from_ptr(target) }.to_string_lossy();
    let gpu = match Gpu::named(&target, &GpuTable::builtin()) {
        Ok(gpu) => gpu,
        Err(cause) => return refuse(HIP_ERROR_INVALID_DEVICE, &cause),
    };
    session::start(Settings {
        gpu,
        time_limit: DEFAULT_TIME_LIMIT,
        journal: None,
        keeps_events: true,
    });
    // Nobody would remove a private cache after a crash, so there is none unless it is asked for.
    let (cache, folder) = ("AMD_COMGR_CACHE", "AMD_COMGR_CACHE_DIR");
    if env::var_os(cache).is_none() && env::var_os(folder).is_none() {
        // SAFETY: this is documented to come before ROCm's libraries, and so before their threads.
        unsafe { env::set_var(cache, "0") };
    }
    // SAFETY: as above.
    unsafe {
        env::remove_var("HSA_OVERRIDE_GFX_VERSION");
        if env::var_os(SEPARATE_ALLOCATIONS).is_none() {
            env::set_var(SEPARATE_ALLOCATIONS, "1");
        }
    }
    OWES_GLOBAL_HIP.store(true, Ordering::Relaxed);
    super::attach();
    0
}

/// The interface has HIP's functions in the global scope, however the program loads HIP.
///
/// This acts only when it is HIP's own start-up code that calls. Any earlier, opening HIP would
/// run its constructors before those of a library that it needs.
pub fn make_hip_global() {
    if !OWES_GLOBAL_HIP.load(Ordering::Relaxed) {
        return;
    }
    let mut callers = [null_mut(); 4];
    // SAFETY: the array has that length, `Dl_info` is plain data, and its name is null or a C
    // string. With RTLD_NOLOAD, dlopen only changes the scope of a library that is loaded.
    unsafe {
        libc::backtrace(callers.as_mut_ptr(), callers.len() as c_int);
        for caller in callers {
            let mut library: libc::Dl_info = std::mem::zeroed();
            let is_hip = libc::dladdr(caller, &mut library) != 0
                && !library.dli_fname.is_null()
                && (CStr::from_ptr(library.dli_fname).to_string_lossy()).contains("/libamdhip64");
            if is_hip && OWES_GLOBAL_HIP.swap(false, Ordering::Relaxed) {
                let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL;
                libc::dlopen(library.dli_fname, flags);
            }
        }
    }
}

/// The events since the last call, as a JSON array that stays valid until the next.
#[unsafe(no_mangle)]
extern "C" fn rocwheel_simulator_take_events() -> *const c_char {
    static TAKEN: Mutex<Option<CString>> = Mutex::new(None);
    // A caller need not have synchronised to hear of what it has launched.
    if let Ok(driver) = crate::driver::Driver::current() {
        driver.queues.wait_until_idle();
    }
    let json = serde_json::to_vec(&session::take_events()).expect("events are plain data");
    let json = CString::new(json).expect("JSON escapes NUL");
    lock(&TAKEN).insert(json).as_ptr()
}

// ROCm SMI reads the card's own files in /sys. rocBLAS's test and benchmark programs stop if these
// four calls fail. Every other one fails, since the real library has not been initialised.

#[unsafe(no_mangle)]
extern "C" fn rsmi_init() -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_num_monitor_devices(count: &mut u32) -> c_int {
    *count = 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_pci_id_get(_device: u32, id: &mut u64) -> c_int {
    *id = PCI_LOCATION;
    0
}

#[unsafe(no_mangle)]
extern "C" fn rsmi_dev_metrics_xcd_counter_get(_device: u32, count: &mut u16) -> c_int {
    *count = 1;
    0
}
