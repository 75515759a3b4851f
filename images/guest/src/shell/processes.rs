//! Starting, reaping and killing the container's processes, as its process 1.

use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::{mem, ptr};

use libc::{c_int, pid_t};

/// Its descriptor is readable when a child has ended.
pub struct Supervisor {
    child_signals: File,
}

impl Supervisor {
    /// Call before starting any thread, so that all of them inherit the signal mask.
    pub fn new() -> io::Result<Self> {
        // Commands run as the same user; this closes /proc/1/fd and ptrace to them.
        set_dumpable(false)?;
        let signals = mask_child_signal(libc::SIG_BLOCK)?;
        // SAFETY: `signals` is initialised, and nothing else owns the new descriptor.
        let child_signals = unsafe {
            let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
            File::from_raw_fd(checked(libc::signalfd(-1, &signals, flags))?)
        };
        Ok(Self { child_signals })
    }

    /// Reaps what has ended, adopted orphans too, and gives `bash`'s exit code if it is among them.
    pub fn reap(&mut self, bash: pid_t) -> Option<i32> {
        // Only clears the wake-up: signals coalesce, so `waitpid` is what knows who ended.
        let _ = self
            .child_signals
            .read(&mut [0; size_of::<libc::signalfd_siginfo>()]);
        let (_, status) =
            std::iter::from_fn(|| wait(-1, libc::WNOHANG)).find(|(pid, _)| *pid == bash)?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }
}

impl AsRawFd for Supervisor {
    fn as_raw_fd(&self) -> RawFd {
        self.child_signals.as_raw_fd()
    }
}

pub fn spawn_bash(script: &str, stdout: PipeWriter, stderr: PipeWriter) -> io::Result<pid_t> {
    let mut bash = Command::new("bash");
    bash.args(["-c", "--", script])
        .stdin(Stdio::null())
        .stdout(stdout)
        .stderr(stderr);
    bash.process_group(0);
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe {
        bash.pre_exec(|| {
            mask_child_signal(libc::SIG_UNBLOCK)?;
            volunteer_for_oom_killer()
        });
    }
    Ok(bash.spawn()?.id().cast_signed())
}

/// Kills and reaps every other process in the container. Anywhere but as process 1 that would
/// reach the user's own programs, so there it stops at `bash`'s process group.
pub fn kill_all(bash: pid_t) {
    let targets = if std::process::id() == 1 { -1 } else { -bash };
    // SAFETY: `kill` takes no pointers. The kernel signals all targets before any can fork again.
    unsafe { libc::kill(targets, libc::SIGKILL) };
    while wait(targets, 0).is_some() {}
}

fn wait(targets: pid_t, flags: c_int) -> Option<(pid_t, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(targets, &mut status, flags) };
    (pid > 0).then(|| (pid, ExitStatus::from_raw(status)))
}

/// A command that fills the memory should die, and not the guest that reports it.
fn volunteer_for_oom_killer() -> io::Result<()> {
    // Until then root owns /proc/self. The daemon's pipes are already closed in this child.
    set_dumpable(true)?;
    let (path, score) = (c"/proc/self/oom_score_adj", b"1000");
    // SAFETY: both pointers are to static data, and exec closes the descriptor.
    unsafe {
        let fd = checked(libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?;
        checked(libc::write(fd, score.as_ptr().cast(), score.len()) as c_int).map(drop)
    }
}

fn set_dumpable(dumpable: bool) -> io::Result<()> {
    // SAFETY: this operation takes no pointers.
    checked(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, libc::c_ulong::from(dumpable)) }).map(drop)
}

fn mask_child_signal(how: c_int) -> io::Result<libc::sigset_t> {
    // SAFETY: `sigemptyset` initialises the set before any other use.
    unsafe {
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGCHLD);
        checked(libc::sigprocmask(how, &signals, ptr::null_mut()))?;
        Ok(signals)
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
