//! The GPU's memory and its address space.
//!
//! The device files are one sparse file in memory, and each buffer is a range of it. The runtime
//! maps the buffers that the host may see by their offsets, as it would with the real driver.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::{process, ptr};

use rustix::fs::{FallocateFlags, fallocate, ftruncate};
use rustix::io::{Errno, Result, pread};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use simulator_protocol::VRAM_SIZE;

use super::file_holding;
use crate::lock;

/// The GPU's, whatever the host's is.
pub const PAGE: u64 = 4096;
/// Of the buffers in the file. The first such block holds the doorbells, which nothing reads.
const ALIGNMENT: u64 = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Placement {
    Vram,
    System,
    /// The process's own pages, at this address.
    Pinned(u64),
}

struct Store {
    file: OwnedFd,
    vram_used: AtomicU64,
}

pub struct Buffer {
    pub size: u64,
    pub file_offset: u64,
    placement: Placement,
    /// Where it was allocated. Virtual memory has 0, and is mapped later.
    address: u64,
    /// Where the simulator sees it. One view of the whole file would break `ulimit -v`.
    host: usize,
    store: Arc<Store>,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match self.placement {
            Placement::Pinned(_) => return,
            Placement::Vram => self.store.vram_used.fetch_sub(self.size, Ordering::Relaxed),
            Placement::System => 0,
        };
        // SAFETY: the view is this buffer's, and every span of it holds the buffer.
        let _ = unsafe { munmap(self.host as *mut _, self.size as usize) };
        let release = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = fallocate(&self.store.file, release, self.file_offset, self.size);
    }
}

/// A range of GPU addresses that lies in one buffer, and keeps that buffer alive.
///
/// The program and its kernels may write to it at any time, so it is never borrowed as a slice.
#[derive(Clone)]
pub struct Span {
    pub address: u64,
    pub len: u64,
    offset: u64,
    buffer: Arc<Buffer>,
}

impl Span {
    pub fn placement(&self) -> Placement {
        self.buffer.placement
    }

    /// Whether the runtime keeps account of this buffer's parts. It does for VRAM, unless that is
    /// virtual memory, which the program maps for itself.
    pub fn is_shared_out(&self) -> bool {
        self.buffer.placement == Placement::Vram && self.buffer.address != 0
    }

    pub fn host(&self) -> *mut u8 {
        (self.buffer.host + self.offset as usize) as *mut u8
    }

    pub fn part(&self, offset: u64, len: u64) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self {
            address: self.address + offset,
            len,
            offset: self.offset + offset,
            buffer: self.buffer.clone(),
        })
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len as usize];
        // SAFETY: both hold `len` bytes.
        unsafe { ptr::copy(self.host(), bytes.as_mut_ptr(), bytes.len()) };
        bytes
    }

    /// Copies as much as both hold.
    pub fn copy_from(&self, source: &Self) {
        // SAFETY: both hold this many bytes.
        unsafe {
            ptr::copy(
                source.host(),
                self.host(),
                self.len.min(source.len) as usize,
            )
        };
    }

    /// Repeats `pattern` up to the end.
    pub fn fill(&self, pattern: &[u8]) {
        let block = pattern.repeat((PAGE as usize).div_ceil(pattern.len().max(1)));
        for offset in (0..self.len as usize).step_by(block.len().max(1)) {
            let len = block.len().min(self.len as usize - offset);
            // SAFETY: `len` ends within both.
            unsafe { ptr::copy(block.as_ptr(), self.host().add(offset), len) };
        }
    }

    /// Panics unless the value is aligned and inside the span.
    pub fn atomic<T: Atomic>(&self, offset: u64) -> &T {
        assert!(offset + size_of::<T>() as u64 <= self.len);
        let place = self.host().wrapping_add(offset as usize).cast::<T>();
        assert!(place.is_aligned());
        // SAFETY: it is aligned and in the buffer, and an atomic may be shared with any writer.
        unsafe { &*place }
    }
}

/// The atomic integers, for which any bytes are valid.
pub trait Atomic {}
impl Atomic for AtomicU16 {}
impl Atomic for AtomicU64 {}

#[derive(Default)]
struct State {
    /// Each with the address that is unmapped when it is freed, or 0.
    handles: HashMap<u64, (Arc<Buffer>, u64)>,
    last_handle: u64,
    mappings: BTreeMap<u64, Span>,
    /// Offsets are never used twice.
    file_size: u64,
}

impl State {
    fn add(&mut self, buffer: Arc<Buffer>, address: u64) -> u64 {
        self.last_handle += 1;
        self.handles.insert(self.last_handle, (buffer, address));
        self.last_handle
    }
}

pub struct Memory {
    store: Arc<Store>,
    state: Mutex<State>,
}

impl Memory {
    pub fn new() -> Result<Self> {
        let file = file_holding(&[])?;
        ftruncate(&file, ALIGNMENT)?;
        let state = State {
            file_size: ALIGNMENT,
            ..State::default()
        };
        let vram_used = AtomicU64::new(0);
        Ok(Self {
            store: Arc::new(Store { file, vram_used }),
            state: Mutex::new(state),
        })
    }

