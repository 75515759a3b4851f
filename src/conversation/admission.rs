//! Checks each inbox item against the allow-lists when its turn comes.
//!
//! An item that the live generation does not allow is put on hold, and dropped only if no
//! generation allows it in time. A mistaken tree that is reverted then loses no message.

use std::time::Duration;

use anyhow::Result;

use super::abandon_turn;
use crate::{
    channel,
    config::{Generation, Project},
    store::{Conversation, InboxEvent, InboxItem, Store, Time},
};

const HOLD_DURATION: Duration = Duration::from_hours(1);

pub(super) enum Admission<'a> {
    Allowed(&'a Project),
    /// The item is on hold or was dropped, and the next may proceed.
    Skipped,
    /// The conversation waits for another generation.
    Blocked,
}

pub(super) async fn admit_item<'a>(
    store: &Store,
    generation: &'a Generation,
    conversation: &Conversation,
    item: &InboxItem,
) -> Result<Admission<'a>> {
    let Some(project) = generation.tree.projects.get(&conversation.project) else {
        return Ok(Admission::Blocked);
    };
    if is_allowed(store, project, conversation, &item.event).await? {
        if item.held_until.is_some() {
            store.release_inbox_item(item.id).await?;
        }
        return Ok(Admission::Allowed(project));
    }
    // The newest generation, which this node does not run yet, may allow it.
    if store.is_behind(generation.number).await? {
        return Ok(Admission::Blocked);
    }
    let (project, sender) = (conversation.project.as_str(), item.event.sender());
    let is_expired = item
        .held_until
        .is_some_and(|time| time.remaining().is_zero());
    if is_expired || item.cancelled_at.is_some() {
        log::warn!(project, sender, conversation = conversation.id; "dropped inbox item {}: its person is not on the allow-list", item.id);
        abandon_turn(store, conversation, item.id, None).await?;
        return Ok(Admission::Skipped);
    }
    let held_until = Time::now() + HOLD_DURATION;
    let hold = store.hold_inbox_item(conversation, item.id, generation.number, held_until);
    let is_skippable = hold.await?;
    if item.held_until.is_none() {
        log::warn!(project, sender, conversation = conversation.id; "holding inbox item {} until {held_until}: its person is not on the allow-list", item.id);
    }
    Ok(match is_skippable {
        true => Admission::Skipped,
        false => Admission::Blocked,
    })
}

async fn is_allowed(
    store: &Store,
    project: &Project,
    conversation: &Conversation,
    event: &InboxEvent,
) -> Result<bool> {
    let requester = match event {
        InboxEvent::Reminder { requester, .. } => requester.clone(),
        InboxEvent::TaskEnded { task_id } => {
            let task = store.project(&conversation.project).task(task_id).await?;
            task.requester
        }
        _ => {
            let is_sender_allowed = |sender| channel::admits_in(project, conversation, sender);
            return Ok(event.sender().is_none_or(is_sender_allowed));
        }
    };
    Ok(channel::may_tell(
        project,
        conversation,
        requester.as_deref(),
    ))
}
