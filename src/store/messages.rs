//! The messages of each thread. The store does not look inside them.

use anyhow::Result;
use futures_util::TryStreamExt;
use serde::{Serialize, de::DeserializeOwned};

use super::{Conversation, Store, Tx, db};

/// One turn of a thread. A step's thread has a single turn.
#[derive(Debug, Clone)]
pub struct Thread {
    pub project: String,
    pub id: String,
    pub turn: i64,
}

impl Thread {
    pub fn of_turn(conversation: &Conversation, turn: i64) -> Self {
        Self {
            project: conversation.project.clone(),
            id: conversation.id.clone(),
            turn,
        }
    }
}

/// Bounds the past of a thread whose summaries keep failing.
const MOST_PAST_MESSAGES: usize = 5000;

pub struct History<T> {
    /// All of the current turn, after the earlier messages that `summary` does not cover.
    pub messages: Vec<T>,
    /// The row of each message.
    pub rows: Vec<i64>,
    pub turn_start: usize,
    /// Stands for the first `covered` messages, and all before them.
    pub summary: Option<String>,
    pub covered: usize,
}

impl Store {
    /// Reads back only as far as the latest summary, however long the thread is.
    pub async fn history<T: DeserializeOwned>(
        &self,
        thread: &Thread,
        with_past: bool,
    ) -> Result<History<T>> {
        let mut newest_first = db::query_as::<(i64, i64, String, Option<String>)>(
            "SELECT id, turn, body, summary FROM messages WHERE thread = $1
             /*postgres AND id >= COALESCE((SELECT id FROM messages WHERE thread = $1 AND turn <> $2
                                            AND summary IS NOT NULL
                                            ORDER BY id DESC LIMIT 1), 0)*/
             ORDER BY id DESC",
        )
        .bind(&thread.id)
        .bind(thread.turn)
        .fetch(&self.pool);
        let (mut messages, mut rows, mut summary) = (Vec::new(), Vec::new(), None);
        let (mut past, mut covered, mut later_turn) = (0, 0, thread.turn);
        let (mut turn_row_count, mut skipped_turn) = (0, None);
        while let Some((row, turn, body, own_summary)) = newest_first.try_next().await? {
            summary = summary.or(own_summary);
            let is_enough = !with_past
                || summary.is_some()
                || (past >= MOST_PAST_MESSAGES && turn != later_turn);
            if turn != thread.turn && is_enough {
                break;
            }
            if std::mem::replace(&mut later_turn, turn) != turn {
                turn_row_count = 0;
            }
            let message = match serde_json::from_str(&body) {
                _ if skipped_turn == Some(turn) => continue,
                Ok(message) => message,
                // The whole turn is omitted, so that no tool call is separated from its result.
                Err(error) => {
                    log::error!(project = thread.project; "omitted turn {turn} of {}: row {row} of `messages` does not decode: {error}", thread.id);
                    anyhow::ensure!(
                        turn != thread.turn,
                        "row {row} of `messages` does not decode"
                    );
                    messages.truncate(messages.len() - turn_row_count);
                    rows.truncate(messages.len());
                    past -= turn_row_count;
                    skipped_turn = Some(turn);
                    continue;
                }
            };
            match turn == thread.turn {
                true => covered += usize::from(summary.is_some()),
                false => past += 1,
            }
            turn_row_count += 1;
            messages.push(message);
            rows.push(row);
        }
        messages.reverse();
        rows.reverse();
        Ok(History {
            messages,
            rows,
            turn_start: past,
            summary,
            covered,
        })
    }

    /// Stores `messages` as those of the turn that follow `last_row`, and returns their rows.
    /// Idempotent, so a caller may retry after a commit with an unknown outcome.
    pub async fn append_messages(
        &self,
        thread: &Thread,
        last_row: Option<i64>,
        messages: &[impl Serialize + Sync],
    ) -> Result<Vec<i64>> {
        let mut tx = self.begin().await?;
        db::query("DELETE FROM messages WHERE thread = $1 AND id > $2 AND turn = $3")
            .bind(&thread.id)
            .bind(last_row.unwrap_or(0))
            .bind(thread.turn)
            .execute(&mut *tx)
            .await?;
        let rows = insert_messages(&mut tx, thread, messages).await?;
        tx.commit().await?;
        Ok(rows)
    }

    /// The summary stands for the message in this row, and all of its thread before it.
    pub async fn set_summary(&self, row: i64, summary: &str) -> Result<()> {
        db::query("UPDATE messages SET summary = $2 WHERE id = $1")
            .bind(row)
            .bind(summary)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

pub(super) async fn insert_messages(
    tx: &mut Tx,
    thread: &Thread,
    messages: &[impl Serialize + Sync],
) -> Result<Vec<i64>> {
    let mut rows = Vec::with_capacity(messages.len());
    for message in messages {
        let insert = db::query_scalar(
            "INSERT INTO messages (project, thread, turn, body)
             VALUES ($1, $2, $3, $4) RETURNING id",
        )
        .bind(&thread.project)
        .bind(&thread.id)
        .bind(thread.turn)
        .bind(serde_json::to_string(message)?);
        rows.push(insert.fetch_one(&mut **tx).await?);
    }
    Ok(rows)
}
