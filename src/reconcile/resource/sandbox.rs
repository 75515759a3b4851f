//! The containers: those that should be waiting are, and no others of ours exist.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::watch;

use super::{Failure, Resource, Spec, image::Images};

pub(super) struct Pool {
    images: Arc<Images>,
    moves: watch::Receiver<()>,
    is_failing: bool,
}

impl Pool {
    pub(super) fn new(images: Arc<Images>) -> Self {
        Self {
            moves: images.moved.subscribe(),
            images,
            is_failing: false,
        }
    }
}

impl Resource for Pool {
    fn reconcile<'a>(&'a mut self, spec: &'a Spec) -> BoxFuture<'a, Result<String, Failure>> {
        let Spec::Sandbox(tools) = spec else {
            unreachable!("the pool is given its own spec")
        };
        Box::pin(async move {
            self.moves.mark_unchanged();
            let outcome = self.images.sandbox.maintain().await;
            self.is_failing = outcome.is_err();
            outcome
                .map(|()| format!("a pool of {}", tools.max_concurrent))
                .map_err(|error| {
                    self.images.doubted.send_replace(());
                    Failure {
                        may_pass: true,
                        ..Failure::stall("PodmanFailed", error)
                    }
                })
        })
    }

    fn disturbed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let images = &self.images;
            tokio::select! {
                _ = self.moves.changed() => {}
                // While it fails, the back-off sets the pace.
                () = images.sandbox.disturbed(), if !self.is_failing => {
                    images.doubted.send_replace(());
                }
            }
        })
    }
}
