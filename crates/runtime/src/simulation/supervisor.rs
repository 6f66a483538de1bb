//! Stays beside a command as if it were not there, and leaves none of its processes behind.
//!
//! The command keeps this process's group, terminal and signal dispositions, so job control and
//! Ctrl-C reach it directly.

#![allow(unsafe_code)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{fs, io, mem, ptr};

use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper,
    set_parent_process_death_signal, waitpid,
};

const PASSED_ON: [Signal; 8] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::WINCH,
];
const POLL: libc::timespec = libc::timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

pub struct Supervisor {
    /// Blocked, so that they can be waited for.
    signals: libc::sigset_t,
    earlier_mask: libc::sigset_t,
    /// Children that a shell left to this process, such as the `tee` of `> >(tee log)`.
    strangers: Vec<Pid>,
}

impl Supervisor {
    /// From now on no signal that can be passed on ends this process, which must have one thread.
    pub fn new() -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        // SAFETY: a signal set is plain data, and each call gets valid ones.
        unsafe {
            let [mut signals, mut earlier_mask] = [mem::zeroed(); 2];
            for signal in PASSED_ON.into_iter().chain([Signal::CHILD]) {
                libc::sigaddset(&mut signals, signal.as_raw());
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &signals, &mut earlier_mask);
            // Were it ignored, no child could be waited for.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            Ok(Self {
                signals,
                earlier_mask,
                strangers: children(),
            })
        }
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Pid> {
        let mask = self.earlier_mask;
        // SAFETY: both calls are safe between fork and exec, and the mask is valid.
        unsafe {
            command.pre_exec(move || {
                libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
                Ok(set_parent_process_death_signal(Some(Signal::KILL))?)
            });
        }
        Ok(Pid::from_child(&command.spawn()?))
    }

    /// Waits a moment for `child` to end, and passes on any signal that arrives. For one that asks
    /// it to stop, calls `interrupted` too.
    pub fn poll(&self, child: Pid, interrupted: impl Fn()) -> io::Result<Option<ExitStatus>> {
        // SAFETY: the record is plain data, and all three pointers are valid.
        let (number, info) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            (libc::sigtimedwait(&self.signals, &mut info, &POLL), info)
        };
        // A terminal's keys signal the whole group, so the command has had those already. Its
        // hang-up may reach only this process.
        let is_news = info.si_code != libc::SI_KERNEL || number == libc::SIGHUP;
        if let Some(&signal) = PASSED_ON.iter().find(|s| s.as_raw() == number && is_news) {
            let _ = kill_process(child, signal);
        }
        if [libc::SIGINT, libc::SIGTERM].contains(&number) {
            interrupted();
        }
        // Orphans among the command's descendants end up here too.
        while let Some((ended, status)) = rustix::process::wait(WaitOptions::NOHANG)? {
            if ended == child {
                return Ok(Some(ExitStatus::from_raw(status.as_raw())));
            }
        }
        Ok(None)
    }

    /// Kills whatever the command left running, and says how many processes that was.
    pub fn clear_up(&self) -> usize {
        let mut killed = 0;
        loop {
            let mut orphans = children();
            orphans.retain(|pid| !self.strangers.contains(pid));
            // One that belongs to another user cannot be killed, and is not waited for.
            orphans.retain(|&pid| kill_process(pid, Signal::KILL).is_ok());
            if orphans.is_empty() {
                return killed;
            }
            for pid in orphans {
                let ended = waitpid(Some(pid), WaitOptions::empty()).ok().flatten();
                let signal = ended.and_then(|(_, status)| status.terminating_signal());
                killed += usize::from(signal == Some(libc::SIGKILL));
            }
        }
    }
}

fn children() -> Vec<Pid> {
    let own = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets is followed by the state and the parent.
        let fields = status.rsplit(|&byte| byte == b')').next()?;
        let parent = str::from_utf8(fields).ok()?.split_whitespace().nth(1)?;
        (parent == own).then_some(pid)
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(child).collect()
}
