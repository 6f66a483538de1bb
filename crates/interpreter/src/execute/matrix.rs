//! WMMA and MFMA. Sums are taken in f64, and rounded once.

use crate::cpu::{Simd, vectorised};
use crate::instruction::{Layout, Matrix, Place};
use crate::meaning::Element;
use crate::wave::Wave;
use crate::{join, split};

/// Room for the factors and the sum, each as `[block][k or row][column]`.
#[derive(Default)]
pub struct Operands([Vec<f64>; 3]);

/// A lane, and an element's index among those that the lane holds.
type Position = (usize, usize);

impl Matrix {
    /// How many bits each lane has of the result, and of a factor.
    pub fn bits_in_a_lane(&self, lanes: usize) -> (usize, usize) {
        let each = |columns, of: Element| self.blocks * self.side * columns * of.bits() / lanes;
        match (self.layout, self.factors[0].1) {
            (Layout::Wmma11, of) => (each(self.side, Element::F32), self.depth * of.bits()),
            (_, of) => (each(self.side, self.result), each(self.depth, of)),
        }
    }

    /// The lane with element `k` of the first row of A, or column of B. The others follow it.
    #[inline(always)]
    fn factor_position(&self, block: usize, k: usize) -> Position {
        match self.layout {
            Layout::Wmma11 => (0, k),
            Layout::Wmma12 => (16 * (2 * k / self.depth), k % (self.depth / 2)),
            Layout::Mfma => {
                let in_a_lane = self.side * self.depth * self.blocks / 64;
                (
                    self.side * (block + self.blocks * (k / in_a_lane)),
                    k % in_a_lane,
                )
            }
        }
    }

    /// The lane with the first column of a row of C and D.
    #[inline(always)]
    fn result_position(&self, block: usize, row: usize, lanes: usize) -> Position {
        match self.layout {
            Layout::Wmma11 => {
                let (lane, register) = (16 * row % lanes, 16 * row / lanes);
                let is_short = self.result.bits() == 16;
                (
                    lane,
                    if is_short {
                        2 * register + usize::from(self.is_high)
                    } else {
                        register
                    },
                )
            }
            Layout::Wmma12 => (16 * (row / 8), row % 8),
            Layout::Mfma if self.result == Element::F64 => (16 * (row % 4), row / 4),
            Layout::Mfma => {
                // Rows go in fours, across the lanes first and then down the registers.
                let start = (block * self.side + row) / 4 * self.side;
                (start % 64, start / 64 * 4 + row % 4)
            }
        }
    }
}

#[inline(always)]
fn read(wave: &Wave, first: u16, of: Element, (lane, index): Position, values: &mut [f64]) {
    let at = index * of.bits();
    let rows = &wave.halves[lane / 32][usize::from(first) + at / 32..];
    let words = rows[0].0[lane % 32..].iter().zip(&rows[1].0[lane % 32..]);
    for (value, (&low, &high)) in values.iter_mut().zip(words) {
        *value = of.value(join(low >> (at % 32), high));
    }
}

#[inline(always)]
fn write(wave: &mut Wave, matrix: &Matrix, (lane, index): Position, values: &[f64]) {
    let width = matrix.result.bits();
    let (at, mask) = (index * width, u32::MAX >> (32 - width.min(32)));
    let rows = &mut wave.halves[lane / 32][usize::from(matrix.target) + at / 32..];
    for (lane, &value) in (lane % 32..32).zip(values) {
        let [low, high] = split(matrix.result.encode(value, matrix.saturates));
        rows[0].0[lane] = rows[0].0[lane] & !(mask << (at % 32)) | low << (at % 32);
        if width == 64 {
            rows[1].0[lane] = high;
        }
    }
}

impl Operands {
    /// Like the hardware, this takes no notice of EXEC.
    pub fn multiply(&mut self, matrix: &Matrix, wave: &mut Wave, simd: Option<Simd>) {
        vectorised(
            simd,
            #[inline(always)]
            || self.run(matrix, wave),
        );
    }

    #[inline(always)]
    fn run(&mut self, matrix: &Matrix, wave: &mut Wave) {
        let Matrix {
            side,
            depth,
            blocks,
            ..
        } = *matrix;
        for (values, (first, of)) in self.0.iter_mut().zip(matrix.factors) {
            values.resize(blocks * depth * side, 0.0);
            for (index, values) in values.chunks_exact_mut(side).enumerate() {
                read(
                    wave,
                    first,
                    of,
                    matrix.factor_position(index / depth, index % depth),
                    values,
                );
            }
        }
        let [a, b, sums] = &mut self.0;
        sums.resize(blocks * side * side, 0.0);
        for (index, sums) in sums.chunks_exact_mut(side).enumerate() {
            let (block, row) = (index / side, index % side);
            match matrix.addend {
                Place::Vector(first) => read(
                    wave,
                    first,
                    matrix.result,
                    matrix.result_position(block, row, wave.lanes),
                    sums,
                ),
                constant => sums.fill(matrix.result.value(wave.uniform(constant))),
            }
            let [a, b] = [&*a, &*b].map(|factor| &factor[block * depth * side..][..depth * side]);
            match side {
                4 => accumulate::<4>(a, b, row, sums),
                16 => accumulate::<16>(a, b, row, sums),
                _ => accumulate::<32>(a, b, row, sums),
            }
        }
        for (index, sums) in sums.chunks_exact(side).enumerate() {
            write(
                wave,
                matrix,
                matrix.result_position(index / side, index % side, wave.lanes),
                sums,
            );
        }
    }
}

#[inline(always)]
fn accumulate<const SIDE: usize>(a: &[f64], b: &[f64], row: usize, sums: &mut [f64]) {
    let mut local = [0.0; SIDE];
    local.copy_from_slice(sums);
    for (a, b) in a.as_chunks::<SIDE>().0.iter().zip(b.as_chunks::<SIDE>().0) {
        for column in 0..SIDE {
            local[column] = a[row].mul_add(b[column], local[column]);
        }
    }
    sums.copy_from_slice(&local);
}
