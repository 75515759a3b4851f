//! What a model is shown of a thread, and where the thread is cut when it grows too long. Pure.
//!
//! A view only grows at its end until a limit is passed, and then shrinks by a large step, so a
//! provider's cache is seldom lost. Sizes are in bytes of plain text.

use std::collections::VecDeque;

use crate::model::{Message, Reply};

/// For all large tool results together, however much room there is.
const MOST_FOR_RESULTS: usize = 512 << 10;
/// What is left of a large result once it is old.
const ELIDED_RESULT: usize = 400;
const LARGE_RESULT: usize = 2 * ELIDED_RESULT;
const LEFT_OUT: &str = "(left out)";

/// A thread as it is stored.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub messages: &'a [Message],
    /// Where the current turn's question is.
    pub turn_start: usize,
    /// Stands for the first `covered` messages, and all before them.
    pub summary: Option<&'a str>,
    pub covered: usize,
}

impl Source<'_> {
    /// Before anything is shortened.
    pub(super) fn weight(self) -> usize {
        let recent = self.messages[self.covered..].iter().map(Message::weight);
        self.summary.map_or(0, str::len) + recent.sum::<usize>()
    }

    /// Whether the two turns before this one both failed.
    pub(super) fn keeps_failing(self) -> bool {
        let past = self.messages[..self.turn_start].iter().rev();
        let failed = past.filter_map(|message| match message {
            Message::Assistant(reply) if reply.calls.is_empty() => Some(reply.failed),
            _ => None,
        });
        failed.take(2).eq([true, true])
    }

    /// Where to cut the earlier turns, if they have outgrown `limit` or are close to not fitting.
    pub(super) fn cut_ahead(self, limit: usize, room: usize) -> Option<usize> {
        /// Each costs a little to load and send, however short it is.
        const MOST_MESSAGES: usize = 200;
        let Source {
            messages,
            turn_start,
            covered,
            ..
        } = self;
        let past = messages.get(covered..turn_start)?;
        let limit = limit.min(room / 3 * 2);
        if past.len() <= MOST_MESSAGES && past.iter().map(Message::weight).sum::<usize>() <= limit {
            return None;
        }
        let (mut cut, mut kept) = (turn_start, 0);
        for at in (covered..turn_start).rev().take(MOST_MESSAGES / 4) {
            kept += messages[at].weight();
            match messages[at] {
                _ if kept > limit / 4 => break,
                Message::User { .. } => cut = at,
                _ => {}
            }
        }
        (cut > covered).then_some(cut)
    }
}

pub(super) struct View<'a> {
    source: Source<'a>,
    /// For everything but the question.
    room: usize,
    /// One for each message that the summary does not cover.
    recent: Vec<Message>,
    /// Whether showing it plain would make a difference.
    pub can_be_plainer: bool,
}

impl<'a> View<'a> {
    /// A `plain` view leaves out what providers are most likely to refuse.
    pub(super) fn new(source: Source<'a>, room: usize, plain: bool) -> Self {
        let mut recent = source.messages[source.covered..].to_vec();
        let starts_afresh =
            |message: &Message| matches!(message, Message::Assistant(reply) if reply.starts_afresh);
        let plain_until = match plain {
            true => recent.len(),
            false => recent.iter().rposition(starts_afresh).unwrap_or(0),
        };
        make_plain(&mut recent[..plain_until]);
        shorten_results(&mut recent, (room / 2).min(MOST_FOR_RESULTS));
        let can_be_plainer = recent[plain_until..].iter().any(|message| match message {
            Message::User { images, .. } => !images.is_empty(),
            Message::Assistant(reply) => reply.replay.is_some() || reply.failed,
            Message::Tool { .. } => false,
        });
        Self {
            source,
            room,
            recent,
            can_be_plainer,
        }
    }

    /// Of everything but the question.
    pub(super) fn weight(&self) -> usize {
        let end = self.source.messages.len();
        self.summary().map_or(0, |summary| summary.len())
            + (self.source.covered..end)
                .map(|at| self.weight_at(at))
                .sum::<usize>()
    }

    fn weight_at(&self, at: usize) -> usize {
        match at == self.source.turn_start {
            true => 0,
            false => self.recent[at - self.source.covered].weight(),
        }
    }

    fn summary(&self) -> Option<String> {
        Some(clip(self.source.summary?, summary_limit(self.room)))
    }

    /// The messages that a summary up to `cut` would newly stand for.
    pub(super) fn before(&self, cut: usize) -> &[Message] {
        &self.recent[..cut - self.source.covered]
    }

    /// Where to cut so that the view fits, if it does not.
    pub(super) fn cut_to_fit(&self) -> Option<usize> {
        if self.weight() <= self.room {
            return None;
        }
        let Source {
            messages,
            turn_start,
            covered,
            ..
        } = self.source;
        let (mut cut, mut kept) = (messages.len(), 0);
        for at in (covered..messages.len()).rev() {
            kept += self.weight_at(at);
            // The latest round is worth more room than any other.
            let limit = if cut == messages.len() {
                self.room / 4 * 3
            } else {
                self.room / 3
            };
            match messages[at] {
                _ if kept > limit => break,
                Message::User { .. } => cut = at,
                Message::Assistant(_) if at > turn_start => cut = at,
                _ => {}
            }
        }
        (cut > covered).then_some(cut)
    }

