//! The allocations as a kernel sees them.
//!
//! The driver knows only whole buffers, and the runtime cuts many small allocations from one. So
//! the runtime is asked where each ends.

use std::collections::BTreeMap;
use std::mem::transmute;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::driver::Driver;
use crate::driver::memory::{PAGE, Span};
use crate::lock;
use rocwheel_interpreter::{Device, Region};

pub const POINTER_INFO: &str = "hsa_amd_pointer_info";

static POINTER_INFO_ADDRESS: AtomicUsize = AtomicUsize::new(0);

pub fn use_runtime(pointer_info: Option<usize>) {
    POINTER_INFO_ADDRESS.store(pointer_info.unwrap_or(0), Ordering::Release);
}

/// The start of `hsa_amd_pointer_info_t`.
#[repr(C)]
#[derive(Default)]
struct PointerInfo {
    struct_size: u32,
    kind: u32,
    address: u64,
    host_address: u64,
    size: u64,
}

enum Answer {
    Allocation { address: u64, size: u64 },
    NotAllocated,
    Unavailable,
}

fn ask_runtime(address: u64) -> Answer {
    type Function = unsafe extern "C" fn(u64, *mut PointerInfo, usize, usize, usize) -> u32;
    let mut info = PointerInfo {
        struct_size: size_of::<PointerInfo>() as u32,
        ..PointerInfo::default()
    };
    // SAFETY: the address is null or that function's. It writes no more than `struct_size`, and
    // its last three pointers are optional.
    let status = unsafe {
        let function = POINTER_INFO_ADDRESS.load(Ordering::Acquire);
        transmute::<usize, Option<Function>>(function).map(|ask| ask(address, &mut info, 0, 0, 0))
    };
    let PointerInfo { address, size, .. } = info;
    match (status, info.kind) {
        (Some(0), 0) => Answer::NotAllocated,
        (Some(0), _) => Answer::Allocation { address, size },
        _ => Answer::Unavailable,
    }
}

/// For one dispatch.
pub struct Allocations<'a> {
    driver: &'a Driver,
    /// Kept alive in case the program frees them while the kernel runs.
    in_use: Mutex<BTreeMap<u64, Span>>,
    last_miss: AtomicU64,
}

impl<'a> Allocations<'a> {
    pub fn new(driver: &'a Driver) -> Self {
        Self {
            driver,
            in_use: Mutex::default(),
            last_miss: AtomicU64::new(0),
        }
    }

    /// The last address that was in no allocation.
    pub fn last_miss(&self) -> u64 {
        self.last_miss.load(Ordering::Relaxed)
    }

    /// From the start of the allocation's first page to its last byte.
    fn find(&self, address: u64) -> Option<Span> {
        let mapping = self.driver.memory.mapping_at(address)?;
        // An allocation holds the start of each of its pages, though not the end of the last.
        let page = address / PAGE * PAGE;
        match ask_runtime(page) {
            Answer::Allocation { address, size } => {
                let start = address / PAGE * PAGE;
                let offset = start.checked_sub(mapping.address);
                let exact = offset.and_then(|at| mapping.part(at, address - start + size));
                // It may answer for another range that was once pinned at this address.
                let holds_page = |span: &Span| (start..start + span.len).contains(&page);
                exact.filter(holds_page).or(Some(mapping))
            }
            Answer::NotAllocated if mapping.is_shared_out() => None,
            Answer::NotAllocated | Answer::Unavailable => Some(mapping),
        }
    }
}

// SAFETY: `in_use` keeps each region's buffer until the dispatch has ended.
unsafe impl Device for Allocations<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        let Some(span) = self.find(address) else {
            self.last_miss.store(address, Ordering::Relaxed);
            return None;
        };
        let region = Region {
            start: span.address,
            size: span.len,
            mapped: span.len.next_multiple_of(PAGE),
            host: span.host(),
        };
        lock(&self.in_use).insert(span.host() as u64, span);
        Some(region)
    }

    fn interrupt(&self, data: u32) {
        self.driver.events.interrupt(data as u8);
    }
}
