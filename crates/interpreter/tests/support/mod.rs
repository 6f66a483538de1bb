//! Builds kernels with LLVM, and runs them on memory of the test's own.

#![allow(unsafe_code, dead_code)]

pub mod agreement;
pub mod llvm;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use goblin::elf::{Elf, program_header::PT_LOAD};
use rocwheel_interpreter::{Device, Dispatch, Generation, Interpreter, Region, Stop};

/// A GPU of each generation, and its wave size.
pub const GPUS: [(&str, &str, usize); 10] = [
    ("gfx900", "gfx9", 64),
    ("gfx906", "gfx906", 64),
    ("gfx908", "gfx908", 64),
    ("gfx90a", "gfx90a", 64),
    ("gfx942", "gfx942", 64),
    ("gfx1010", "gfx10.1", 32),
    ("gfx1030", "gfx10.3", 32),
    ("gfx1100", "gfx11", 32),
    ("gfx1151", "gfx11.5", 32),
    ("gfx1201", "gfx12", 32),
];

pub fn generation(gpu: &str) -> Generation {
    let (_, name, _) = GPUS.iter().find(|row| row.0 == gpu).unwrap();
    name.parse().unwrap()
}

const PAGE: u64 = 4096;
/// Allocations are this far apart.
const SPACING: u64 = 1 << 32;

pub struct Gpu {
    pub generation: Generation,
    pub has_ecc: bool,
    pub interpreter: Interpreter,
    pub time_limit: Duration,
    pub cancel: AtomicBool,
    pub interrupts: AtomicU32,
    /// The size and the words of each.
    allocations: Vec<(u64, Box<[AtomicU32]>)>,
}

// SAFETY: an allocation is never moved or freed while `run` borrows the GPU.
unsafe impl Device for Gpu {
    fn region(&self, address: u64) -> Option<Region> {
        let (size, words) = self
            .allocations
            .get((address / SPACING).checked_sub(1)? as usize)?;
        let (start, mapped) = (address / SPACING * SPACING, size.next_multiple_of(PAGE));
        let host = words.as_ptr().cast_mut().cast();
        (address - start < mapped).then_some(Region {
            start,
            size: *size,
            mapped,
            host,
        })
    }

    fn interrupt(&self, _: u32) {
        self.interrupts.fetch_add(1, Relaxed);
    }
}

impl Gpu {
    pub fn new(name: &str) -> Self {
        Self {
            generation: generation(name),
            has_ecc: ["gfx906", "gfx908", "gfx90a", "gfx942"].contains(&name),
            interpreter: Interpreter::new(),
            time_limit: Duration::from_secs(120),
            cancel: AtomicBool::new(false),
            interrupts: AtomicU32::new(0),
            allocations: Vec::new(),
        }
    }

    pub fn allocate(&mut self, bytes: &[u8]) -> u64 {
        let words = (0..bytes.len().div_ceil(4)).map(|_| AtomicU32::new(0));
        self.allocations.push((bytes.len() as u64, words.collect()));
        let address = self.allocations.len() as u64 * SPACING;
        self.write(address, bytes);
        address
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        let words = &self.allocations[(address / SPACING - 1) as usize].1;
        for (word, bytes) in words[(address % SPACING / 4) as usize..]
            .iter()
            .zip(bytes.chunks(4))
        {
            word.store(
                bytes
                    .iter()
                    .rfold(0, |word, &byte| word << 8 | u32::from(byte)),
                Relaxed,
            );
        }
    }

    pub fn words(&self, address: u64) -> Vec<u32> {
        let words = &self.allocations[(address / SPACING - 1) as usize].1;
        words.iter().map(|word| word.load(Relaxed)).collect()
    }

    /// Loads a code object, and gives the name and the descriptor's address of each kernel.
    pub fn load(&mut self, object: &[u8]) -> Vec<(String, u64)> {
        let (elf, mut image) = (Elf::parse(object).unwrap(), Vec::new());
        for segment in elf
            .program_headers
            .iter()
            .filter(|header| header.p_type == PT_LOAD)
        {
            image.resize(segment.p_vaddr as usize, 0);
            image.extend(&object[segment.file_range()]);
            image.resize(segment.vm_range().end, 0);
        }
        let base = self.allocate(&image);
        let kernels = elf.dynsyms.iter().filter_map(|symbol| {
            let name = elf.dynstrtab.get_at(symbol.st_name)?.strip_suffix(".kd")?;
            Some((name.to_owned(), base + symbol.st_value))
        });
        kernels.collect()
    }

    pub fn run(
        &mut self,
        kernel: u64,
        grid: [u32; 3],
        group: [u32; 3],
        arguments: &[u64],
    ) -> Result<(), Stop> {
        let arguments: Vec<u8> = arguments
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect();
        let arguments = self.allocate(&arguments);
        let sizes = [
            3 << 16,
            group[0] | group[1] << 16,
            group[2],
            grid[0],
            grid[1],
            grid[2],
            0,
            0,
        ];
        let mut packet = sizes.map(u32::to_le_bytes).concat();
        packet.extend([kernel, arguments, 0, 0].map(u64::to_le_bytes).concat());
        let dispatch = Dispatch {
            packet: self.allocate(&packet),
            generation: self.generation,
            has_ecc: self.has_ecc,
            queue: 0,
            id: 0,
            time_limit: self.time_limit,
            cancel: &self.cancel,
        };
        self.interpreter.run(&dispatch, self)
    }
}