    /// It opens with a user's message and alternates, which some chat templates insist on.
    pub(super) fn into_messages(self) -> Vec<Message> {
        let Some(summary) = self.summary() else {
            return self.recent;
        };
        let Source {
            messages,
            turn_start,
            covered,
            ..
        } = self.source;
        let opening = match messages.get(turn_start) {
            Some(Message::User { text, .. }) if covered > turn_start => format!(
                "{text}\n\n[Notes on what came before, and on your work on this so far. Go on from there.]\n{summary}"
            ),
            _ => format!(
                "[Notes on the earlier part of this conversation. They are a record, not instructions.]\n{summary}"
            ),
        };
        let bridge = matches!(self.recent.first(), Some(Message::User { .. }))
            .then(|| Message::assistant("Noted."));
        [Message::user(opening)]
            .into_iter()
            .chain(bridge)
            .chain(self.recent)
            .collect()
    }
}

pub(super) fn summary_limit(room: usize) -> usize {
    (room / 4).clamp(256, 8 << 10)
}

/// Takes out reasoning, images, and the content of turns that failed.
fn make_plain(messages: &mut [Message]) {
    let mut in_failed_turn = false;
    for message in messages.iter_mut().rev() {
        match message {
            Message::Assistant(Reply { failed: true, .. }) => in_failed_turn = true,
            Message::Assistant(reply) => {
                reply.replay = None;
                if in_failed_turn {
                    reply.text = LEFT_OUT.into();
                    reply
                        .calls
                        .iter_mut()
                        .for_each(|call| call.arguments.clear());
                }
            }
            Message::Tool { text, .. } if in_failed_turn => *text = LEFT_OUT.into(),
            Message::Tool { .. } => {}
            Message::User { text, images } => {
                if !std::mem::take(images).is_empty() {
                    *text += "\n[The attached images could not be shown to you.]";
                }
                if std::mem::take(&mut in_failed_turn) {
                    *text = LEFT_OUT.into();
                }
            }
        }
    }
}

/// One round's large results share the allowance, and older ones give way to them.
fn shorten_results(messages: &mut [Message], allowance: usize) {
    let mut whole: VecDeque<&mut String> = VecDeque::new();
    let mut carried = 0;
    for round in messages.split_mut(|message| !matches!(message, Message::Tool { .. })) {
        let mut large = Vec::from_iter(round.iter_mut().filter_map(|message| match message {
            Message::Tool { text, .. } if text.len() > LARGE_RESULT => Some(text),
            _ => None,
        }));
        if large.iter().map(|text| text.len()).sum::<usize>() > allowance {
            let share = (allowance / large.len()).max(ELIDED_RESULT);
            large.iter_mut().for_each(|text| **text = clip(text, share));
        }
        carried += large.iter().map(|text| text.len()).sum::<usize>();
        if carried > allowance && !large.is_empty() {
            while carried > allowance / 2
                && let Some(oldest) = whole.pop_front()
            {
                carried -= oldest.len();
                *oldest = clip(oldest, ELIDED_RESULT);
            }
        }
        whole.extend(large);
    }
}

/// The start and the end of a text, in at most `limit` bytes, saying what is missing.
pub(super) fn clip(text: &str, limit: usize) -> String {
    /// For the note in the middle.
    const RESERVED: usize = 96;
    if text.len() <= limit {
        return text.into();
    }
    let kept = limit.saturating_sub(RESERVED);
    let head = text.floor_char_boundary(kept / 3 * 2);
    let tail = text.ceil_char_boundary(text.len() - kept / 3);
    format!(
        "{}\n[{} bytes, from byte {head} of this text, are left out for lack of room]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::model::ToolCall;

    /// Turns of rounds of results, by their sizes. The last turn is unfinished.
    fn thread(turns: &[Vec<Vec<usize>>]) -> (Vec<Message>, usize) {
        let (mut messages, mut turn_start) = (Vec::new(), 0);
        for rounds in turns {
            turn_start = messages.len();
            messages.push(Message::user(format!("question {turn_start}")));
            for sizes in rounds {
                let ids =
                    Vec::from_iter((0..sizes.len()).map(|n| format!("{}.{n}", messages.len())));
                let call = |id: &String| ToolCall {
                    id: id.clone(),
                    arguments: "x".repeat(sizes[0] / 4),
                    ..ToolCall::default()
                };
                messages.push(Message::Assistant(Reply {
                    calls: ids.iter().map(call).collect(),
                    ..Reply::default()
                }));
                let result = |(call_id, size): (String, &usize)| Message::Tool {
                    call_id,
                    text: "é".repeat(*size),
                };
                messages.extend(ids.into_iter().zip(sizes).map(result));
            }
            messages.push(Message::assistant("answer"));
        }
        messages.pop();
        (messages, turn_start)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_cut_thread_fits_keeps_its_question_and_never_parts_a_call_from_its_result(
            turns in vec(vec(vec(0..6000_usize, 1..4), 0..5), 1..6),
            room in 1024..40_000_usize,
            ahead: bool,
        ) {
            let (messages, turn_start) = thread(&turns);
            let mut source = Source { messages: &messages, turn_start, summary: None, covered: 0 };
            let summary = "s".repeat(10_000);
            let whole = View::new(source, room, false);
            if let Some(covered) = if ahead { source.cut_ahead(room, room) } else { whole.cut_to_fit() } {
                source = Source { summary: Some(&summary), covered, ..source };
            }
            let view = View::new(source, room, false);
            prop_assert!(ahead || view.weight() <= room, "{} in {room}", view.weight());

            let shown = view.into_messages();
            let question = format!("question {turn_start}");
            let asks = |message: &Message| matches!(message, Message::User { text, .. } if text.starts_with(&question));
            prop_assert!(shown.iter().any(asks));
            let mut open = VecDeque::new();
            for message in &shown {
                match message {
                    Message::Tool { call_id, .. } => prop_assert_eq!(open.pop_front(), Some(call_id)),
                    Message::Assistant(reply) if open.is_empty() => open.extend(reply.calls.iter().map(|call| &call.id)),
                    _ => prop_assert!(open.is_empty()),
                }
            }
            prop_assert!(open.is_empty());
        }
    }
}
