//! Carries instructions out, a wave at a time.
//!
//! What is `#[inline(always)]` here is so in order to be compiled for the CPU's vector
//! instructions: see [`vectorised`].

mod access;
mod address;
mod alu;
mod control;
mod lanes;
mod lds;
mod matrix;
mod modifiers;
mod rows;

use crate::Stop;
use crate::code::Block;
use crate::cpu::{Simd, vectorised};
use crate::instruction::{Op, Place, Space};
use crate::meaning::Results;
use crate::memory::Memory;
use crate::wave::{EXEC, Row, Wave};

/// What one thread needs in order to run waves.
pub struct Executor<'a> {
    pub memory: Memory<'a>,
    /// The LDS of the work-group that is running.
    pub lds: Vec<u8>,
    /// The size of each lane's stack.
    scratch_size: usize,
    simd: Option<Simd>,
    results: Box<[Results; 2]>,
    loaded: Box<[Row; 4]>,
    matrices: matrix::Operands,
}

impl<'a> Executor<'a> {
    pub fn new(memory: Memory<'a>, scratch_size: usize, simd: Option<Simd>) -> Self {
        Self {
            memory,
            lds: Vec::new(),
            scratch_size,
            simd,
            results: Box::default(),
            loaded: Box::default(),
            matrices: matrix::Operands::default(),
        }
    }

    /// Runs the block at the wave's PC. An error has the index of the instruction that stopped.
    pub fn run(&mut self, block: &Block, wave: &mut Wave) -> Result<(), (usize, Stop)> {
        wave.pc = wave.pc.wrapping_add(block.code.len() as u64);
        vectorised(
            self.simd,
            #[inline(always)]
            || {
                for (index, op) in block.ops.iter().enumerate() {
                    self.step(op, wave).map_err(|stop| (index, stop))?;
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn step(&mut self, op: &Op, wave: &mut Wave) -> Result<(), Stop> {
        match op {
            Op::Nothing => {}
            Op::Vector(alu) | Op::Plain(alu) if wave.is_indexing => return self.indexed(alu, wave),
            Op::Plain(alu) if self.plain(alu, wave) => {}
            Op::Vector(alu) | Op::Plain(alu) => self.vector(alu, wave.mask(EXEC), wave),
            Op::Pair(pair) => self.pair(pair, wave),
            Op::Scalar(alu) => alu::scalar(alu, wave),
            Op::SaveExec(alu) => alu::save_exec(alu, wave),
            Op::Shuffled(alu, shuffle) => {
                let enabled = lanes::shuffle(shuffle, wave);
                self.vector(alu, enabled, wave);
            }
            Op::Relative {
                alu,
                source,
                target,
            } => return self.relative(alu, *source, *target, wave),
            Op::Lane(lane) => lanes::run(lane, wave),
            Op::Matrix(matrix) => self.matrices.multiply(matrix, wave, self.simd),
            Op::ScalarLoad(load) => return self.scalar_load(load, wave),
            Op::Access(access) => {
                if access.space != Space::Lds || !lds::transfer(access, &mut self.lds, wave) {
                    return self.access(access, wave);
                }
            }
            Op::Control(control) => return self.control(control, wave),
        }
        Ok(())
    }
}

impl Wave {
    /// An operand that is the same in every lane. One of 32 bits is in the low half.
    #[inline(always)]
    fn uniform(&self, place: Place) -> u64 {
        match place {
            Place::Scalar(register) => self.pair(register),
            Place::Constant(value) => value,
            Place::Scc => self.scc.into(),
            Place::None | Place::Vector(_) | Place::Lane => 0,
        }
    }
}
