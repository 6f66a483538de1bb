//! Global memory. The caller owns it, and every access is checked against its allocations.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::Stop;

/// The flat addresses of a work-group's LDS: 4 GiB from here.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The flat addresses of a work-item's stack.
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// One allocation. The GPU's address `start + n` is the host's `host + n`.
#[derive(Debug, Clone, Copy)]
pub struct Region {
    pub start: u64,
    /// A store must end within this many bytes.
    pub size: u64,
    /// A load must end within this many. Hardware maps whole pages, and tuned kernels count on
    /// that to load a little more than they use. The excess reads as NaN in every float format.
    pub mapped: u64,
    pub host: *mut u8,
}

/// What a kernel can reach.
///
/// # Safety
///
/// A region's `host` must be valid for reads and writes of `size` bytes until the run that asked
/// for it returns.
pub unsafe trait Device: Sync {
    /// The allocation whose mapped bytes include `address`. Each thread asks once in a run.
    fn region(&self, address: u64) -> Option<Region>;

    /// A kernel has rung the host, for `printf` or another hostcall. `data` is the register M0.
    fn interrupt(&self, _data: u32) {}
}

/// One thread's view of the device.
pub struct Memory<'a> {
    pub device: &'a dyn Device,
    last: Region,
    /// Sorted by their starts.
    known: Vec<Region>,
}

impl<'a> Memory<'a> {
    pub fn new(device: &'a dyn Device) -> Self {
        let last = Region {
            start: 0,
            size: 0,
            mapped: 0,
            host: std::ptr::null_mut(),
        };
        let known = Vec::new();
        Self {
            device,
            last,
            known,
        }
    }

    fn find(&mut self, address: u64) -> Option<Region> {
        let holds = |region: &Region| address.wrapping_sub(region.start) < region.mapped;
        let after = self.known.partition_point(|region| region.start <= address);
        self.last = match self.known[..after]
            .last()
            .filter(|region| address - region.start < region.size)
        {
            Some(&region) => region,
            None => {
                // Small allocations share pages, so one's excess may be another's bytes.
                let region = self.device.region(address).filter(holds)?;
                match self
                    .known
                    .binary_search_by_key(&region.start, |known| known.start)
                {
                    Ok(at) => self.known[at] = region,
                    Err(at) => self.known.insert(at, region),
                }
                region
            }
        };
        Some(self.last)
    }

    /// Where the host has these bytes, if all are in one allocation.
    #[inline(always)]
    fn locate(&mut self, address: u64, len: usize) -> Option<*mut u8> {
        let within = |region: Region| {
            let offset = address.wrapping_sub(region.start);
            let fits = offset < region.size && len as u64 <= region.size - offset;
            fits.then(|| region.host.wrapping_add(offset as usize))
        };
        within(self.last).or_else(|| within(self.find(address)?))
    }

    #[inline(always)]
    pub fn load(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        let Some(host) = self.locate(address, bytes.len()) else {
            return self.load_past_the_end(address, bytes);
        };
        // SAFETY: `locate` found the bytes inside a region. A kernel that races with another
        // thread gets unspecified data, as on a GPU, and no data is trusted.
        unsafe { host.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    #[cold]
    fn load_past_the_end(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        for (offset, byte) in (0..).zip(bytes) {
            let at = address.wrapping_add(offset);
            *byte = match self.locate(at, 1) {
                // SAFETY: as in `load`.
                Some(host) => unsafe { host.read() },
                None if at.wrapping_sub(self.last.start) < self.last.mapped => 0xff,
                None => return Err(outside("reads", at)),
            };
        }
        Ok(())
    }

    pub fn read<const N: usize>(&mut self, address: u64) -> Result<[u8; N], Stop> {
        let mut bytes = [0; N];
        self.load(address, &mut bytes).map(|()| bytes)
    }

    #[inline(always)]
    pub fn store(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        let host = (self.locate(address, bytes.len())).ok_or_else(|| outside("writes", address))?;
        // SAFETY: as in `load`.
        unsafe { host.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Changes four or eight bytes atomically, and returns what they were.
    pub fn update(
        &mut self,
        address: u64,
        len: usize,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64, Stop> {
        let host = (self.locate(address, len)).ok_or_else(|| outside("writes", address))?;
        if !host.addr().is_multiple_of(len) {
            return Err(Stop::Fault(format!(
                "its atomic at {address:#x} is not aligned"
            )));
        }
        Ok(if len == 8 {
            // SAFETY: the word is inside a region, and aligned.
            unsafe { AtomicU64::from_ptr(host.cast()) }.update(SeqCst, SeqCst, change)
        } else {
            // SAFETY: likewise.
            let word = unsafe { AtomicU32::from_ptr(host.cast()) };
            word.update(SeqCst, SeqCst, |old| change(old.into()) as u32)
                .into()
        })
    }
}

#[cold]
fn outside(verb: &str, address: u64) -> Stop {
    Stop::Fault(format!("it {verb} {address:#x}, outside any allocation"))
}
