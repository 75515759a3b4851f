//! Whether a node publishes a valid tree that it has found in its source, and that is not live. Pure.

use crate::store::SourceHistory;

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Find {
    pub history: SourceHistory,
    /// Its commit has the live generation's among its ancestors.
    pub is_later_commit: bool,
    /// Whether it differs from what this node found last. None for a node that is new.
    pub has_changed: Option<bool>,
    /// The node has found nothing else since it started.
    pub is_first: bool,
    /// The newest generation does not load on this node.
    pub is_stuck: bool,
}

impl Find {
    pub(super) fn is_news(self) -> bool {
        let history = self.history;
        match self.has_changed {
            _ if self.is_later_commit || (self.is_stuck && !history.others_are_up) => true,
            Some(false) => false,
            // A start with a tree that was live before looks the same as one from an old disk.
            Some(true) => !(self.is_first && history.was_published && history.others_are_known),
            None => !history.was_published && !history.others_are_up,
        }
    }
}
