//! Runs a grid. Threads take work-groups in order, and a group's waves take turns.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::code::{Cache, Code};
use crate::cpu::{Simd, StandardFloats};
use crate::execute::Executor;
use crate::launch::Launch;
use crate::memory::Memory;
use crate::wave::{State, Wave};
use crate::{Device, Dispatch, Stop};

/// A wave gives way after this many instructions, in case it is waiting for another.
const WAVE_TURN: usize = 1 << 14;
/// A group that has run this many may be waiting for a later group, so one more is started.
const GROUP_TURN: usize = 1 << 22;
/// What a sleep counts as, so that a group that sleeps gives way soon.
const SLEEP: usize = GROUP_TURN / 64;
/// The most waves that are under way: as many as the simulated GPU can hold.
const MAX_RESIDENT_WAVES: usize = 3072;
const MAX_SPARE_WAVES: usize = 64;
/// A grid that ends sooner than this is not worth starting threads for.
const ALONE: Duration = Duration::from_micros(200);

/// Keeps decoded code, and waves' memory, from one launch to the next.
pub struct Interpreter {
    threads: usize,
    simd: Option<Simd>,
    cache: Cache,
    spare: Mutex<Vec<Vec<Wave>>>,
}

impl Default for Interpreter {
    fn default() -> Self {
        Self::new()
    }
}

impl Interpreter {
    /// Uses every core.
    pub fn new() -> Self {
        Self::with_threads(thread::available_parallelism().map_or(1, usize::from))
    }

    pub fn with_threads(threads: usize) -> Self {
        Self {
            threads: threads.max(1),
            simd: Simd::detect(),
            cache: Cache::default(),
            spare: Mutex::default(),
        }
    }

    /// Runs as it would on a CPU with no AVX2.
    pub fn without_simd(self) -> Self {
        Self { simd: None, ..self }
    }

    /// Returns when the grid has ended. The packet's signal is the caller's to set.
    pub fn run(&self, dispatch: &Dispatch, device: &dyn Device) -> Result<(), Stop> {
        let grid = Grid {
            interpreter: self,
            dispatch,
            device,
            launch: Launch::read(dispatch, &mut Memory::new(device))?,
            started: Instant::now(),
            next: AtomicU64::new(0),
            first_stopped: AtomicU64::new(u64::MAX),
            stop: Mutex::new(None),
        };
        thread::scope(|scope| {
            let mut helpers = (self.threads as u64)
                .min(grid.launch.groups())
                .saturating_sub(1);
            grid.work(&mut |elapsed| {
                while helpers > 0 && elapsed > ALONE {
                    helpers -= 1;
                    // If no thread can be had, the others do its share.
                    let _ = thread::Builder::new().spawn_scoped(scope, || grid.work(&mut |_| {}));
                }
            });
        });
        locked(&grid.stop).take().map_or(Ok(()), Err)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Grid<'a> {
    interpreter: &'a Interpreter,
    dispatch: &'a Dispatch<'a>,
    device: &'a dyn Device,
    launch: Launch,
    started: Instant,
    next: AtomicU64,
    /// The best rank among the groups that have stopped, and that group's reason.
    first_stopped: AtomicU64,
    stop: Mutex<Option<Stop>>,
}

struct Group {
    index: u64,
    waves: Vec<Wave>,
    lds: Vec<u8>,
}

/// One thread's part in a grid.
struct Worker<'a> {
    grid: &'a Grid<'a>,
    code: Code<'a>,
    executor: Executor<'a>,
    spare: Vec<Wave>,
    /// Is told the time now and then.
    tick: &'a mut dyn FnMut(Duration),
    /// Instructions run since the last such time.
    unticked: usize,
}

