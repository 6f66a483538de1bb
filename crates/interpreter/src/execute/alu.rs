//! Arithmetic: the sources' modifiers, the meaning, then the result's modifiers.

use super::Executor;
use super::modifiers::{finish, stage, write};
use crate::cpu::vectorised;
use crate::instruction::{Alu, Place};
use crate::meaning::{Results, Type};
use crate::wave::{ACCUMULATORS, EXEC, LANES, M0, Wave};
use crate::{Stop, bit, bits, join, split, unsupported};

impl Executor<'_> {
    /// The short way for a plain operation. False if the lanes, the mode or the CPU rule it out.
    #[inline(always)]
    pub(super) fn plain(&mut self, alu: &Alu, wave: &mut Wave) -> bool {
        let (Some(simd), Place::Vector(target)) = (self.simd, alu.target.place) else {
            return false;
        };
        if !wave.is_full() || !wave.mode.has(alu.denormals) {
            return false;
        }
        let (target, results) = (usize::from(target), &mut self.results[0]);
        for file in &mut wave.halves {
            if !alu.meaning.function.row(simd, file, &alu.rows, results) {
                return false;
            }
            file[target] = results.words[0];
            if alu.target.of.bits == 64 {
                file[target + 1] = results.words[1];
            }
        }
        true
    }

    #[inline(never)]
    pub(super) fn vector(&mut self, alu: &Alu, enabled: u64, wave: &mut Wave) {
        vectorised(
            self.simd,
            #[inline(always)]
            || self.vector_halves(alu, enabled, wave),
        );
    }

    #[inline(never)]
    pub(super) fn pair(&mut self, pair: &[Alu; 2], wave: &mut Wave) {
        vectorised(
            self.simd,
            #[inline(always)]
            || self.pair_halves(pair, wave),
        );
    }

    #[inline(always)]
    fn vector_halves(&mut self, alu: &Alu, enabled: u64, wave: &mut Wave) {
        let mut flags = 0;
        for half in 0..wave.halves.len() {
            let enabled = (enabled >> (half * LANES)) as u32;
            if enabled != 0 {
                self.compute(alu, 0, half, enabled, wave);
                write(&alu.target, &self.results[0], half, enabled, wave);
                if alu.meaning.has_flag {
                    flags |= u64::from(self.results[0].flags.to_mask() & enabled) << (half * LANES);
                }
            }
        }
        if let Some(register) = alu.flags {
            wave.set_mask(register, flags);
        }
        if alu.sets_exec {
            wave.set_mask(EXEC, flags);
        }
    }

    #[inline(always)]
    fn pair_halves(&mut self, pair: &[Alu; 2], wave: &mut Wave) {
        for half in 0..wave.halves.len() {
            let enabled = wave.scalar(EXEC + half as u8);
            if enabled != 0 {
                for (index, alu) in pair.iter().enumerate() {
                    self.compute(alu, index, half, enabled, wave);
                }
                for (alu, results) in pair.iter().zip(&*self.results) {
                    write(&alu.target, results, half, enabled, wave);
                }
            }
        }
    }

    #[inline(always)]
    fn compute(&mut self, alu: &Alu, slot: usize, half: usize, enabled: u32, wave: &mut Wave) {
        let flushes = !wave.mode.has(alu.denormals);
        let rows = match alu.staged != 0 || flushes {
            true => vectorised(
                self.simd,
                #[inline(always)]
                || stage(alu, half, wave),
            ),
            false => alu.rows,
        };
        let (function, file, results) = (
            &alu.meaning.function,
            &wave.halves[half],
            &mut self.results[slot],
        );
        if !self
            .simd
            .is_some_and(|simd| function.row(simd, file, &rows, results))
        {
            function.lanes(file, &rows, enabled, results);
        }
        if flushes || alu.target.scale != 0 || alu.target.clamps {
            let mode = wave.mode;
            vectorised(
                self.simd,
                #[inline(always)]
                || finish(&alu.target, mode, &mut results.words),
            );
        }
    }

    /// `v_movrel` and `s_movrel`.
    pub(super) fn relative(
        &mut self,
        alu: &Alu,
        source: bool,
        target: bool,
        wave: &mut Wave,
    ) -> Result<(), Stop> {
        let alu = renumbered(
            alu,
            wave.scalar(M0),
            u32::from(source) | u32::from(target) << 3,
        )?;
        match alu.target.place {
            Place::Scalar(_) => scalar(&alu, wave),
            _ => self.vector(&alu, wave.mask(EXEC), wave),
        }
        Ok(())
    }

    /// An instruction between `s_set_gpr_idx_on` and `s_set_gpr_idx_off`.
    pub(super) fn indexed(&mut self, alu: &Alu, wave: &mut Wave) -> Result<(), Stop> {
        let m0 = wave.scalar(M0);
        self.vector(
            &renumbered(alu, bits(m0, 0, 8), bits(m0, 12, 4))?,
            wave.mask(EXEC),
            wave,
        );
        Ok(())
    }
}