    pub fn file(&self) -> BorrowedFd<'_> {
        self.store.file.as_fd()
    }

    pub fn free_vram(&self) -> u64 {
        VRAM_SIZE - self.store.vram_used.load(Ordering::Relaxed)
    }

    /// Returns the new buffer's handle, and its offset in the file.
    pub fn allocate(&self, address: u64, size: u64, placement: Placement) -> Result<(u64, u64)> {
        let size = size.checked_next_multiple_of(PAGE).ok_or(Errno::NOMEM)?;
        let mut state = lock(&self.state);
        let file_offset = state.file_size;
        let host = match placement {
            Placement::Pinned(host) => host as usize,
            Placement::Vram if size > self.free_vram() => return Err(Errno::NOMEM),
            Placement::Vram | Placement::System => {
                let access = ProtFlags::READ | ProtFlags::WRITE;
                let (anywhere, len) = (ptr::null_mut(), size as usize);
                let end = file_offset.saturating_add(size.next_multiple_of(ALIGNMENT));
                ftruncate(self.file(), end)?;
                state.file_size = end;
                // SAFETY: the kernel chooses the place, so nothing is replaced.
                unsafe {
                    mmap(
                        anywhere,
                        len,
                        access,
                        MapFlags::SHARED,
                        self.file(),
                        file_offset,
                    )? as usize
                }
            }
        };
        if placement == Placement::Vram {
            self.store.vram_used.fetch_add(size, Ordering::Relaxed);
        }
        let buffer = Arc::new(Buffer {
            size,
            file_offset,
            placement,
            address,
            host,
            store: self.store.clone(),
        });
        if address != 0 {
            state.mappings.insert(address, whole(&buffer, address));
        }
        Ok((state.add(buffer, address), file_offset))
    }

    pub fn free(&self, handle: u64) -> Result<()> {
        let mut state = lock(&self.state);
        let (_, address) = state.handles.remove(&handle).ok_or(Errno::INVAL)?;
        state.mappings.remove(&address);
        Ok(())
    }

    pub fn buffer(&self, handle: u64) -> Result<Arc<Buffer>> {
        let state = lock(&self.state);
        Ok(state.handles.get(&handle).ok_or(Errno::INVAL)?.0.clone())
    }

    /// A file that stands for a buffer, as a DMA-BUF does. It holds the process and the handle.
    pub fn export(&self, handle: u64) -> Result<OwnedFd> {
        self.buffer(handle)?;
        file_holding(
            [process::id().into(), handle]
                .map(u64::to_le_bytes)
                .as_flattened(),
        )
    }

    /// A new handle for an exported buffer. Each process has a GPU of its own, so none is shared.
    pub fn import(&self, file: BorrowedFd) -> Result<u64> {
        let mut words = [[0; 8]; 2];
        pread(file, words.as_flattened_mut(), 0)?;
        let [exporter, handle] = words.map(u64::from_le_bytes);
        if exporter != u64::from(process::id()) {
            return Err(Errno::NOTSUP);
        }
        let buffer = self.buffer(handle)?;
        Ok(lock(&self.state).add(buffer, 0))
    }

    pub fn map(&self, handle: u64, offset: u64, len: u64, address: u64) -> Result<()> {
        let part = whole(&self.buffer(handle)?, 0).part(offset, len);
        let span = Span {
            address,
            ..part.ok_or(Errno::INVAL)?
        };
        lock(&self.state).mappings.insert(address, span);
        Ok(())
    }

    pub fn unmap(&self, address: u64) -> Result<()> {
        lock(&self.state).mappings.remove(&address);
        Ok(())
    }

    /// All of the mapping that holds `address`.
    pub fn mapping_at(&self, address: u64) -> Option<Span> {
        let state = lock(&self.state);
        let (start, span) = state.mappings.range(..=address).next_back()?;
        (address - start < span.len).then(|| span.clone())
    }

    /// `None` unless the range lies in one mapping.
    pub fn span(&self, address: u64, len: u64) -> Option<Span> {
        let mapping = self.mapping_at(address)?;
        mapping.part(address - mapping.address, len)
    }

    pub fn read(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        Some(self.span(address, len)?.to_vec())
    }
}

fn whole(buffer: &Arc<Buffer>, address: u64) -> Span {
    Span {
        address,
        len: buffer.size,
        offset: 0,
        buffer: buffer.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_lives_as_long_as_a_handle_a_mapping_or_a_span() {
        let memory = Memory::new().unwrap();
        let (handle, _) = memory.allocate(0, 2 * PAGE, Placement::Vram).unwrap();
        let imported = memory.import(memory.export(handle).unwrap().as_fd());
        memory.map(imported.unwrap(), PAGE, PAGE, 1 << 20).unwrap();
        let span = memory.span((1 << 20) + 1, 5).unwrap();
        span.fill(b"ab");
        assert_eq!(memory.read(1 << 20, 7).unwrap(), b"\0ababa\0");
        assert!(memory.span(1 << 20, PAGE + 1).is_none());

        memory.free(handle).unwrap();
        memory.free(imported.unwrap()).unwrap();
        memory.unmap(1 << 20).unwrap();
        assert!(memory.mapping_at(1 << 20).is_none());
        assert_eq!(span.to_vec(), b"ababa");
        assert_eq!(memory.free_vram(), VRAM_SIZE - 2 * PAGE);
        drop(span);
        assert_eq!(memory.free_vram(), VRAM_SIZE);
    }

    #[test]
    fn vram_runs_out() {
        let memory = Memory::new().unwrap();
        for size in [VRAM_SIZE + 1, u64::MAX] {
            assert_eq!(
                memory.allocate(PAGE, size, Placement::Vram),
                Err(Errno::NOMEM)
            );
        }
    }
}
