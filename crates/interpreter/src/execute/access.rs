//! Loads, stores and atomics: global memory, buffers, LDS and scratch.

use super::Executor;
use super::address::{Lanes, Location, Origin, inside};
use crate::cpu::vectorised;
use crate::instruction::{Access, Action, Part, Rest, ScalarLoad};
use crate::meaning::Atomic;
use crate::wave::{EXEC, LANES, M0, Wave};
use crate::{Stop, join, signed, split, unsupported};

/// The widest transfer, in words.
const MAX_WORDS: usize = 4;

macro_rules! by_size {
    ($bytes:expr, $this:ident.$method:ident $arguments:tt) => {
        match $bytes {
            1 => $this.$method::<1> $arguments,
            2 => $this.$method::<2> $arguments,
            4 => $this.$method::<4> $arguments,
            8 => $this.$method::<8> $arguments,
            12 => $this.$method::<12> $arguments,
            _ => $this.$method::<16> $arguments,
        }
    };
}

impl Executor<'_> {
    pub(super) fn scalar_load(&mut self, load: &ScalarLoad, wave: &mut Wave) -> Result<(), Stop> {
        let len = usize::from(load.bytes);
        let offset = (wave.uniform(load.register) & u64::from(u32::MAX))
            .wrapping_add_signed(load.offset.into());
        let (base, room) = match load.is_buffer {
            true => (
                wave.pair(load.base) << 16 >> 16,
                u64::from(wave.scalar(load.base + 2)).saturating_sub(offset),
            ),
            false => (wave.pair(load.base), u64::MAX),
        };
        let mut bytes = [0; 64];
        self.load_global(
            base.wrapping_add(offset) & !(len.min(4) as u64 - 1),
            &mut bytes[..inside(len, room)],
        )?;
        for (register, &word) in (load.target..).zip(&bytes.as_chunks().0[..len.div_ceil(4)]) {
            let word = u32::from_le_bytes(word);
            wave.set_scalar(
                register,
                if load.is_signed {
                    signed(word, 8 * len as u32) as u32
                } else {
                    word
                },
            );
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn access(&mut self, access: &Access, wave: &mut Wave) -> Result<(), Stop> {
        vectorised(
            self.simd,
            #[inline(always)]
            || self.access_halves(access, wave),
        )
    }

    #[inline(always)]
    fn access_halves(&mut self, access: &Access, wave: &mut Wave) -> Result<(), Stop> {
        let origin = Origin::of(access.space, wave)?;
        for half in 0..wave.halves.len() {
            let (enabled, file) = (wave.scalar(EXEC + half as u8), &wave.halves[half]);
            if enabled == 0 {
                continue;
            }
            let addresses = match access.lane.map(usize::from) {
                Some(register) => [file[register], file[register + 1]],
                None => Default::default(),
            };
            let lanes = Lanes {
                origin,
                first: half * LANES,
                enabled,
                addresses,
            };
            for &(register, offset) in access.parts() {
                self.transfer(access, &lanes, register.into(), offset, wave)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn transfer(
        &mut self,
        access: &Access,
        lanes: &Lanes,
        register: usize,
        offset: i32,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        let (half, len) = (lanes.first / LANES, usize::from(access.bytes));
        match access.action {
            Action::Load {
                is_signed,
                part,
                rest,
            } => {
                by_size!(len, self.load(lanes, offset, wave))?;
                if len < 4 {
                    let Part { shift, .. } = part;
                    let extend = |word| {
                        if is_signed {
                            signed(word, 8 * len as u32) as u32
                        } else {
                            word
                        }
                    };
                    self.loaded[0].change(|word| extend(word) << shift & part.mask());
                }
                let written = if rest == Rest::Kept {
                    part.mask()
                } else {
                    u32::MAX
                };
                for (row, loaded) in wave.halves[half][register..]
                    .iter_mut()
                    .zip(&self.loaded[..len.div_ceil(4)])
                {
                    row.merge(loaded, lanes.enabled, written);
                }
            }
            Action::LoadToLds => {
                self.load::<4>(lanes, offset, wave)?;
                let start = (wave.scalar(M0) & 0xffff) as usize + offset as usize + 4 * lanes.first;
                for lane in lanes.each() {
                    let word = self.loaded[0].0[lane].to_le_bytes();
                    self.write(Location::Lds(start + 4 * lane), &word, 0, wave)?;
                }
            }
            Action::Store { shift } => {
                by_size!(len, self.store(lanes, register, shift, offset, wave))?
            }
            Action::Atomic { change, other, old } => {
                self.atomic(access, lanes, change, other.unwrap_or(0), old, wave)?
            }
        }
        Ok(())
    }

    /// Leaves the data in `self.loaded`.
    #[inline(always)]
    fn load<const LEN: usize>(
        &mut self,
        lanes: &Lanes,
        offset: i32,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        for lane in lanes.each() {
            let mut bytes = [0; LEN];
            match lanes.locate(lane, offset) {
                Location::Global(address, room) if room >= LEN as u64 => {
                    self.memory.load(address, &mut bytes)?
                }
                Location::Lds(at) if at + LEN <= self.lds.len() => {
                    bytes.copy_from_slice(&self.lds[at..at + LEN])
                }
                location => self.read(location, &mut bytes, lanes.first + lane, wave)?,
            }
            for (row, bytes) in self.loaded.iter_mut().zip(bytes.chunks(4)) {
                let mut word = [0; 4];
                word[..bytes.len()].copy_from_slice(bytes);
                row.0[lane] = u32::from_le_bytes(word);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn store<const LEN: usize>(
        &mut self,
        lanes: &Lanes,
        register: usize,
        shift: u8,
        offset: i32,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        for lane in lanes.each() {
            let mut bytes = [0; LEN];
            for (bytes, row) in bytes
                .chunks_mut(4)
                .zip(&wave.halves[lanes.first / LANES][register..][..MAX_WORDS])
            {
                bytes.copy_from_slice(&(row.0[lane] >> shift).to_le_bytes()[..bytes.len()]);
            }
            match lanes.locate(lane, offset) {
                Location::Lds(at) if at + LEN <= self.lds.len() => {
                    self.lds[at..at + LEN].copy_from_slice(&bytes)
                }
                Location::Global(address, room) if room >= LEN as u64 => {
                    self.memory.store(address, &bytes)?
                }
                location => self.write(location, &bytes, lanes.first + lane, wave)?,
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn atomic(
        &mut self,
        access: &Access,
        lanes: &Lanes,
        change: Atomic,
        other: u16,
        old: Option<u16>,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        let ((data, offset), len) = (access.first, usize::from(access.bytes));
        for lane in lanes.each() {
            let (location, lane) = (lanes.locate(lane, offset), lanes.first + lane);
            let [data, other] = [data, other].map(|first| {
                join(wave.vector(first, lane), wave.vector(first + 1, lane))
                    & u64::MAX >> (64 - 8 * len)
            });
            let was = match location {
                Location::Global(_, room) if room < len as u64 => 0,
                Location::Global(address, _) => self
                    .memory
                    .update(address, len, |was| change(was, data, other))?,
                _ => {
                    let mut bytes = [0; 8];
                    self.read(location, &mut bytes[..len], lane, wave)?;
                    let was = u64::from_le_bytes(bytes);
                    self.write(
                        location,
                        &change(was, data, other).to_le_bytes()[..len],
                        lane,
                        wave,
                    )?;
                    was
                }
            };
            if let Some(first) = old {
                for (register, &word) in (first..).zip(&split(was)[..len / 4]) {
                    wave.set_vector(register, lane, word);
                }
            }
        }
        Ok(())
    }

    fn load_global(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        if bytes.is_empty() {
            Ok(())
        } else {
            self.memory.load(address, bytes)
        }
    }

    /// Fills as many of `bytes` as are in bounds.
    #[inline(never)]
    fn read(
        &mut self,
        location: Location,
        bytes: &mut [u8],
        lane: usize,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        let len = bytes.len();
        let from = match location {
            Location::Global(address, room) => {
                return self.load_global(address, &mut bytes[..inside(len, room)]);
            }
            _ => self.local(location, len, lane, wave)?,
        };
        bytes[..from.len()].copy_from_slice(from);
        Ok(())
    }

    #[inline(never)]
    fn write(
        &mut self,
        location: Location,
        bytes: &[u8],
        lane: usize,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        if let Location::Global(address, room) = location {
            let bytes = &bytes[..inside(bytes.len(), room)];
            return if bytes.is_empty() {
                Ok(())
            } else {
                self.memory.store(address, bytes)
            };
        }
        let to = self.local(location, bytes.len(), lane, wave)?;
        to.copy_from_slice(&bytes[..to.len()]);
        Ok(())
    }

    /// The bytes of LDS, or of a lane's stack, that are in bounds.
    fn local<'a>(
        &'a mut self,
        location: Location,
        len: usize,
        lane: usize,
        wave: &'a mut Wave,
    ) -> Result<&'a mut [u8], Stop> {
        match location {
            Location::Lds(at) => {
                let rest = self.lds.get_mut(at..).unwrap_or_default();
                let len = inside(len, rest.len() as u64);
                Ok(&mut rest[..len])
            }
            Location::Scratch(at) if at + len <= self.scratch_size => {
                wave.scratch.resize(wave.lanes * self.scratch_size, 0);
                Ok(&mut wave.scratch[lane * self.scratch_size + at..][..len])
            }
            _ => unsupported("an access beyond the stack"),
        }
    }
}
