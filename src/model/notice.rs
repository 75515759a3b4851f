//! Tells the payer's conversation and the admin's chat of each budget limit that is newly reached.
//!
//! Only a call knows who reached a limit, so this is the one place where `model` meets `channel`.

use anyhow::Result;

use super::{Models, Payer, Standing};
use crate::{channel, store::Content};

impl Models {
    pub(super) async fn announce_limits(&self, payer: Payer<'_>) {
        for standing in self.ledger.news(payer.project) {
            log::warn!(project = payer.project; "{standing}");
            if let Err(error) = self.tell(payer, &standing).await {
                log::error!(project = payer.project; "cannot tell of the budget: {error:#}");
            }
        }
    }

    /// Posts to the `reconcile.notify` chat, and returns that conversation's id.
    pub(super) async fn notify_admin(
        &self,
        dedupe_key: Option<&str>,
        notice: &Content,
    ) -> Result<Option<String>> {
        let generation = self.live.now();
        let Some(chat) = &generation.tree.settings.reconcile.notify else {
            return Ok(None);
        };
        let chat = channel::conversation_at(&self.store, &chat.project, &chat.destination).await?;
        self.store.post(&chat, dedupe_key, notice).await?;
        Ok(Some(chat.id))
    }

    async fn tell(&self, payer: Payer<'_>, standing: &Standing) -> Result<()> {
        let (store, generation) = (&self.store, self.live.now());
        let notice = Content::text(format!("Budget: {standing}."));
        let key = |reader| format!("{}/{reader}", standing.occasion());
        let admin = self.notify_admin(Some(&key("admin")), &notice).await?;
        if let Some(id) = payer
            .conversation_id
            .filter(|&id| Some(id) != admin.as_deref())
        {
            let own = store.project(payer.project);
            let chat = own.conversation(id).await?;
            let requester = match payer.task_id {
                Some(task) => own.task(task).await?.requester,
                None => None,
            };
            let project = generation.tree.project(payer.project)?;
            if channel::may_tell(project, &chat, requester.as_deref()) {
                store.post(&chat, Some(&key("chat")), &notice).await?;
            }
        }
        Ok(())
    }
}
