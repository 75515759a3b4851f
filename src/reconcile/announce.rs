//! Tells the log and the admin's chat that a tree was applied or refused.

use sha2::{Digest, Sha256};

use crate::{
    channel,
    config::Generation,
    store::{Content, GenerationRecord, Store},
    syntax::Diagnostic,
};

const MOST_LINES_IN_A_NOTICE: usize = 15;

pub(super) async fn published(
    store: &Store,
    live: &Generation,
    record: &GenerationRecord,
    warnings: &[Diagnostic],
) {
    let (generation, commit) = (record.number, record.commit.as_deref());
    let headline = format!("Generation {generation}{} is live.", at_commit(commit));
    log::info!(generation, commit, changes = record.changes.len(); "{headline}");
    for warning in warnings {
        log::warn!("{warning}");
    }
    tell_admin(store, live, &headline, &listed(&record.changes)).await;
}

pub(super) async fn refused(
    store: &Store,
    live: &Generation,
    commit: Option<&str>,
    errors: &[Diagnostic],
) {
    let errors = listed(errors);
    log::error!(commit; "the tree was refused:\n{errors}");
    let headline = format!(
        "The tree{} was refused. Generation {} stays live.",
        at_commit(commit),
        live.number
    );
    tell_admin(store, live, &headline, &errors).await;
}

async fn tell_admin(store: &Store, live: &Generation, headline: &str, details: &str) {
    let Some(chat) = &live.tree.settings.reconcile.notify else {
        return;
    };
    let mut text = format!("{headline}\n");
    for line in details.lines().take(MOST_LINES_IN_A_NOTICE) {
        text += &format!("\n    {line}");
    }
    // Each node that follows the same source has the same to say.
    let key =
        (store.is_shared()).then(|| format!("reconcile/{}", hex::encode(Sha256::digest(&text))));
    let post = async {
        let conversation =
            channel::conversation_at(store, &chat.project, &chat.destination).await?;
        store
            .post(&conversation, key.as_deref(), &Content::text(text))
            .await
    };
    if let Err(error) = post.await {
        log::error!("cannot tell the admin's chat: {error:#}");
    }
}

/// One on each line.
pub(super) fn listed(items: &[impl ToString]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join("\n")
}

fn at_commit(commit: Option<&str>) -> String {
    commit
        .map(|commit| format!(" at commit {commit:.12}"))
        .unwrap_or_default()
}
