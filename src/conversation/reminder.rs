//! Passing a reminder on. It joins the history, so that the person can answer it.

use anyhow::Result;

use super::Turns;
use crate::{
    model::Message,
    store::{Content, Conversation},
};

impl Turns {
    pub(super) async fn remind(
        &self,
        conversation: &Conversation,
        turn: i64,
        text: &str,
    ) -> Result<()> {
        let text = format!("Reminder: {text}");
        let remembered = [
            Message::user("[A reminder is due.]"),
            Message::assistant(&text),
        ];
        self.store
            .finish_turn(conversation, turn, &remembered, &[Content::text(text)])
            .await
    }
}
