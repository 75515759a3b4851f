//! Keeps the start and the end of a command's output, in bounded memory.

use std::collections::VecDeque;

pub struct HeadAndTail {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: u64,
}

impl HeadAndTail {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            head: Vec::new(),
            tail: VecDeque::new(),
            dropped: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let head_limit = self.limit / 2;
        let (head, tail) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit - head_limit);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    pub fn into_text(mut self) -> String {
        if self.dropped == 0 {
            self.head.extend(self.tail);
            return String::from_utf8_lossy_owned(self.head);
        }
        // The two cuts may each have split a character; its remains are dropped too.
        let tail = self.tail.make_contiguous();
        let head_remains = self
            .head
            .utf8_chunks()
            .last()
            .map_or(0, |end| end.invalid().len());
        let tail_remains = tail
            .iter()
            .take(3)
            .take_while(|byte| *byte & 0xC0 == 0x80)
            .count();
        format!(
            "{}\n[... {} bytes dropped ...]\n{}",
            String::from_utf8_lossy(&self.head[..self.head.len() - head_remains]),
            self.dropped + (head_remains + tail_remains) as u64,
            String::from_utf8_lossy(&tail[tail_remains..]),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(limit: usize, text: &str) -> String {
        let mut output = HeadAndTail::new(limit);
        text.as_bytes()
            .chunks(3)
            .for_each(|chunk| output.push(chunk));
        output.into_text()
    }

    #[test]
    fn output_within_the_limit_is_kept_whole() {
        assert_eq!(kept(7, "aé€b"), "aé€b");
    }

    #[test]
    fn long_output_loses_its_middle_and_says_how_much() {
        assert_eq!(kept(5, "0123456789"), "01\n[... 5 bytes dropped ...]\n789");
        assert_eq!(kept(0, "abc"), "\n[... 3 bytes dropped ...]\n");
    }

    #[test]
    fn a_cut_never_leaves_half_a_character() {
        assert_eq!(kept(8, "€€€€€"), "€\n[... 9 bytes dropped ...]\n€");
    }
}
