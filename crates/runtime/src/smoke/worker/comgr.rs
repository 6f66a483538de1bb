//! comgr: whether its cache tells two compressed bundles apart. This needs no GPU.

use std::ffi::{CStr, c_void};
use std::mem::transmute;

use rocwheel_binary::device::bundle::{Container, Entry};
use rocwheel_binary::device::repack;

use super::reply::{Result, announce};
use crate::loader;
use crate::smoke::fault::Fault;

// From amd_comgr.h. The actions were numbered anew in version 3, which also brought the cache.
const DATA_KIND_EXECUTABLE: usize = 0x8;
const DATA_KIND_OBJ_BUNDLE: usize = 0x14;
const ACTION_UNBUNDLE: usize = 0xf;
const FIRST_VERSION_WITH_CACHE: usize = 3;

/// Any target will do, since comgr does not look into the code.
const ENTRY: &CStr = c"hipv4-amdgcn-amd-amdhsa--gfx900";

/// Whether each of two bundles gave its own code. `None` for a comgr that has no cache.
pub fn unbundles_rightly() -> Result<Option<bool>> {
    let [mut major, mut minor] = [0; 2];
    // SAFETY: it writes two sizes. It returns nothing, so its status means nothing.
    let _ = unsafe { call("get_version", [out(&mut major), out(&mut minor), 0, 0]) };
    if major < FIRST_VERSION_WITH_CACHE {
        return Ok(None);
    }
    let [first, second] = [b"the first code", b"some more code"];
    // If the first is wrong too, then the cache is not to blame.
    let is_right = |code: &[u8]| Ok(unbundle(&bundle_of(code))? == code);
    is_right(first)?.then(|| is_right(second)).transpose()
}

fn bundle_of(code: &[u8]) -> Vec<u8> {
    let mut plain = repack::lay_out(&mut [Entry {
        id: ENTRY.to_string_lossy().into_owned(),
        offset: 0,
        size: code.len() as u64,
    }]);
    plain.extend(code);
    let container = Container {
        version: 2,
        method: Container::ZSTD,
    };
    repack::compress(&plain, container).expect("a small bundle can be compressed")
}

/// As HIP does. Nothing is freed, because the process ends.
fn unbundle(bundle: &[u8]) -> Result<Vec<u8>> {
    let [mut data, mut inputs, mut outputs, mut action, mut size] = [0; 5];
    let (name, entries) = (c"bundle", [ENTRY.as_ptr()]);
    // SAFETY: these are the header's parameters, and the buffer has the size that comgr asked for.
    unsafe {
        call("create_data", [DATA_KIND_OBJ_BUNDLE, out(&mut data), 0, 0])?;
        call(
            "set_data",
            [data, bundle.len(), bundle.as_ptr() as usize, 0],
        )?;
        call("set_data_name", [data, name.as_ptr() as usize, 0, 0])?;
        call("create_data_set", [out(&mut inputs), 0, 0, 0])?;
        call("create_data_set", [out(&mut outputs), 0, 0, 0])?;
        call("data_set_add", [inputs, data, 0, 0])?;
        call("create_action_info", [out(&mut action), 0, 0, 0])?;
        let entries = entries.as_ptr() as usize;
        call("action_info_set_bundle_entry_ids", [action, entries, 1, 0])?;
        call("do_action", [ACTION_UNBUNDLE, action, inputs, outputs])?;
        let first_output = [outputs, DATA_KIND_EXECUTABLE, 0, out(&mut data)];
        call("action_data_get_data", first_output)?;
        call("get_data", [data, out(&mut size), 0, 0])?;
        let mut code = vec![0_u8; size];
        call(
            "get_data",
            [data, out(&mut size), code.as_mut_ptr() as usize, 0],
        )?;
        Ok(code)
    }
}

fn out(place: &mut usize) -> usize {
    std::ptr::from_mut(place) as usize
}

/// Calls `amd_comgr_NAME`. All of comgr's handles, enumerations and sizes are passed in integer
/// registers, and a function ignores those that it has no parameter for.
///
/// # Safety
/// The arguments must be what the function's documentation asks for.
unsafe fn call(name: &str, [a, b, c, d]: [usize; 4]) -> Result {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> i32;
    let name = format!("amd_comgr_{name}");
    announce(&name);
    let address = loader::global_symbol(&name).ok_or(Fault::NoSuchFunction)?;
    // SAFETY: the caller's promise.
    match unsafe { transmute::<*mut c_void, Function>(address.as_ptr())(a, b, c, d) } {
        0 => Ok(()),
        status => Err(Fault::Status(status)),
    }
}
