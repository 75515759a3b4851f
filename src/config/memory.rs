//! The `memory` keys.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::SecretRef;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// The base URL of an OpenAI-compatible embeddings API. Unset, search goes by words alone.
    pub embedding_endpoint: Option<Url>,
    /// The embedding model's name there. Changing it embeds all of memory again, in the background.
    pub embedding_model: Option<String>,
    /// The environment variable, or systemd credential, that holds that API's key.
    pub embedding_api_key_env: Option<String>,
    /// The file that holds that API's key.
    pub embedding_api_key_file: Option<PathBuf>,
}

impl MemorySettings {
    pub fn api_key(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.embedding_api_key_env, &self.embedding_api_key_file)
    }
}
