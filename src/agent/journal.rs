//! A thread's messages as the loop works on them: what is saved, and which calls are still open.

use anyhow::Result;

use super::view::Source;
use crate::{
    model::{Message, Reply, ToolCall},
    store::{Store, Thread, retry_transient},
    syntax::Size,
};

pub struct Journal {
    store: Store,
    thread: Thread,
    messages: Vec<Message>,
    /// Where the current turn starts in `messages`.
    turn_start: usize,
    /// The row of each of `messages` that is in the store.
    rows: Vec<i64>,
    /// Stands for the first `covered` messages, and all before them.
    summary: Option<String>,
    covered: usize,
    is_summary_saved: bool,
    /// In bytes. Beyond it, the earlier turns are due to be summarised.
    pub(super) most_past: usize,
    /// In bytes. What overflows in this turn have shown of the model's context.
    pub(super) room: usize,
}

impl Journal {
    /// Loads the turn as a crash may have left it. Earlier turns come before it, unless `past` is
    /// zero, and are summarised once they outgrow it.
    pub async fn open(store: &Store, thread: Thread, past: Size) -> Result<Self> {
        let history = store.history(&thread, past.0 > 0).await?;
        Ok(Self {
            store: store.clone(),
            thread,
            messages: history.messages,
            turn_start: history.turn_start,
            rows: history.rows,
            summary: history.summary,
            covered: history.covered,
            is_summary_saved: true,
            most_past: past.0.try_into().unwrap_or(usize::MAX),
            room: usize::MAX,
        })
    }

    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// How often the model has been asked something in this turn.
    pub fn questions(&self) -> usize {
        self.turn()
            .iter()
            .filter(|message| matches!(message, Message::User { .. }))
            .count()
    }

    pub fn unsaved(&self) -> &[Message] {
        &self.messages[self.rows.len()..]
    }

    /// Waits for storage, so that the model is not asked again for a reply that was paid for.
    pub async fn save(&mut self) -> Result<()> {
        let last_row = self.rows.last().copied();
        let append = || (self.store).append_messages(&self.thread, last_row, self.unsaved());
        let rows = retry_transient("save a model's reply", append).await?;
        self.rows.extend(rows);
        Ok(())
    }

    /// Ends a turn that failed, leaving no call without a result: models refuse such a history.
    pub fn abandon(&mut self, explanation: &str) {
        while let Some((_, call)) = self.next_open_call() {
            let text = r#"{"error":"the turn ended before this call did"}"#.into();
            self.push(Message::Tool {
                call_id: call.id,
                text,
            });
        }
        self.push(Message::Assistant(Reply {
            text: explanation.into(),
            failed: true,
            ..Reply::default()
        }));
    }

    pub(super) fn source(&self) -> Source<'_> {
        Source {
            messages: &self.messages,
            turn_start: self.turn_start,
            summary: self.summary.as_deref(),
            covered: self.covered,
        }
    }

    pub(super) fn question(&self) -> Option<&Message> {
        self.turn().first()
    }

    /// The first call that has no result, with a key that names its place in the thread.
    pub(super) fn next_open_call(&self) -> Option<(String, ToolCall)> {
        let turn = self.turn();
        let answered = turn
            .iter()
            .rev()
            .take_while(|message| matches!(message, Message::Tool { .. }))
            .count();
        let Message::Assistant(reply) = turn.iter().rev().nth(answered)? else {
            return None;
        };
        let key = format!("{}/{}/{}", self.thread.id, self.thread.turn, turn.len());
        Some((key, reply.calls.get(answered)?.clone()))
    }

    pub(super) fn final_reply(&self) -> Option<&Reply> {
        match self.turn().last()? {
            Message::Assistant(reply) if reply.calls.is_empty() => Some(reply),
            _ => None,
        }
    }

    pub fn tool_rounds(&self) -> usize {
        self.turn()
            .iter()
            .filter(
                |message| matches!(message, Message::Assistant(reply) if !reply.calls.is_empty()),
            )
            .count()
    }

    /// Puts a summary in the place of the first `covered` messages.
    pub(super) fn summarise(&mut self, covered: usize, summary: String) {
        (self.covered, self.summary) = (covered, Some(summary));
        self.is_summary_saved = false;
    }

    pub(super) async fn save_summary(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_summary_saved, true) {
            self.save().await?;
            if let (Some(last), Some(summary)) = (self.covered.checked_sub(1), &self.summary) {
                let set_summary = || self.store.set_summary(self.rows[last], summary);
                retry_transient("save a summary", set_summary).await?;
            }
        }
        Ok(())
    }

    /// Where a summary of the first `covered` messages goes. They must be from earlier turns.
    pub(super) fn summary_place(&self, covered: usize) -> (Store, Thread, i64) {
        (
            self.store.clone(),
            self.thread.clone(),
            self.rows[covered - 1],
        )
    }

    fn turn(&self) -> &[Message] {
        &self.messages[self.turn_start..]
    }
}
