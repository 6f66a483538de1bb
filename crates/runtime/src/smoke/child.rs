//! Runs jobs in worker processes, because ROCm's libraries abort, segfault, exit and hang.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use process_wrap::std::ChildWrapper;
use rocwheel_base::error::{At, Result};
use rocwheel_base::interrupt;
use serde::de::DeserializeOwned;

use super::fault::{Attempt, Failure, Fault};
use super::protocol::{Job, MARKER, Message};
use super::{os, output};
use crate::simulation::Setup;

const START_WORKER: &str = include_str!("scripts/start_worker.py");
const C_ENTRY: &str = include_str!("../../../../python/rocm_sdk/_c_entry.py");
const POLL: Duration = Duration::from_millis(20);
/// A process that is stuck in the GPU driver cannot be killed, and is not waited for.
const TIME_TO_DIE: Duration = Duration::from_secs(3);
const MAX_LINE_BYTES: u64 = 1 << 20;

/// How to start workers.
#[derive(Debug, Clone)]
pub struct Spawner {
    pub python: PathBuf,
    /// The file of this extension module.
    pub module: PathBuf,
    /// For each job.
    pub time_limit: Duration,
}

/// Does one job after another. A failure ends its process, and the next job gets a fresh one.
pub struct Worker<'a> {
    spawner: &'a Spawner,
    setup: Setup,
    /// For each job.
    pub time_limit: Duration,
    process: Option<Process>,
}

impl Spawner {
    pub fn worker(&self, setup: Setup) -> Worker<'_> {
        Worker {
            spawner: self,
            setup,
            time_limit: self.time_limit,
            process: None,
        }
    }

    /// Does one job in a process of its own.
    pub fn run<T: DeserializeOwned>(&self, job: &Job) -> Result<Result<T, Failure>> {
        self.worker(Setup::default()).run(job)
    }

    /// The answer of a job that failed, if it succeeds in a new process with this change to its variables.
    pub fn repeat(&self, attempt: &Attempt, change: &Setup) -> Option<serde_json::Value> {
        let mut setup = attempt.setup.clone();
        setup.set.extend_from_slice(&change.set);
        setup.unset.extend_from_slice(&change.unset);
        let mut worker = self.worker(setup);
        worker.time_limit = attempt.time_limit;
        worker.answer(attempt.job.clone()).ok()?.ok()
    }

    fn start(&self, setup: &Setup) -> io::Result<Process> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&self.python);
        setup.apply(&mut command);
        command
            .args(["-S", "-c", START_WORKER])
            .arg(&self.module)
            .arg(C_ENTRY)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let child = os::spawn(command)?;
        let (sender, lines) = mpsc::sync_channel(256);
        thread::spawn(move || forward_lines(reader, &sender));
        Ok(Process { child, lines })
    }
}

impl Worker<'_> {
    /// The outer error ends the whole test: a Python that does not start, say.
    pub fn run<T: DeserializeOwned>(&mut self, job: &Job) -> Result<Result<T, Failure>> {
        let python = &self.spawner.python;
        let line = serde_json::to_string(job).map_err(io::Error::from);
        Ok(match self.answer(line.at(python)? + "\n")? {
            Ok(answer) => Ok(serde_json::from_value(answer)
                .map_err(io::Error::from)
                .at(python)?),
            Err(failure) => Err(failure),
        })
    }

    fn answer(&mut self, job: String) -> Result<Result<serde_json::Value, Failure>> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => self.spawner.start(&self.setup).at(&self.spawner.python)?,
        };
        if let Some(stdin) = process.child.stdin() {
            // A worker that has died is noticed below, with its last words.
            let _ = stdin.write_all(job.as_bytes());
        }
        let answer = process.answer(Attempt {
            job,
            setup: self.setup.clone(),
            time_limit: self.time_limit,
        })?;
        self.process = answer.is_ok().then_some(process);
        Ok(answer)
    }
}

struct Process {
    child: Box<dyn ChildWrapper>,
    lines: Receiver<String>,
}

impl Process {
    fn answer(&mut self, attempt: Attempt) -> Result<Result<serde_json::Value, Failure>> {
        let (started, time_limit) = (Instant::now(), attempt.time_limit);
        let (mut function, mut output) = (None, Vec::new());
        let mut ended: Option<(Instant, Fault)> = None;
        let fault = loop {
            interrupt::check()?;
            match ended {
                // A process that the worker left behind may hold the pipe open.
                Some((when, fault)) if when.elapsed() > TIME_TO_DIE => break fault,
                None if started.elapsed() > time_limit => {
                    break Fault::Hung {
                        seconds: time_limit.as_secs(),
                    };
                }
                None if let Ok(Some(status)) = self.child.try_wait() => {
                    ended = Some((Instant::now(), status.into()));
                }
                _ => {}
            }
            match self.lines.recv_timeout(POLL) {
                Ok(line) => match parse(&line) {
                    Some(Message::Calling(name)) => function = Some(name),
                    Some(Message::Done(Ok(answer))) => return Ok(Ok(answer)),
                    Some(Message::Done(Err(fault))) => break fault,
                    None if line.starts_with(MARKER) => {}
                    None => output::keep(&mut output, &line),
                },
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => match ended {
                    Some((_, fault)) => break fault,
                    None => thread::sleep(POLL),
                },
            }
        };
        let function = function.filter(|_| !matches!(fault, Fault::Wrong(_)));
        Ok(Err(Failure {
            fault,
            function,
            output,
            attempt: Box::new(attempt),
        }))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This fails only if the worker and all that it started have gone already.
        let _ = self.child.start_kill();
        let killed = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && killed.elapsed() < TIME_TO_DIE {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn forward_lines(pipe: PipeReader, sender: &SyncSender<String>) {
    let mut pipe = BufReader::new(pipe);
    loop {
        let mut line = Vec::new();
        let read = (&mut pipe)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line);
        let line = String::from_utf8_lossy(&line).into_owned();
        if !matches!(read, Ok(1..)) || sender.send(line).is_err() {
            return;
        }
    }
}

fn parse(line: &str) -> Option<Message> {
    serde_json::from_str(line.strip_prefix(MARKER)?).ok()
}
