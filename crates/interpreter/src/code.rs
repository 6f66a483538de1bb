//! Decoded code. A block is decoded when a wave first reaches it, and kept for later launches.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use crate::Stop;
use crate::decode::decode;
use crate::instruction::{Instruction, Op};
use crate::meaning::Setting;
use crate::memory::Memory;

/// Longer runs are cut, so that the time limit is looked at.
const MAX_BLOCK_BYTES: usize = 16 << 10;
/// When more code than this has been decoded, it is all forgotten.
const MAX_CACHED_BYTES: usize = 4 << 20;

/// Instructions of which only the last can branch.
pub struct Block {
    pub code: Vec<u8>,
    pub ops: Vec<Op>,
    /// The offset in the block, and the mnemonic, of the instruction that each op comes from.
    pub origins: Vec<(u32, &'static str)>,
}

/// The blocks of all launches.
#[derive(Default)]
pub struct Cache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    blocks: HashMap<(u64, Setting), Arc<Block>>,
    bytes: usize,
}

/// The blocks that one thread has run in one launch.
pub struct Code<'a> {
    cache: &'a Cache,
    setting: Setting,
    entry: u64,
    checked: HashMap<u64, Arc<Block>, BuildHasherDefault<AddressHasher>>,
}

impl<'a> Code<'a> {
    pub fn new(cache: &'a Cache, setting: Setting, entry: u64) -> Self {
        let checked = HashMap::default();
        Self {
            cache,
            setting,
            entry,
            checked,
        }
    }

    /// An address as its distance from the kernel's entry.
    pub fn place(&self, address: u64) -> String {
        let sign = if address < self.entry { '-' } else { '+' };
        format!("{sign}{:#x}", address.abs_diff(self.entry))
    }

    pub fn block(&mut self, address: u64, memory: &mut Memory) -> Result<&Block, Stop> {
        if !self.checked.contains_key(&address) {
            let block = self.shared(address, memory)?;
            self.checked.insert(address, block);
        }
        Ok(&self.checked[&address])
    }

    fn shared(&self, address: u64, memory: &mut Memory) -> Result<Arc<Block>, Stop> {
        let cached = || self.cache.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cached().blocks.get(&(address, self.setting)).cloned();
        // Other code may have been loaded at the same address since.
        let is_current = |block: &Arc<Block>| {
            let mut code = vec![0; block.code.len()];
            memory.load(address, &mut code).is_ok() && code == block.code
        };
        if let Some(block) = known.filter(is_current) {
            return Ok(block);
        }
        let block = Arc::new(self.decode(address, memory)?);
        let mut cached = cached();
        if cached.bytes > MAX_CACHED_BYTES {
            *cached = Cached::default();
        }
        cached.bytes += block.code.len();
        cached.blocks.insert((address, self.setting), block.clone());
        Ok(block)
    }

    fn decode(&self, start: u64, memory: &mut Memory) -> Result<Block, Stop> {
        let (mut code, mut ops, mut origins) = (Vec::new(), Vec::new(), Vec::new());
        while code.len() < MAX_BLOCK_BYTES {
            let offset = code.len() as u32;
            let (bytes, instruction) = match self.fetch(start.wrapping_add(offset.into()), memory) {
                Ok(fetched) => fetched,
                Err(stop) if offset == 0 => return Err(stop),
                // It is an error only if a wave gets that far.
                Err(_) => break,
            };
            code.extend(bytes);
            let is_last = instruction.op.ends_block();
            ops.extend(instruction.op.simplified());
            origins.resize(ops.len(), (offset, instruction.name));
            if is_last {
                break;
            }
        }
        Ok(Block { code, ops, origins })
    }

    fn fetch(&self, address: u64, memory: &mut Memory) -> Result<(Vec<u8>, Instruction), Stop> {
        let outside = |_| Stop::Fault(format!("it jumps to {address:#x}, outside any allocation"));
        let mut word = |offset| memory.read::<4>(address.wrapping_add(offset));
        let words = [
            word(0).map_err(outside)?,
            word(4).unwrap_or_default(),
            word(8).unwrap_or_default(),
        ];
        let instruction = decode(words.map(u32::from_le_bytes), self.setting).map_err(|name| {
            Stop::Unsupported(format!(
                "unknown instruction {name} at {}",
                self.place(address)
            ))
        })?;
        Ok((
            words.as_flattened()[..instruction.size.into()].to_vec(),
            instruction,
        ))
    }
}

/// A block is looked up at every branch, which is too often for the standard hash.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("the keys are addresses");
    }

    fn write_u64(&mut self, address: u64) {
        self.0 = (address >> 2).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
