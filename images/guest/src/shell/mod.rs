//! `vornik-guest shell`: runs the agent's commands, one at a time.

mod output;
mod processes;

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsRawFd, RawFd};
use std::time::{Duration, Instant};

use crate::daemon;
use crate::wire::{CommandOutcome, Reply, Request, VERSION};
use output::HeadAndTail;
use processes::Supervisor;

/// The most that an unprivileged pipe can hold, so one read empties it.
const PIPE_CAPACITY: usize = 1 << 20;
/// What shells report for a command that could not be started.
const CANNOT_EXECUTE: i32 = 126;

pub fn serve() -> io::Result<()> {
    let mut supervisor = Supervisor::new()?;
    let jobs = daemon::jobs();
    let mut buffer = vec![0; PIPE_CAPACITY];
    daemon::send(&Reply::Ready { version: VERSION }, &[])?;
    for (request, _) in jobs {
        let Request::Shell {
            command,
            timeout_ms,
            max_output_bytes,
        } = request
        else {
            return Err(io::Error::other("this container only runs commands"));
        };
        let timeout = Duration::from_millis(timeout_ms);
        let limit = usize::try_from(max_output_bytes).unwrap_or(usize::MAX);
        let outcome = run(&mut supervisor, &command, timeout, limit, &mut buffer)?;
        daemon::send(&Reply::Exited(outcome), &[])?;
    }
    Ok(())
}

fn run(
    supervisor: &mut Supervisor,
    command: &str,
    timeout: Duration,
    output_limit: usize,
    buffer: &mut [u8],
) -> io::Result<CommandOutcome> {
    let started = Instant::now();
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, stderr_writer) = io::pipe()?;
    let bash = match processes::spawn_bash(command, stdout_writer, stderr_writer) {
        Ok(bash) => bash,
        Err(error) => return Ok(not_started(&error)),
    };
    let mut streams = [stdout, stderr].map(|pipe| Stream {
        pipe: Some(pipe),
        kept: HeadAndTail::new(output_limit),
    });

    let mut exit_code = None;
    while exit_code.is_none()
        && let Some(remaining) = timeout.checked_sub(started.elapsed())
    {
        read_ready(&mut streams, supervisor.as_raw_fd(), remaining, buffer)?;
        exit_code = supervisor.reap(bash);
    }
    processes::kill_all(bash);
    read_ready(&mut streams, NO_FD, Duration::ZERO, buffer)?;

    let [stdout, stderr] = streams.map(|stream| stream.kept.into_text());
    Ok(CommandOutcome {
        exit_code: exit_code.unwrap_or(128 + libc::SIGKILL),
        timed_out: exit_code.is_none(),
        stdout,
        stderr,
    })
}

fn not_started(error: &io::Error) -> CommandOutcome {
    let cause = match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            "it is longer than 128 KiB; write it to a file and run that".to_owned()
        }
        io::ErrorKind::InvalidInput => "it contains a NUL character".to_owned(),
        _ => error.to_string(),
    };
    CommandOutcome {
        exit_code: CANNOT_EXECUTE,
        timed_out: false,
        stdout: String::new(),
        stderr: format!("cannot start the command: {cause}\n"),
    }
}

struct Stream {
    /// `None` once every writer has closed it.
    pipe: Option<PipeReader>,
    kept: HeadAndTail,
}

/// `poll` skips a negative descriptor.
const NO_FD: RawFd = -1;

/// Waits until a stream or `wake` is readable, and reads once from each stream that is.
fn read_ready(
    streams: &mut [Stream; 2],
    wake: RawFd,
    timeout: Duration,
    buffer: &mut [u8],
) -> io::Result<()> {
    let [stdout, stderr] = streams
        .each_ref()
        .map(|stream| stream.pipe.as_ref().map_or(NO_FD, AsRawFd::as_raw_fd));
    let mut watched = [stdout, stderr, wake].map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    let milliseconds = i32::try_from(timeout.as_micros().div_ceil(1000)).unwrap_or(i32::MAX);
    // SAFETY: the pointer and the length describe `watched`.
    if unsafe { libc::poll(watched.as_mut_ptr(), watched.len() as _, milliseconds) } < 0 {
        let error = io::Error::last_os_error();
        return if error.kind() == io::ErrorKind::Interrupted {
            Ok(())
        } else {
            Err(error)
        };
    }
    for (stream, polled) in streams.iter_mut().zip(watched) {
        if polled.revents != 0
            && let Some(pipe) = &mut stream.pipe
        {
            match pipe.read(buffer)? {
                0 => stream.pipe = None,
                length => stream.kept.push(&buffer[..length]),
            }
        }
    }
    Ok(())
}
