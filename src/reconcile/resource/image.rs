//! Image pins. A slot moves to a new image only once a container of it has started.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::{Failure, Resource, Spec};
use crate::{
    config::{ImageSlot, Tree},
    sandbox::{Image, Sandbox, SandboxError},
};

/// Which image each slot is on. It outlasts the pins, so that a bad new pin leaves the old image.
pub(in crate::reconcile) struct Images {
    pub(super) sandbox: Sandbox,
    assigned: Mutex<HashMap<ImageSlot, Option<Image>>>,
    /// A slot has moved to another image.
    pub(super) moved: watch::Sender<()>,
    /// A container failed, perhaps because its image is gone.
    pub(super) doubted: watch::Sender<()>,
}

impl Images {
    pub(super) fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            assigned: Mutex::default(),
            moved: watch::Sender::new(()),
            doubted: watch::Sender::new(()),
        }
    }

    /// Forgets the slots that the tree no longer has.
    pub(in crate::reconcile) fn retain(&self, tree: &Tree) {
        let pins = tree.image_pins();
        for (slot, _) in self
            .assigned()
            .extract_if(|slot, _| !pins.contains_key(slot))
        {
            self.sandbox.forget_image(&slot);
        }
    }

    fn assign(&self, slot: &ImageSlot, image: Result<Image, String>) {
        let before = self.assigned().insert(slot.clone(), image.clone().ok());
        let has_moved = before.flatten() != image.clone().ok();
        self.sandbox.set_image(slot.clone(), image);
        if has_moved {
            self.moved.send_replace(());
        }
    }

    fn assigned(&self) -> MutexGuard<'_, HashMap<ImageSlot, Option<Image>>> {
        self.assigned.lock()
    }
}

pub(super) struct Pin {
    pin: String,
    images: Arc<Images>,
    doubts: watch::Receiver<()>,
    proven: Option<Image>,
}

impl Pin {
    pub(super) fn new(pin: String, images: Arc<Images>) -> Self {
        Self {
            pin,
            doubts: images.doubted.subscribe(),
            images,
            proven: None,
        }
    }

    async fn prove(&mut self) -> Result<Image, SandboxError> {
        let image = self.images.sandbox.resolve(&self.pin).await?;
        if self.proven.as_ref() != Some(&image) {
            self.images.sandbox.prove(&image).await?;
        }
        Ok(self.proven.insert(image).clone())
    }

    /// Leaves each slot on its old image if that is still there. Returns one such image.
    async fn fall_back(&self, slots: &BTreeSet<ImageSlot>, reason: &str) -> Option<String> {
        let mut present: HashMap<String, bool> = HashMap::new();
        for slot in slots {
            let old = self.images.assigned().get(slot).cloned().flatten();
            if let Some(old) = old.as_ref().filter(|old| !present.contains_key(&old.id)) {
                present.insert(
                    old.id.clone(),
                    self.images.sandbox.resolve(&old.id).await.is_ok(),
                );
            }
            self.images.assign(
                slot,
                old.filter(|old| present[&old.id])
                    .ok_or_else(|| reason.to_owned()),
            );
        }
        present
            .into_iter()
            .filter_map(|(id, is_present)| is_present.then_some(id))
            .min()
    }
}

impl Resource for Pin {
    fn reconcile<'a>(&'a mut self, spec: &'a Spec) -> BoxFuture<'a, Result<String, Failure>> {
        let Spec::Image(slots) = spec else {
            unreachable!("an image is given an image's spec")
        };
        Box::pin(async move {
            match self.prove().await {
                Ok(image) => {
                    for slot in slots {
                        self.images.assign(slot, Ok(image.clone()));
                    }
                    // Ready means that a job would find its container waiting. A failure is the
                    // pool's to report.
                    let _ = self.images.sandbox.maintain_pool().await;
                    Ok(image.id)
                }
                Err(error) => {
                    let kept = self.fall_back(slots, &error.to_string()).await;
                    Err(Failure::stall("ImageUnavailable", error).keeping(kept))
                }
            }
        })
    }

    fn disturbed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async { _ = self.doubts.changed().await })
    }
}
