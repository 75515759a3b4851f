//! The guest's end of the pipe to the daemon.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, Receiver};

use crate::wire::{Reply, Request};

/// A request and the raw bytes that followed it.
pub type Job = (Request, Vec<u8>);

/// Reads jobs on a thread of its own, which ends the process when stdin closes, even mid-job.
/// That is how a container dies with a daemon that was killed.
pub fn jobs() -> Receiver<Job> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            match read_job(&mut stdin) {
                Ok(Some(job)) => drop(sender.send(job)),
                Ok(None) => exit(0),
                Err(error) => fail(&error),
            }
        }
    });
    receiver
}

fn read_job(input: &mut impl BufRead) -> io::Result<Option<Job>> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    if !line.ends_with('\n') {
        return Ok(None);
    }
    let request = serde_json::from_str(&line)
        .map_err(|error| io::Error::other(format!("unreadable request: {error}")))?;
    let expected = match request {
        Request::Render { bytes, .. } => bytes,
        Request::Shell { .. } | Request::Media { .. } => 0,
    };
    let mut body = Vec::new();
    let read = input.take(expected).read_to_end(&mut body)?;
    Ok((read as u64 == expected).then_some((request, body)))
}

pub fn send(reply: &Reply, body: &[u8]) -> io::Result<()> {
    let mut line = serde_json::to_vec(reply)?;
    line.push(b'\n');
    let mut stdout = io::stdout().lock();
    stdout.write_all(&line)?;
    stdout.write_all(body)?;
    stdout.flush()
}

pub fn fail(error: &io::Error) -> ! {
    eprintln!("vornik-guest: {error}");
    exit(1)
}

/// Skips exit handlers, which would race with the threads that are still working.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RENDER: &str = r#"{"type":"render","title":"t","formats":["pdf"],"bytes":3}"#;

    #[test]
    fn a_render_request_takes_exactly_the_bytes_it_announces() {
        let input = format!("{RENDER}\na\nb{RENDER}\nxyz");
        let mut input = input.as_bytes();
        assert_eq!(read_job(&mut input).unwrap().unwrap().1, b"a\nb");
        assert_eq!(read_job(&mut input).unwrap().unwrap().1, b"xyz");
        assert!(read_job(&mut input).unwrap().is_none());
    }

    #[test]
    fn a_request_cut_short_counts_as_a_closed_pipe() {
        for input in [&RENDER[..20], &format!("{RENDER}\nab")] {
            assert!(read_job(&mut input.as_bytes()).unwrap().is_none());
        }
    }
}
