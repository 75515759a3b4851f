//! How a generation's files differ from those of the one before it.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Serialize;
use similar::TextDiff;

use super::{ApiError, Principal, Shared, extract::Path};
use crate::{
    config::{ChangeKind, Files},
    refusal::Refusal,
    store::Access,
};

/// After this, the rest of a diff is right but not the shortest.
const EFFORT: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub(super) struct FileDiff {
    path: String,
    kind: ChangeKind,
    /// The hunks of a unified diff.
    diff: String,
}

pub(super) async fn get(
    State(api): Shared,
    principal: Principal,
    Path(number): Path<i64>,
) -> Result<Json<Vec<FileDiff>>, ApiError> {
    principal.require_everywhere(Access::Read)?;
    let new = (api.store.generation_files(number).await?)
        .ok_or_else(|| Refusal::NotFound(format!("there is no generation {number}")))?;
    let old = (api.store.generation_files(number - 1).await?).unwrap_or_default();
    Ok(Json(
        tokio::task::spawn_blocking(move || diffs(&old, &new)).await?,
    ))
}

fn diffs(old: &Files, new: &Files) -> Vec<FileDiff> {
    let mut texts = BTreeMap::<&str, [Option<&str>; 2]>::new();
    for (side, files) in [old, new].into_iter().enumerate() {
        for (path, text) in files.iter() {
            texts.entry(path).or_default()[side] = Some(text);
        }
    }
    let deadline = Instant::now() + EFFORT;
    let differing = texts.into_iter().filter(|(_, [old, new])| old != new);
    differing
        .map(|(path, [old, new])| FileDiff {
            path: path.into(),
            kind: match (old, new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Removed,
                _ => ChangeKind::Changed,
            },
            diff: TextDiff::configure()
                .deadline(deadline)
                .diff_lines(old.unwrap_or_default(), new.unwrap_or_default())
                .unified_diff()
                .missing_newline_hint(false)
                .to_string(),
        })
        .collect()
}
