//! Reads the images of a thread for a model that can see, and names those that it is not sent.

use std::{borrow::Cow, collections::HashMap};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use tokio::io::AsyncReadExt;

use super::{Image, Message};
use crate::artifact::Blobs;

/// In base64 this is Anthropic's limit of 5 MiB, the lowest among the providers.
pub const LARGEST_IMAGE: u64 = (5 << 20) / 4 * 3;
/// The newest are sent. Together they stay within a request's 32 MB.
const MOST_IMAGES: usize = 6;
const MEDIA_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];

/// Base64, by blob key.
#[derive(Default)]
pub(super) struct Images(HashMap<String, String>);

pub(super) struct Encoded<'a> {
    pub media_type: &'a str,
    pub base64: &'a str,
}

impl Encoded<'_> {
    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

impl Images {
    pub(super) async fn read(blobs: &Blobs, messages: &[Message]) -> Self {
        let newest_first = messages.iter().rev().flat_map(|message| match message {
            Message::User { images, .. } => images.iter().rev(),
            _ => [].iter().rev(),
        });
        let mut encoded = HashMap::new();
        for image in Vec::from_iter(newest_first.take(MOST_IMAGES)) {
            match encode(blobs, image).await {
                Ok(base64) => _ = encoded.insert(image.blob.clone(), base64),
                Err(error) => log::debug!("the image {} is not sent: {error:#}", image.blob),
            }
        }
        Self(encoded)
    }

    /// A user message as the model gets it.
    pub(super) fn message<'a>(
        &'a self,
        text: &'a str,
        images: &'a [Image],
    ) -> (Cow<'a, str>, Vec<Encoded<'a>>) {
        let sent = Vec::from_iter(images.iter().filter_map(|image| {
            Some(Encoded {
                media_type: &image.media_type,
                base64: self.0.get(&image.blob)?,
            })
        }));
        let text = match images.len() - sent.len() {
            0 => text.into(),
            unseen => format!("{text}\n[Attached images that you cannot see: {unseen}]").into(),
        };
        (text, sent)
    }
}

async fn encode(blobs: &Blobs, image: &Image) -> Result<String> {
    let is_known = MEDIA_TYPES.contains(&image.media_type.as_str());
    ensure!(is_known, "models do not read {}", image.media_type);
    let mut bytes = Vec::new();
    let content = blobs.open(&image.blob).await?;
    (content.take(LARGEST_IMAGE + 1).read_to_end(&mut bytes)).await?;
    ensure!(bytes.len() as u64 <= LARGEST_IMAGE, "it is too large");
    Ok(STANDARD.encode(bytes))
}
