//! The output guard: what comes from outside is screened before a model reads it.
//!
//! It works on copies of text. It knows no file, so it cannot alter one.

mod encoded;
mod fold;
mod matcher;
mod rules;
mod secrets;

use std::{ops::Range, sync::Arc};

use anyhow::{Result, ensure};

use self::{fold::Folded, secrets::Secrets};
pub use crate::store::findings::{Findings, Kind};
use crate::{config::Tree, cpu::offload_work};

#[derive(Clone, Default)]
pub struct Guard {
    secrets: Arc<Secrets>,
}

pub struct Screened {
    pub text: String,
    pub findings: Findings,
}

struct Finding {
    kind: Kind,
    span: Range<usize>,
}

impl Guard {
    /// Reads the secrets that the tree names. Their earlier values stay known.
    pub fn learn_secrets(&self, tree: &Tree) {
        let readable = (tree.secrets().into_iter()).filter_map(|secret| secret.read().ok());
        self.secrets.learn(readable);
    }

    /// For all text from outside that a model is to read. Never for what a person typed.
    /// JSON stays JSON.
    pub fn screen(&self, text: &str) -> Screened {
        offload_work(text.len(), || redact(text, self.find(text)))
    }

    /// For text that is kept or shown to people, to whom an injection is evidence.
    pub fn without_credentials(&self, text: &str) -> Screened {
        offload_work(text.len(), || {
            let mut found = self.find(text);
            found.retain(|finding| finding.kind == Kind::Credential);
            redact(text, found)
        })
    }

    fn find(&self, text: &str) -> Vec<Finding> {
        let folded = Folded::new(text);
        let mut found = self.find_plain(&folded);
        found.extend(encoded::find(&folded.bytes, |decoded| {
            let inside = self.find_plain(&Folded::new(decoded)).into_iter();
            inside.map(|finding| finding.kind).min()
        }));
        for finding in &mut found {
            finding.span = folded.in_original(&finding.span);
        }
        found.extend(folded.hidden);
        found
    }

    fn find_plain(&self, folded: &Folded) -> Vec<Finding> {
        let mut found = matcher::find(folded);
        found.extend(self.secrets.find(&folded.bytes));
        found
    }
}

/// Findings of one kind that overlap count once.
fn redact(text: &str, mut found: Vec<Finding>) -> Screened {
    found.sort_by_key(|finding| (finding.span.start, finding.kind));
    let mut screened = Screened {
        text: String::with_capacity(text.len()),
        findings: Findings::default(),
    };
    let mut counted_to = [0; 4];
    let mut copied_to = 0;
    for Finding { kind, span } in found {
        let counted_to = &mut counted_to[kind as usize];
        if span.start >= *counted_to {
            screened.findings.add(kind, 1);
        }
        *counted_to = span.end.max(*counted_to);
        if let Some(marker) = kind.marker() {
            if span.start >= copied_to {
                screened.text += &text[copied_to..span.start];
                screened.text += marker;
            }
            copied_to = span.end.max(copied_to);
        }
    }
    screened.text += &text[copied_to..];
    screened
}

/// How many redaction markers a text holds.
pub fn markers(text: &str) -> usize {
    let markers = [Kind::Credential, Kind::Injection].map(Kind::marker);
    (markers.into_iter().flatten())
        .map(|marker| text.matches(marker).count())
        .sum()
}

/// A model that saw a redacted copy must not save that copy over the real text.
pub fn check_replacement(old: &str, new: &str) -> Result<()> {
    ensure!(
        markers(new) <= markers(old),
        "this would write a [REDACTED:…] marker over real content. The marker only hides text \
         from you, and the original is intact: change the parts around it"
    );
    Ok(())
}