impl Grid<'_> {
    fn work(&self, tick: &mut dyn FnMut(Duration)) {
        let _floats = StandardFloats::enter();
        let Self {
            interpreter,
            launch,
            ..
        } = self;
        let mut worker = Worker {
            grid: self,
            code: Code::new(&interpreter.cache, launch.setting, launch.entry),
            executor: Executor::new(
                Memory::new(self.device),
                launch.scratch_size,
                interpreter.simd,
            ),
            spare: locked(&interpreter.spare).pop().unwrap_or_default(),
            tick,
            unticked: 0,
        };
        if let Err((index, stop)) = worker.run_groups() {
            let mut first = locked(&self.stop);
            // A fault outranks any other reason, and then the lowest group's does.
            let rank = u64::from(!matches!(stop, Stop::Fault(_))) << 63 | index.min(u64::MAX >> 2);
            if rank < self.first_stopped.fetch_min(rank, Relaxed) {
                *first = Some(stop);
            }
        }
        worker.spare.truncate(MAX_SPARE_WAVES);
        locked(&interpreter.spare).push(worker.spare);
    }

    fn has_stopped(&self) -> bool {
        self.first_stopped.load(Relaxed) != u64::MAX
    }
}

impl Worker<'_> {
    fn run_groups(&mut self) -> Result<(), (u64, Stop)> {
        let (grid, mut resident) = (self.grid, VecDeque::<Group>::new());
        while !grid.has_stopped() {
            let is_full = resident.front().is_some_and(|group| {
                group.waves.len() * resident.len() * grid.interpreter.threads >= MAX_RESIDENT_WAVES
            });
            let new = if is_full { None } else { self.start_group() };
            let Some(mut group) = new.or_else(|| resident.pop_front()) else {
                break;
            };
            std::mem::swap(&mut self.executor.lds, &mut group.lds);
            let has_ended = self
                .take_turn(&mut group.waves)
                .map_err(|stop| (group.index, stop))?;
            std::mem::swap(&mut self.executor.lds, &mut group.lds);
            match has_ended {
                true => self.spare.append(&mut group.waves),
                false => resident.push_back(group),
            }
        }
        Ok(())
    }

    fn start_group(&mut self) -> Option<Group> {
        let Grid { launch, next, .. } = self.grid;
        let index = next.fetch_add(1, Relaxed);
        (index < launch.groups()).then(|| Group {
            index,
            waves: launch.waves(index, &mut self.spare),
            lds: vec![0; launch.lds_size],
        })
    }

    /// Runs a group for a while, and says whether it has ended.
    fn take_turn(&mut self, waves: &mut [Wave]) -> Result<bool, Stop> {
        let mut executed = 0;
        while executed < GROUP_TURN {
            let living = waves.iter().filter(|wave| wave.state != State::Ended);
            let Some(reached_by_all) = living.map(|wave| wave.barriers).min() else {
                return Ok(true);
            };
            for wave in waves.iter_mut() {
                if wave.state != State::Ended
                    && (wave.state != State::AtBarrier || wave.barriers <= reached_by_all)
                {
                    executed += self.run_wave(wave)?;
                }
            }
        }
        Ok(false)
    }

    /// Runs a wave for a while, and says how many instructions that was.
    fn run_wave(&mut self, wave: &mut Wave) -> Result<usize, Stop> {
        let mut executed = 0;
        wave.state = State::Running;
        while wave.state == State::Running && executed < WAVE_TURN {
            let start = wave.pc;
            let block = self.code.block(start, &mut self.executor.memory)?;
            executed += block.ops.len() + 1;
            if let Err((index, stop)) = self.executor.run(block, wave) {
                let (offset, name) = block.origins[index];
                let address = start.wrapping_add(offset.into());
                let place = format!("in `{name}` at {}", self.code.place(address));
                return Err(match stop {
                    Stop::Fault(cause) => Stop::Fault(format!("{cause}, {place}")),
                    stop => Stop::Unsupported(format!("{stop}, {place}")),
                });
            }
        }
        if wave.state == State::Sleeping {
            thread::yield_now();
            executed += SLEEP;
        }
        self.unticked += executed;
        if self.unticked >= WAVE_TURN / 8 {
            self.unticked = 0;
            self.look_at_the_time()?;
        }
        Ok(executed)
    }

    fn look_at_the_time(&mut self) -> Result<(), Stop> {
        let Grid {
            dispatch, started, ..
        } = self.grid;
        let elapsed = started.elapsed();
        (self.tick)(elapsed);
        match elapsed > dispatch.time_limit {
            _ if dispatch.cancel.load(Relaxed) => Err(Stop::Cancelled),
            true => Err(Stop::TimedOut),
            false => Ok(()),
        }
    }
}
