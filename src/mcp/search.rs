//! Finding tools by the words of their names and descriptions.

use std::sync::Arc;

use super::McpTool;

/// A word in the name counts as much as this many in the description.
const NAME_WEIGHT: f64 = 3.0;
const MOST_TERMS: usize = 32;

/// The best matches first. A rare word counts for more than one that most tools have.
pub fn search<'a>(tools: &'a [Arc<McpTool>], query: &str, most: usize) -> Vec<&'a McpTool> {
    let stems = |text: &str| words(text).into_iter().map(stem).collect::<Vec<_>>();
    let texts: Vec<_> = tools
        .iter()
        .map(|tool| (stems(&tool.full_name), stems(&tool.definition.description)))
        .collect();
    let is_named = |tool: &McpTool| {
        [&tool.definition.name, &tool.own_name]
            .iter()
            .any(|name| *name == query.trim())
    };
    let mut scores: Vec<f64> = tools
        .iter()
        .map(|tool| if is_named(tool) { f64::INFINITY } else { 0.0 })
        .collect();
    for term in stems(query).iter().take(MOST_TERMS) {
        let has = |words: &[String]| {
            let matches =
                |word: &String| word == term || (term.len() > 3 && word.starts_with(term));
            f64::from(words.iter().any(matches))
        };
        let weights: Vec<f64> = texts
            .iter()
            .map(|(name, description)| NAME_WEIGHT * has(name) + has(description))
            .collect();
        let holders = weights.iter().filter(|weight| **weight > 0.0).count();
        let rarity = (1.0 + tools.len() as f64 / holders.max(1) as f64).ln();
        for (score, weight) in scores.iter_mut().zip(weights) {
            *score += weight * rarity;
        }
    }
    let mut ranked: Vec<_> = scores
        .into_iter()
        .zip(tools)
        .filter(|(score, _)| *score > 0.0)
        .collect();
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    ranked
        .into_iter()
        .take(most)
        .map(|(_, tool)| &**tool)
        .collect()
}

/// The lower-case words of prose, or of a name in snake, kebab or camel case.
pub fn words(text: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lowercase = false;
    for character in text.chars() {
        if !character.is_alphanumeric() || (after_lowercase && character.is_uppercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| character.is_alphanumeric()) {
            word.extend(character.to_lowercase());
        }
        after_lowercase = character.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Enough for `issues` to find `issue`, and `creating` to find `create`.
fn stem(mut word: String) -> String {
    let stem = ["ing", "ies", "es", "ed", "s", "e", "y"]
        .iter()
        .find_map(|end| word.strip_suffix(end).filter(|stem| stem.len() > 2));
    word.truncate(stem.map_or(word.len(), str::len));
    word
}
