//! Search that always answers: by meaning and words together, else by words, else by substring.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Memory, embedder::Target, terms};
use crate::store::Passage;

const DEFAULT_RESULTS: usize = 5;
const MOST_RESULTS: usize = 25;
/// How deep each ranking goes before they are fused.
const RANKED: usize = 50;
/// Reciprocal rank fusion's usual constant.
const FUSION_DAMPING: f64 = 60.0;
const LONGEST_QUERY: usize = 1000;
const MOST_TERMS: usize = 32;
/// How many chunks one search scores by words. Terms that are commoner say little.
const MOST_SCORED: i64 = 4000;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Semantic,
    FullText,
    Substring,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub tier: Tier,
    /// Why the results may be less precise. Always set on a fallback tier.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    pub results: Vec<Passage>,
}

impl Memory {
    pub async fn search(&self, project: &str, query: &str, limit: Option<usize>) -> Found {
        let limit = limit.unwrap_or(DEFAULT_RESULTS).clamp(1, MOST_RESULTS);
        let query = query.trim();
        let query = &query[..query.floor_char_boundary(LONGEST_QUERY)];
        let mut notices = Vec::new();
        // So that what was just added is found. A failure shows below, in the tier that it breaks.
        if tokio::time::timeout(PATIENCE, self.catch_up(project))
            .await
            .is_err()
        {
            notices.push("The newest documents are still being indexed.".into());
        }

        let (tier, ranking) = self.rank(project, query, &mut notices).await;
        let results = async { self.passages(project, &ranking?, limit).await }
            .await
            .unwrap_or_else(|error| {
                notices.push(format!("Memory cannot be read just now: {error:#}."));
                Vec::new()
            });
        Found {
            tier,
            notice: (!notices.is_empty()).then(|| notices.join(" ")),
            results,
        }
    }

    /// By the best tier that works.
    async fn rank(
        &self,
        project: &str,
        query: &str,
        notices: &mut Vec<String>,
    ) -> (Tier, Result<Vec<i64>>) {
        let folded = terms::fold(query);
        let (by_meaning, by_words) = tokio::join!(
            self.by_meaning(project, query),
            self.by_words(project, &folded)
        );
        match (by_meaning, by_words) {
            (Ok((nearest, remark)), by_words) => {
                notices.extend(remark);
                let by_words = by_words.unwrap_or_else(|error| {
                    notices.push(format!("Full-text ranking is left out: {error:#}."));
                    Vec::new()
                });
                (Tier::Semantic, Ok(fuse(&[by_words, nearest])))
            }
            (Err(reason), Ok(ranking)) if !ranking.is_empty() => {
                notices.push(format!("Fallback: full-text search, because {reason:#}."));
                (Tier::FullText, Ok(ranking))
            }
            (Err(reason), by_words) => {
                let words = by_words.map_or_else(
                    |error| format!("failed ({error:#})"),
                    |_| "found nothing".into(),
                );
                notices.push(format!(
                    "Fallback: substring search, because {reason:#} and full-text search {words}."
                ));
                (Tier::Substring, self.by_substring(project, &folded).await)
            }
        }
    }

    /// While a new model catches up, the one before it still serves, if the endpoint has it.
    async fn by_meaning(&self, project: &str, query: &str) -> Result<(Vec<i64>, Option<String>)> {
        let target = self.target().context("no embedding model is set")?;
        ensure!(!query.is_empty(), "the query is empty");
        let mut spaces = self.store.embedding_spaces().await?;
        spaces.retain(|space| space.is_established || space.model == target.model);
        spaces.sort_by_key(|space| !space.is_established);
        let mut failure = None;
        for space in spaces {
            let asked = Target {
                model: space.model.clone(),
                ..target.clone()
            };
            let nearest = async {
                let vector = asked.embed_one(query, PATIENCE).await?;
                self.shared
                    .vectors
                    .nearest(&self.store, project, &space, vector, RANKED)
                    .await
            };
            match nearest.await {
                Ok(nearest) if nearest.is_empty() => {}
                Ok(nearest) => {
                    let own = self.store.project(project);
                    let behind = own.count_chunks_after(space.embedded_through).await?;
                    let remark = "Passages not yet embedded, and found only by their words";
                    let remark = (behind > 0).then(|| format!("{remark}: {behind}."));
                    return Ok((nearest, remark));
                }
                Err(error) => failure = Some(error),
            }
        }
        Err(failure
            .unwrap_or_else(|| anyhow::anyhow!("nothing of this project has been embedded yet")))
    }

    async fn by_words(&self, project: &str, folded: &str) -> Result<Vec<i64>> {
        let prefix = terms::prefix(project);
        let distinct: indexmap::IndexSet<&str> = terms::split(folded).into_iter().collect();
        let mut counted = Vec::new();
        for term in distinct.into_iter().take(MOST_TERMS) {
            let term = format!("{prefix}{term}");
            counted.push((
                self.store.chunks_with_term(&term, MOST_SCORED + 1).await?,
                term,
            ));
        }
        counted.retain(|(count, _)| *count > 0);
        counted.sort();
        let mut scored = 0;
        let rare = counted.iter().take_while(|(count, _)| {
            scored += count;
            scored <= MOST_SCORED
        });
        let all: Vec<&str> = counted.iter().map(|(_, term)| term.as_str()).collect();
        let rank = |terms, needs_all| {
            self.store
                .rank_by_terms(terms, needs_all, MOST_SCORED, RANKED as i64)
        };
        match rare.count() {
            _ if all.is_empty() => Ok(Vec::new()),
            0 => match rank(&all, true).await? {
                none if none.is_empty() => rank(&all, false).await,
                with_all => Ok(with_all),
            },
            rare => rank(&all[..rare], false).await,
        }
    }

    async fn by_substring(&self, project: &str, folded: &str) -> Result<Vec<i64>> {
        match folded {
            "" => Ok(Vec::new()),
            _ => {
                self.store
                    .project(project)
                    .chunks_containing(folded, MOST_RESULTS as i64)
                    .await
            }
        }
    }

    async fn passages(&self, project: &str, ranking: &[i64], limit: usize) -> Result<Vec<Passage>> {
        let mut passages = Vec::new();
        for ids in ranking.chunks(limit) {
            let found = self.store.project(project).passages(ids).await?;
            if found.len() < ids.len() {
                self.shared.vectors.evict(project);
            }
            passages.extend(found);
            if passages.len() >= limit {
                break;
            }
        }
        passages.truncate(limit);
        Ok(passages)
    }
}

/// Reciprocal rank fusion. A tie goes to the newer chunk.
fn fuse(rankings: &[Vec<i64>]) -> Vec<i64> {
    let mut scores: HashMap<i64, f64> = HashMap::new();
    for (place, id) in rankings
        .iter()
        .flat_map(|ranking| ranking.iter().enumerate())
    {
        *scores.entry(*id).or_default() += 1.0 / (FUSION_DAMPING + place as f64);
    }
    let mut fused: Vec<i64> = scores.keys().copied().collect();
    fused.sort_by(|a, b| scores[b].total_cmp(&scores[a]).then(b.cmp(a)));
    fused
}
