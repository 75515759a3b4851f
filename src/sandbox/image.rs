//! Turning a pin into an image, and which image each place in the tree runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde::Deserialize;
use tokio::{sync::watch, time::timeout};

use super::{SandboxError, podman};
use crate::config::ImageSlot;

const TOOLS_LABEL: &str = "io.vornik.sandbox-tools";
/// How long a job waits for the reconciler to resolve a new pin.
const RESOLVE_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// 64 hexadecimal digits.
    pub id: String,
    /// The commands that its label declares.
    pub tools: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Inspected {
    id: String,
    digest: String,
    repo_digests: Option<Vec<String>>,
    labels: Option<BTreeMap<String, String>>,
}

impl Inspected {
    /// podman also looks an ID up as a name, and anyone can give an image any name.
    fn matches(&self, pin: &str) -> bool {
        if let Some((_, digest)) = pin.split_once('@') {
            let mut known = self.repo_digests.iter().flatten();
            return self.digest == digest
                || known.any(|known| known.ends_with(&format!("@{digest}")));
        }
        match pin.strip_prefix("sha256:") {
            Some(id) => self.id.starts_with(id),
            None if pin.len() >= 12 && pin.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                self.id.starts_with(pin)
            }
            None => true,
        }
    }
}

impl Image {
    pub(super) async fn resolve(pin: &str) -> Result<Self, SandboxError> {
        let [found]: [Inspected; 1] = podman::call_json(&["image", "inspect", "--", pin])
            .await
            .map_err(|error| podman::name_missing_image(error, pin))?;
        if !found.matches(pin) {
            let (pin, found) = (pin.into(), found.id);
            return Err(SandboxError::WrongImage { pin, found });
        }
        let label = found.labels.unwrap_or_default().remove(TOOLS_LABEL);
        let tools = label.iter().flat_map(|label| label.split(','));
        let tools = tools.map(str::trim).filter(|tool| !tool.is_empty());
        Ok(Self {
            id: found.id,
            tools: tools.map(String::from).collect(),
        })
    }

    pub(super) fn require(&self, tools: &[&'static str]) -> Result<(), SandboxError> {
        match tools.iter().find(|tool| !self.tools.contains(**tool)) {
            Some(tool) => Err(SandboxError::NotInImage(tool)),
            None => Ok(()),
        }
    }
}

#[derive(Default)]
pub(super) struct Slots(watch::Sender<BTreeMap<ImageSlot, Result<Image, String>>>);

impl Slots {
    pub fn set(&self, slot: ImageSlot, image: Result<Image, String>) {
        self.0.send_modify(|slots| drop(slots.insert(slot, image)));
    }

    pub fn forget(&self, slot: &ImageSlot) {
        self.0.send_modify(|slots| drop(slots.remove(slot)));
    }

    /// The slot's image, which must declare `tools`.
    pub async fn get(
        &self,
        slot: &ImageSlot,
        tools: &[&'static str],
    ) -> Result<Image, SandboxError> {
        let mut slots = self.0.subscribe();
        let set = slots.wait_for(|slots| slots.contains_key(slot));
        let image = match timeout(RESOLVE_WAIT, set).await {
            Ok(Ok(slots)) => slots[slot].clone(),
            _ => Err(format!("the image for `{slot}` has not been resolved")),
        };
        let image = image.map_err(SandboxError::Unavailable)?;
        image.require(tools)?;
        Ok(image)
    }

    pub fn default_image(&self) -> Option<Image> {
        self.0.borrow().get(&ImageSlot::Default)?.clone().ok()
    }

    pub fn is_pinned(&self, image_id: &str) -> bool {
        let slots = self.0.borrow();
        slots.values().flatten().any(|image| image.id == image_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_or_digest_matches_only_the_image_that_has_it() {
        let image = Inspected {
            id: "0123456789abcdef".into(),
            digest: "sha256:aa".into(),
            repo_digests: Some(vec!["example.com/agent@sha256:bb".into()]),
            labels: None,
        };
        for pin in ["a:1", "0123456789ab", "a@sha256:aa", "a@sha256:bb"] {
            assert!(image.matches(pin), "{pin}");
        }
        for pin in ["ffffffffffff", "sha256:ff", "a@sha256:b"] {
            assert!(!image.matches(pin), "{pin}");
        }
    }
}
