//! The requests to /dev/kfd. Numbers and structures are those of Linux's `kfd_ioctl.h`.
//!
//! The structures have grown over the years, so each is declared only as far as it is used.

use std::ffi::{c_int, c_ulong, c_void};
use std::os::fd::IntoRawFd;
use std::slice;
use std::time::Duration;

use rustix::io::{Errno, Result};
use simulator_protocol::Event;

use super::files::fail;
use crate::driver::events::Awaited;
use crate::driver::memory::Placement;
use crate::driver::topology::GPU_ID;
use crate::driver::{Driver, nanoseconds};
use crate::gpu::queue::Ring;
use rocwheel_interpreter::{LDS_APERTURE, SCRATCH_APERTURE};

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES_NEW: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOC_MEMORY_OF_GPU: u8 = 0x16;
const FREE_MEMORY_OF_GPU: u8 = 0x17;
const MAP_MEMORY_TO_GPU: u8 = 0x18;
const UNMAP_MEMORY_FROM_GPU: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const ALLOC_QUEUE_GWS: u8 = 0x1e;
const SVM: u8 = 0x20;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMABUF: u8 = 0x24;
const RUNTIME_ENABLE: u8 = 0x25;
const DBG_TRAP: u8 = 0x26;

/// The first with virtual memory, which `hipMallocAsync` needs from ROCm 7.2 on.
const VERSION: [u32; 2] = [1, 15];

#[repr(C)]
struct CreateQueue {
    ring: u64,
    write_index: u64,
    read_index: u64,
    doorbell_offset: u64,
    ring_size: u32,
    gpu_id: u32,
    kind: u32,
    percentage: u32,
    priority: u32,
    id: u32,
}

#[repr(C)]
struct CreateEvent {
    page_offset: u64,
    trigger_data: u32,
    kind: u32,
    auto_reset: u32,
    node: u32,
    id: u32,
    slot: u32,
}

#[repr(C)]
struct WaitEvents {
    events: *mut Awaited,
    count: u32,
    for_all: u32,
    milliseconds: u32,
    timed_out: u32,
}

#[repr(C)]
struct GetApertures {
    nodes: *mut Apertures,
    count: u32,
}

/// The first and last address of each.
#[repr(C)]
struct Apertures {
    lds: [u64; 2],
    scratch: [u64; 2],
    memory: [u64; 2],
    gpu_id: u32,
}

#[repr(C)]
struct TileConfig {
    modes: *mut u32,
    macro_modes: *mut u32,
    count: u32,
    macro_count: u32,
}

#[repr(C)]
struct Allocate {
    address: u64,
    size: u64,
    handle: u64,
    /// Comes in as the host's address, for memory that the process already has.
    file_offset: u64,
    gpu_id: u32,
    flags: u32,
}

#[repr(C)]
struct Map {
    handle: u64,
    devices: u64,
    count: u32,
    succeeded: u32,
}

#[repr(C)]
struct Export {
    handle: u64,
    flags: u32,
    file: c_int,
}

/// `ioctl` is variadic, which on Linux passes a pointer as a fixed parameter would.
pub unsafe extern "C" fn ioctl(file: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let [number, b'K', ..] = request.to_le_bytes() else {
        // SAFETY: the arguments are ioctl's own.
        return unsafe { libc::ioctl(file, request as _, argument) };
    };
    // SAFETY: the runtime passes the structure that belongs to the number.
    let outcome = Driver::current().and_then(|driver| unsafe { answer(driver, number, argument) });
    outcome.map_or_else(|error| fail(error, -1), |()| 0)
}

/// # Safety
/// `argument` is the structure that `kfd_ioctl.h` gives for this request.
unsafe fn answer(driver: &'static Driver, number: u8, argument: *mut c_void) -> Result<()> {
    // SAFETY: each arm casts the argument to the start of its own request's structure.
    unsafe {
        match number {
            GET_VERSION => *argument.cast() = VERSION,
            GET_CLOCK_COUNTERS => {
                let now = nanoseconds();
                *argument.cast() = [crate::driver::gpu_ticks(now), now, now, 1_000_000_000];
            }
            GET_PROCESS_APERTURES_NEW => apertures(&mut *argument.cast()),
            GET_TILE_CONFIG => tile_modes(&mut *argument.cast()),
            SET_XNACK_MODE => xnack(driver, &mut *argument.cast())?,
            RUNTIME_ENABLE => driver.code_objects.listed_at(*argument.cast()),

            ALLOC_MEMORY_OF_GPU => allocate(driver, &mut *argument.cast())?,
            FREE_MEMORY_OF_GPU => driver.memory.free(*argument.cast())?,
            // Memory is reachable from its allocation on: the runtime skips the mapping of one
            // that lies inside a range that was once pinned.
            MAP_MEMORY_TO_GPU | UNMAP_MEMORY_FROM_GPU => {
                let map: &mut Map = &mut *argument.cast();
                map.succeeded = map.count;
            }
            AVAILABLE_MEMORY => *argument.cast() = driver.memory.free_vram(),
            EXPORT_DMABUF => {
                let export: &mut Export = &mut *argument.cast();
                export.file = driver.memory.export(export.handle)?.into_raw_fd();
            }

            CREATE_EVENT => create_event(driver, &mut *argument.cast())?,
            DESTROY_EVENT => driver.events.destroy(*argument.cast())?,
            SET_EVENT => driver.events.set(*argument.cast())?,
            RESET_EVENT => driver.events.reset(*argument.cast())?,
            WAIT_EVENTS => wait(driver, &mut *argument.cast())?,

            CREATE_QUEUE => create_queue(driver, &mut *argument.cast())?,
            DESTROY_QUEUE => driver.queues.destroy(*argument.cast())?,

            // These set up hardware that does not change a result.
            ACQUIRE_VM
            | SET_MEMORY_POLICY
            | SET_SCRATCH_BACKING_VA
            | SET_TRAP_HANDLER
            | UPDATE_QUEUE
            | SET_CU_MASK
            | ALLOC_QUEUE_GWS => {}
            // A real driver may be built without these, so the runtime copes.
            SVM | DBG_TRAP => return Err(Errno::PERM),
            _ => {
                let call = format!("KFD request {number:#04x}");
                driver.reporter.report(Event::Unmodelled { call });
                return Err(Errno::NOTTY);
            }
        }
    }
    Ok(())
}

