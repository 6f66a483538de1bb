//! Branches, barriers, messages and the MODE register.

use std::sync::LazyLock;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use super::Executor;
use crate::instruction::{Condition, Control};
use crate::wave::{M0, Mode, State, Wave};
use crate::{Stop, unsupported};

/// The GPU's clock ticks at 100 MHz.
const NANOSECONDS_PER_TICK: u128 = 10;

fn ticks() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_nanos() / NANOSECONDS_PER_TICK) as u64
}

impl Executor<'_> {
    /// The wave's PC is already that of the next block.
    pub(super) fn control(&mut self, control: &Control, wave: &mut Wave) -> Result<(), Stop> {
        match *control {
            Control::Branch(condition, offset) => {
                let is_taken = match condition {
                    Condition::Always => true,
                    Condition::Scc(wanted) => wave.scc == wanted,
                    Condition::Any(register, wanted) => (wave.mask(register) != 0) == wanted,
                };
                if is_taken {
                    wave.pc = wave.pc.wrapping_add_signed(offset.into());
                }
            }
            Control::Jump {
                address,
                offset,
                link,
            } => {
                let next = wave.pc;
                wave.pc = address
                    .map_or(next, |register| wave.pair(register))
                    .wrapping_add_signed(offset.into());
                if let Some(register) = link {
                    wave.set_pair(register, next);
                }
            }
            Control::End => wave.state = State::Ended,
            Control::Trap(code) => return Err(Stop::Fault(format!("it traps with code {code}"))),
            Control::Sleep => wave.state = State::Sleeping,
            Control::Fence => fence(Ordering::SeqCst),
            Control::Barrier { signals, waits } => {
                wave.barriers += u64::from(signals);
                if waits {
                    wave.state = State::AtBarrier;
                }
            }
            Control::Interrupt => self.memory.device.interrupt(wave.scalar(M0)),
            Control::Clock(register) => wave.set_pair(register, ticks()),
            Control::Cycles(register) => wave.set_scalar(register, ticks() as u32 & 0xf_ffff),
            Control::GetMode {
                target,
                shift,
                mask,
            } => wave.set_scalar(target, wave.mode.0 >> shift & mask),
            Control::SetMode {
                source,
                shift,
                mask,
            } => {
                let new =
                    wave.mode.0 & !(mask << shift) | (wave.uniform(source) as u32 & mask) << shift;
                if (new ^ wave.mode.0) & Mode::IEEE != 0 {
                    return unsupported("a change of IEEE mode");
                }
                wave.mode = Mode(new).checked()?;
            }
            Control::IndexOn(index, operands) => {
                wave.set_scalar(
                    M0,
                    wave.scalar(M0) & !0xf0ff | operands << 12 | wave.uniform(index) as u32 & 0xff,
                );
                wave.is_indexing = true;
            }
            Control::IndexOff => wave.is_indexing = false,
        }
        Ok(())
    }
}

impl Mode {
    pub fn checked(self) -> Result<Self, Stop> {
        match self.0 {
            mode if mode & Self::ROUNDING != 0 => unsupported("rounding other than to nearest"),
            mode if mode & Self::FP16_OVERFLOW != 0 => unsupported("clamping of f16 overflow"),
            _ => Ok(self),
        }
    }
}
