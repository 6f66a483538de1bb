//! What happens to sources before an operation, and to its result afterwards.

use crate::instruction::{Alu, Part, Place, Rest, Source, Target};
use crate::meaning::{Element, Kind, Results, Type, f16_to_f32};
use crate::wave::{LANES, Mode, Row, STAGING, Wave};
use crate::{join, signed, split};

/// Puts the sources that are not plain registers in rows, and says which rows hold all four.
#[inline(always)]
pub fn stage(alu: &Alu, half: usize, wave: &mut Wave) -> [u16; 4] {
    let mut rows = alu.rows;
    for (index, source) in alu.sources.iter().enumerate() {
        let flushes =
            source.of.kind == Kind::Float && !wave.mode.has(Mode::keeps_inputs(source.of.bits));
        if alu.staged >> index & 1 == 0 && !flushes {
            continue;
        }
        rows[index] = STAGING + 2 * index as u16;
        let (uniform, file) = (wave.uniform(source.place), &mut wave.halves[half]);
        let (registers, staging) = file.split_at_mut(rows[index].into());
        let words = &mut staging[..if source.of.bits == 64 { 2 } else { 1 }];
        for (offset, row) in words.iter_mut().enumerate() {
            *row = match source.place {
                Place::Vector(first) => registers[usize::from(first) + offset],
                Place::Lane => Row::from_fn(|lane| (half * LANES + lane) as u32),
                _ if source.of.kind == Kind::Flag => {
                    Row::from_fn(|lane| split(uniform)[half] >> lane & 1)
                }
                _ => Row([split(uniform)[offset]; LANES]),
            };
        }
        if source.is_modified() {
            modify(source, &mut words[words.len() - 1]);
        }
        if flushes {
            flush(source.of, words);
        }
    }
    rows
}

#[inline(always)]
fn modify(source: &Source, row: &mut Row) {
    let Part { shift, bits: width } = source.part;
    match source.extends_sign {
        true => row.change(|word| signed(word >> shift, width.into()) as u32),
        false => row.change(|word| (word & source.part.mask()) >> shift),
    }
    if source.widens {
        row.change(|word| f16_to_f32(word).to_bits());
    }
    row.change(|word| word & !source.abs ^ source.neg);
}

/// Makes zeros of subnormals.
#[inline(always)]
fn flush(of: Type, words: &mut [Row]) {
    let (exponent, sign) = match of.bits {
        16 => (0x7c00, 0x8000),
        32 => (0x7f80_0000, 1 << 31),
        _ => (0x7ff0_0000, 1 << 31),
    };
    if let (64, [low, high]) = (of.bits, &mut *words) {
        *low = Row::from_fn(|lane| {
            if high.0[lane] & exponent == 0 {
                0
            } else {
                low.0[lane]
            }
        });
    }
    words[usize::from(of.bits == 64)].change(|word| {
        if word & exponent == 0 {
            word & sign
        } else {
            word
        }
    });
}

#[inline(always)]
pub fn finish(target: &Target, mode: Mode, words: &mut [Row; 2]) {
    let flushes =
        target.of.kind == Kind::Float && !mode.has(Mode::keeps_inputs(target.of.bits) << 1);
    // The output modifier has no effect in IEEE mode, or where subnormals are kept.
    let scale = if flushes && !mode.has(Mode::IEEE) {
        target.scale
    } else {
        0
    };
    if scale != 0 || target.clamps {
        scale_and_clamp(&Target { scale, ..*target }, mode, words);
    }
    if flushes {
        flush(target.of, words);
    }
}

fn scale_and_clamp(target: &Target, mode: Mode, [low, high]: &mut [Row; 2]) {
    let element = match target.of.bits {
        16 => Element::F16,
        32 => Element::F32,
        _ => Element::F64,
    };
    for (low, high) in low.0.iter_mut().zip(&mut high.0) {
        let value =
            element.value(join(*low, *high)) * [1.0, 2.0, 4.0, 0.5][usize::from(target.scale)];
        let value = match target.clamps {
            true if value.is_nan() && mode.has(Mode::DX10_CLAMP) => 0.0,
            true => value.clamp(0.0, 1.0),
            false => value,
        };
        // Both modifiers make +0 of -0.
        [*low, *high] = split(element.encode(value + 0.0, false));
    }
}

#[inline(always)]
pub fn write(target: &Target, results: &Results, half: usize, enabled: u32, wave: &mut Wave) {
    let Place::Vector(register) = target.place else {
        return;
    };
    let rows = &mut wave.halves[half][register.into()..];
    if target.part.bits == 32 {
        rows[0].merge(&results.words[0], enabled, u32::MAX);
        if target.of.bits == 64 {
            rows[1].merge(&results.words[1], enabled, u32::MAX);
        }
        return;
    }
    let (Part { shift, bits }, mask, mut row) = (target.part, target.part.mask(), results.words[0]);
    match target.rest {
        Rest::Sign => row.change(|word| (signed(word, bits.into()) as u32) << shift),
        _ => row.change(|word| word << shift & mask),
    }
    rows[0].merge(
        &row,
        enabled,
        if target.rest == Rest::Kept {
            mask
        } else {
            u32::MAX
        },
    );
}