/// `operands` has a bit for each of three sources, and then one for the target.
fn renumbered(alu: &Alu, offset: u32, operands: u32) -> Result<Alu, Stop> {
    let mut alu = alu.clone();
    let is_scalar = matches!(alu.target.place, Place::Scalar(_));
    let [a, b, c, _] = alu.sources.each_mut().map(|source| &mut source.place);
    for (index, place) in (0..).zip([a, b, c, &mut alu.target.place]) {
        // Lanes with an index out of range may still get here, and hardware takes register 0.
        let moved = |register: u32, end: u32| {
            Some(register.saturating_add(offset))
                .filter(|&n| n < end)
                .unwrap_or(0)
        };
        *place = match *place {
            _ if !bit(operands, index) => continue,
            Place::Vector(register) if register >= ACCUMULATORS => {
                return unsupported("indexing accumulators");
            }
            Place::Vector(register) => {
                Place::Vector(moved(register.into(), ACCUMULATORS.into()) as u16)
            }
            Place::Scalar(register) if is_scalar => {
                Place::Scalar(moved(register.into(), M0.into()) as u8)
            }
            place => place,
        };
    }
    alu.plan();
    Ok(alu)
}

#[inline(always)]
fn scalar_sources(alu: &Alu, wave: &Wave) -> [[u32; 2]; 4] {
    let [a, b, c, _] = &alu.sources;
    [
        split(wave.uniform(a.place)),
        split(wave.uniform(b.place)),
        split(wave.uniform(c.place)),
        [0; 2],
    ]
}

#[inline(always)]
fn set_scalar(place: Place, of: Type, [low, high]: [u32; 2], wave: &mut Wave) {
    match place {
        Place::Scalar(register) if of.bits == 64 => wave.set_pair(register, join(low, high)),
        Place::Scalar(register) => wave.set_scalar(register, low),
        _ => {}
    }
}

#[inline(always)]
pub fn scalar(alu: &Alu, wave: &mut Wave) {
    let (words, flag) = match alu.denormals {
        0 => alu.meaning.function.lane(scalar_sources(alu, wave)),
        _ => scalar_float(alu, wave),
    };
    set_scalar(alu.target.place, alu.target.of, words, wave);
    if alu.meaning.has_flag {
        wave.scc = flag;
    }
}

/// Floats have modifiers and a denormal mode, which are applied to rows.
#[inline(never)]
fn scalar_float(alu: &Alu, wave: &mut Wave) -> ([u32; 2], bool) {
    let rows = stage(alu, 0, wave);
    let mut results = Results::default();
    alu.meaning
        .function
        .lanes(&wave.halves[0], &rows, 1, &mut results);
    finish(&alu.target, wave.mode, &mut results.words);
    (results.words.map(|row| row.0[0]), results.flags.0[0] == 1)
}

pub fn save_exec(alu: &Alu, wave: &mut Wave) {
    let old = split(wave.pair(EXEC));
    let (new, is_any) = alu.meaning.function.lane(scalar_sources(alu, wave));
    set_scalar(alu.target.place, alu.target.of, old, wave);
    set_scalar(Place::Scalar(EXEC), alu.target.of, new, wave);
    wave.scc = is_any;
}
