//! The daemon's own secrets, which are found by their values whatever they look like.

use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use indexmap::IndexSet;
use parking_lot::{Mutex, MutexGuard};
use secrecy::{ExposeSecret, SecretString};

use super::{Finding, Kind, fold::Folded};

/// A shorter one, such as the `ollama` that stands in for a key, is also an ordinary word.
const SHORTEST: usize = 8;
const MOST_RETIRED: usize = 256;

#[derive(Default)]
pub(super) struct Secrets(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The longest unseen first.
    values: IndexSet<String>,
    /// Built at the first search after a change.
    searcher: Option<Arc<AhoCorasick>>,
}

impl Secrets {
    pub fn learn(&self, current: impl Iterator<Item = SecretString>) {
        let current: Vec<SecretString> = current.collect();
        let mut known = self.known();
        for value in current.iter().map(ExposeSecret::expose_secret) {
            if !known.values.shift_remove(value) {
                known.searcher = None;
            }
            known.values.insert(value.into());
        }
        let excess = (known.values.len()).saturating_sub(current.len() + MOST_RETIRED);
        known.values.drain(..excess);
    }

    pub fn find(&self, folded: &[u8]) -> Vec<Finding> {
        let searcher = {
            let Known { values, searcher } = &mut *self.known();
            if values.is_empty() {
                return Vec::new();
            }
            searcher
                .get_or_insert_with(|| Arc::new(build(values)))
                .clone()
        };
        (searcher.find_iter(folded))
            .map(|found| Finding {
                kind: Kind::Credential,
                span: found.range(),
            })
            .collect()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock()
    }
}

/// Finds each value as it is, inside a URL, and inside JSON, which may itself be inside JSON.
fn build(values: &IndexSet<String>) -> AhoCorasick {
    let spellings = values.iter().flat_map(|value| {
        let in_json = escaped(value);
        let in_url = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        [value.clone(), escaped(&in_json), in_json, in_url]
    });
    let patterns: IndexSet<Vec<u8>> = spellings
        .map(|spelling| Folded::new(&spelling).bytes)
        .filter(|folded| folded.iter().filter(|byte| byte.is_ascii_graphic()).count() >= SHORTEST)
        .collect();
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(patterns)
        .expect("secrets are far below the searcher's limits")
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}
