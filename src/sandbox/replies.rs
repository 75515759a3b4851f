//! Reading a guest's messages, none of which is trusted.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::{SandboxError, wire::Reply};
use crate::syntax::Size;

/// Room for a command's two capped outputs with every byte escaped.
const MAX_LINE: u64 = 1 << 20;

pub struct Replies<Pipe = tokio::process::ChildStdout>(BufReader<Pipe>);

impl<Pipe: AsyncRead + Unpin> Replies<Pipe> {
    pub fn new(pipe: Pipe) -> Self {
        Self(BufReader::new(pipe))
    }

    /// The next message and the file that follows it, if any. `None` when the pipe has closed.
    pub async fn next(&mut self, max_file: Size) -> Result<Option<(Reply, Vec<u8>)>, SandboxError> {
        let mut line = Vec::new();
        let mut bounded = (&mut self.0).take(MAX_LINE);
        match bounded.read_until(b'\n', &mut line).await {
            Ok(_) if line.ends_with(b"\n") => {}
            Ok(_) if bounded.limit() == 0 => return Err(SandboxError::unexpected_reply()),
            _ => return Ok(None),
        }
        let reply = serde_json::from_slice(&line).map_err(|_| SandboxError::unexpected_reply())?;
        let mut file = Vec::new();
        if let Reply::File { bytes, .. } | Reply::Output { bytes } = reply {
            if bytes > max_file.0 {
                return Err(SandboxError::OutputTooLarge(max_file));
            }
            let read = (&mut self.0).take(bytes).read_to_end(&mut file).await;
            if !read.is_ok_and(|read| read as u64 == bytes) {
                return Ok(None);
            }
        }
        Ok(Some((reply, file)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "{\"type\":\"file\",\"format\":\"pdf\",\"bytes\":3}\nabc";

    #[tokio::test]
    async fn a_file_is_taken_only_whole_and_within_the_bound() {
        let next = async |input: &str, max| Replies::new(input.as_bytes()).next(Size(max)).await;
        assert_eq!(next(FILE, 3).await.unwrap().unwrap().1, b"abc");
        assert_eq!(next(&FILE[..FILE.len() - 1], 3).await, Ok(None));
        let too_large = SandboxError::OutputTooLarge(Size(2));
        assert_eq!(next(FILE, 2).await, Err(too_large));
    }

    #[tokio::test]
    async fn a_line_without_end_is_refused() {
        let mut endless = Replies::new(tokio::io::repeat(b' '));
        let refused = Err(SandboxError::unexpected_reply());
        assert_eq!(endless.next(Size(0)).await, refused);
    }
}
