//! What the output guard finds, counted as the audit trail keeps it and people are shown it.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The gravest first.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Credential,
    Injection,
    Encoded,
    Link,
}

impl Kind {
    /// What takes the place of a finding of high severity. A warning has none.
    pub(crate) fn marker(self) -> Option<&'static str> {
        match self {
            Self::Credential => Some("[REDACTED:credential]"),
            Self::Injection => Some("[REDACTED:injection]"),
            Self::Encoded | Self::Link => None,
        }
    }

    pub fn is_high(self) -> bool {
        self.marker().is_some()
    }
}

/// Shown like `1 high (credential), 2 warn`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Findings(BTreeMap<Kind, usize>);

impl Findings {
    pub fn count(&self, kind: Kind) -> usize {
        self.0.get(&kind).copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The last line of a reply, if anything was found.
    pub fn footer(&self) -> Option<String> {
        (!self.is_empty()).then(|| format!("output_guard: {self}"))
    }

    pub(crate) fn add(&mut self, kind: Kind, count: usize) {
        *self.0.entry(kind).or_default() += count;
    }
}

impl FromIterator<Findings> for Findings {
    fn from_iter<I: IntoIterator<Item = Findings>>(parts: I) -> Self {
        let mut total = Self::default();
        for (kind, count) in parts.into_iter().flat_map(|part| part.0) {
            total.add(kind, count);
        }
        total
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (high, warned): (Vec<Kind>, Vec<Kind>) = self.0.keys().partition(|kind| kind.is_high());
        let total = |kinds: &[Kind]| kinds.iter().map(|kind| self.count(*kind)).sum::<usize>();
        let mut parts = Vec::new();
        if !high.is_empty() {
            let names: Vec<String> = high.iter().map(Kind::to_string).collect();
            parts.push(format!("{} high ({})", total(&high), names.join(", ")));
        }
        if !warned.is_empty() {
            parts.push(format!("{} warn", total(&warned)));
        }
        f.write_str(&parts.join(", "))
    }
}