fn apertures(request: &mut GetApertures) {
    let four_gib_at = |base| [base, base + u64::from(u32::MAX)];
    if request.count > 0 {
        // SAFETY: the caller has room for `count` nodes.
        unsafe {
            request.nodes.write(Apertures {
                lds: four_gib_at(LDS_APERTURE),
                scratch: four_gib_at(SCRATCH_APERTURE),
                memory: [0x10000, (1 << 47) - 1],
                gpu_id: GPU_ID,
            });
        }
    }
    request.count = 1;
}

/// On gfx8 the runtime's image library insists on a table of layouts. All of these are linear.
fn tile_modes(request: &mut TileConfig) {
    const LINEAR_ALIGNED: u32 = 1 << 2;
    request.count = request.count.min(32);
    request.macro_count = request.macro_count.min(16);
    for index in 0..request.count as usize {
        // SAFETY: the caller has room for `count` modes.
        unsafe { request.modes.add(index).write(LINEAR_ALIGNED) };
    }
}

/// A negative `mode` asks. The target's mode cannot be changed.
fn xnack(driver: &Driver, mode: &mut i32) -> Result<()> {
    let is_on = driver.settings.gpu.target.xnack == Some(true);
    if *mode >= 0 && (*mode != 0) != is_on {
        return Err(Errno::PERM);
    }
    *mode = is_on.into();
    Ok(())
}

fn allocate(driver: &'static Driver, request: &mut Allocate) -> Result<()> {
    const VRAM: u32 = 1;
    const USERPTR: u32 = 4;
    let placement = match request.flags {
        flags if flags & VRAM != 0 => Placement::Vram,
        flags if flags & USERPTR != 0 => Placement::Pinned(request.file_offset),
        _ => Placement::System,
    };
    let memory = &driver.memory;
    (request.handle, request.file_offset) =
        memory.allocate(request.address, request.size, placement)?;
    Ok(())
}

fn create_event(driver: &Driver, request: &mut CreateEvent) -> Result<()> {
    request.id = driver
        .events
        .create(request.kind, request.auto_reset != 0)?;
    (request.slot, request.trigger_data) = (request.id, request.id);
    // The runtime has made the page of mailboxes itself, and only tests this against zero.
    request.page_offset = 1;
    Ok(())
}

fn wait(driver: &Driver, request: &mut WaitEvents) -> Result<()> {
    driver.queues.wake();
    // SAFETY: the caller has `count` events there.
    let events = unsafe { slice::from_raw_parts_mut(request.events, request.count as usize) };
    let limit = Duration::from_millis(request.milliseconds.into());
    let is_ready = driver.events.wait(events, request.for_all != 0, limit)?;
    request.timed_out = (!is_ready).into();
    Ok(())
}

fn create_queue(driver: &'static Driver, request: &mut CreateQueue) -> Result<()> {
    const COMPUTE_AQL: u32 = 2;
    // Refused a DMA engine, the runtime copies with shaders.
    if request.kind != COMPUTE_AQL {
        return Err(Errno::INVAL);
    }
    let ring = Ring::at(driver, request.ring, request.ring_size, request.read_index);
    request.id = driver.queues.create(driver, ring.ok_or(Errno::FAULT)?)?;
    request.doorbell_offset = 8 * u64::from(request.id);
    finish_kernels_at_exit();
    Ok(())
}

/// A kernel that is still running at the exit must be judged, and must not outlive the runtime.
fn finish_kernels_at_exit() {
    extern "C" fn finish() {
        if let Ok(driver) = Driver::current() {
            driver.queues.wait_until_idle();
        }
    }
    // SAFETY: the handler is a function of this library, and libc runs it if that is unloaded.
    // Handlers run in reverse order, so this one comes before the runtime's destructors.
    unsafe { libc::atexit(finish) };
}
