//! The functions of libdrm that the HSA runtime uses: the GPU's name, and virtual memory.
//!
//! They return 0 or a negative errno. A device and a buffer are opaque to the caller.

use std::ffi::{CString, c_char, c_int};
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};
use std::sync::OnceLock;

use rustix::io::{Errno, Result};
use simulator_protocol::Event;

use crate::driver::{Driver, GPU_CLOCK_KHZ};

type Handle = u64;
const THE_DEVICE: Handle = 1;

pub fn replacement(name: &str) -> Option<*const ()> {
    Some(match name {
        "drmOpenRender" => open_render as _,
        "drmClose" => libc::close as _,
        "drmCommandWriteRead" => command as _,
        "amdgpu_device_initialize" => initialize as _,
        "amdgpu_device_deinitialize" | "amdgpu_bo_set_metadata" => succeed as _,
        "amdgpu_device_get_fd" => device_file as _,
        "amdgpu_get_marketing_name" => marketing_name as _,
        "amdgpu_query_gpu_info" => gpu_info as _,
        "amdgpu_bo_import" => import as _,
        "amdgpu_bo_export" => export as _,
        "amdgpu_bo_free" => free as _,
        "amdgpu_bo_va_op" => change_mapping as _,
        "amdgpu_bo_query_info" => buffer_info as _,
        // The real ones would take our handles for their own.
        _ if name.starts_with("amdgpu_") => unmodelled as _,
        _ => return None,
    })
}

fn status(body: impl FnOnce(&'static Driver) -> Result<()>) -> c_int {
    (Driver::current().and_then(body)).map_or_else(|error| -error.raw_os_error(), |()| 0)
}

extern "C" fn succeed() -> c_int {
    0
}

extern "C" fn unmodelled() -> c_int {
    status(|driver| {
        let call = "a function of libdrm_amdgpu".to_owned();
        driver.reporter.report(Event::Unmodelled { call });
        Err(Errno::NOSYS)
    })
}

extern "C" fn open_render(minor: c_int) -> c_int {
    Driver::open(&format!("/dev/dri/renderD{minor}")).map_or(-1, IntoRawFd::into_raw_fd)
}

extern "C" fn initialize(_: c_int, major: &mut u32, minor: &mut u32, device: &mut Handle) -> c_int {
    (*major, *minor, *device) = (3, 57, THE_DEVICE);
    0
}

extern "C" fn device_file() -> c_int {
    Driver::current().map_or(-1, |driver| driver.memory.file().as_raw_fd())
}

extern "C" fn marketing_name() -> *const c_char {
    static NAME: OnceLock<CString> = OnceLock::new();
    let name = || {
        let name = Driver::current().map(|driver| driver.settings.gpu.product_name());
        CString::new(name.unwrap_or_default()).unwrap_or_default()
    };
    NAME.get_or_init(name).as_ptr()
}

/// `amdgpu_gpu_info`, as 32-bit words.
extern "C" fn gpu_info(_: Handle, info: &mut [u32; 104]) -> c_int {
    const FAMILY_ID: usize = 3;
    const IDS_FLAGS: usize = 4;
    const COUNTER_KHZ: usize = 16;
    status(|driver| {
        let gpu = &driver.settings.gpu;
        info.fill(0);
        // Linux's AMDGPU_FAMILY_* numbers.
        info[FAMILY_ID] = match gpu.version[0] {
            ..=8 => 130,
            9 => 141,
            10 => 143,
            11 => 145,
            _ => 152,
        };
        info[IDS_FLAGS] = gpu.integrated.into();
        info[COUNTER_KHZ] = GPU_CLOCK_KHZ;
        Ok(())
    })
}

/// The result is the buffer's handle and its size.
extern "C" fn import(_: Handle, _kind: c_int, file: c_int, result: &mut [u64; 2]) -> c_int {
    status(|driver| {
        if file < 0 {
            return Err(Errno::BADF);
        }
        // SAFETY: the caller keeps the file open during the call.
        let handle = (driver.memory).import(unsafe { BorrowedFd::borrow_raw(file) })?;
        *result = [handle, driver.memory.buffer(handle)?.size];
        Ok(())
    })
}

/// Gives the handle that [`command`] takes.
extern "C" fn export(buffer: Handle, _kind: c_int, result: &mut u32) -> c_int {
    *result = buffer as u32;
    0
}

extern "C" fn free(buffer: Handle) -> c_int {
    status(|driver| driver.memory.free(buffer))
}

/// `amdgpu_bo_info`, which starts with the size. The rest, its metadata, stays as it is.
extern "C" fn buffer_info(buffer: Handle, size: &mut u64) -> c_int {
    status(|driver| driver.memory.buffer(buffer).map(|found| *size = found.size))
}

extern "C" fn change_mapping(
    buffer: Handle,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    const UNMAP: u32 = 2;
    status(|driver| match operation {
        UNMAP => driver.memory.unmap(address),
        _ => driver.memory.map(buffer, offset, size, address),
    })
}

/// Only `DRM_AMDGPU_GEM_MMAP`, which turns a buffer's handle into its offset in the device file.
extern "C" fn command(_: c_int, index: u64, argument: &mut u64) -> c_int {
    const GEM_MMAP: u64 = 1;
    if index != GEM_MMAP {
        return unmodelled();
    }
    status(|driver| {
        *argument = driver.memory.buffer(*argument & 0xffff_ffff)?.file_offset;
        Ok(())
    })
}
