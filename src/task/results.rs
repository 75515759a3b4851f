//! What the steps so far have answered, as gates and later steps see it.

use std::collections::{BTreeMap, HashMap};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::{Map, Value};

use super::Outcome;
use crate::workflow::Gate;

/// A prompt holds the results of this many latest steps, whatever their size. The branches of a
/// parallel step count as one step.
const MIN_STEPS_IN_PROMPT: usize = 8;
/// It holds older results too while all of them together have at most this size.
const MAX_RESULT_BYTES_IN_PROMPT: usize = 16 << 10;
/// The heading of a result, apart from the step's id.
const HEADING_BYTES: usize = 32;

pub(super) struct StepResult {
    pub step: String,
    /// Shared by a parallel step and its branches.
    pub visit: i64,
    pub outcome: Outcome,
    /// A successful parallel step, whose text is for gates. Its branches have their own results.
    pub is_aggregate: bool,
}

/// The latest result of each step.
#[derive(Default)]
pub(super) struct Results {
    by_sequence: BTreeMap<u64, StepResult>,
    sequence_by_step: HashMap<String, u64>,
}

impl Results {
    pub(super) fn record(&mut self, result: StepResult) {
        let sequence = (self.by_sequence.last_key_value()).map_or(0, |(last, _)| last + 1);
        if let Some(previous) = self.sequence_by_step.insert(result.step.clone(), sequence) {
            self.by_sequence.remove(&previous);
        }
        self.by_sequence.insert(sequence, result);
    }

    /// Oldest first, without aggregates.
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &StepResult> {
        (self.by_sequence.values()).filter(|result| !result.is_aggregate)
    }

    /// The latest results that a prompt holds, oldest first, and the newest of those that it omits.
    pub(super) fn select_for_prompt(&self) -> (Vec<&StepResult>, Option<&StepResult>) {
        let mut selected: Vec<&StepResult> = Vec::new();
        let (mut step_count, mut size_bytes) = (0, 0);
        let newest_omitted = self.iter().rev().find(|&result| {
            let (Ok(text) | Err(text)) = &result.outcome;
            step_count += usize::from(selected.last().is_none_or(|it| it.visit != result.visit));
            size_bytes += HEADING_BYTES + result.step.len() + text.len();
            let is_omitted =
                step_count > MIN_STEPS_IN_PROMPT && size_bytes > MAX_RESULT_BYTES_IN_PROMPT;
            if !is_omitted {
                selected.push(result);
            }
            is_omitted
        });
        selected.reverse();
        (selected, newest_omitted)
    }

    /// The variables of `gates`: the latest result's own keys, then `result` and `steps`. Only the
    /// results that they read are parsed. `candidate` is a step's id and its unrecorded answer.
    pub(super) fn build_gate_scope(
        &self,
        gates: &[Gate],
        candidate: Option<(&str, &str)>,
    ) -> Map<String, Value> {
        let parse = |text: &str| json_in(text).unwrap_or_else(|| text.into());
        let parse_result = |result: &StepResult| {
            let (Ok(text) | Err(text)) = &result.outcome;
            parse(text)
        };
        let referenced: Option<Vec<Vec<&str>>> = (gates
            .iter()
            .map(|gate| gate.condition.list_referenced_steps()))
        .collect();
        let referenced: Vec<&StepResult> = match referenced {
            Some(ids) => (ids.into_iter().flatten())
                .filter_map(|id| self.by_sequence.get(self.sequence_by_step.get(id)?))
                .collect(),
            None => self.by_sequence.values().collect(),
        };
        let mut steps: Map<String, Value> = (referenced.into_iter())
            .map(|result| (result.step.clone(), parse_result(result)))
            .collect();
        let latest = match candidate {
            Some((step, answer)) => {
                let value = parse(answer);
                steps.insert(step.into(), value.clone());
                value
            }
            None => (self.by_sequence.values().next_back()).map_or(Value::Null, parse_result),
        };
        let mut scope = latest.as_object().cloned().unwrap_or_default();
        scope.entry("result").or_insert(latest);
        scope.insert("steps".into(), steps.into());
        scope
    }
}

/// The JSON in an answer: all of it, the object that it ends with, its last code block that holds
/// an object or a list, or the object that it starts with.
pub(super) fn json_in(answer: &str) -> Option<Value> {
    let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
    let at_the_end = || parse(last_braces(answer.trim_end())?);
    let in_last_block = || {
        (code_blocks(answer).iter().rev())
            .filter_map(|block| parse(block))
            .find(|value| value.is_object() || value.is_array())
    };
    let at_the_start = || {
        let mut values = serde_json::Deserializer::from_str(answer).into_iter::<Value>();
        values.next()?.ok().filter(Value::is_object)
    };
    parse(answer)
        .or_else(at_the_end)
        .or_else(in_last_block)
        .or_else(at_the_start)
}

/// From the `{` that matches the `}` with which a text ends. Braces in JSON strings do not count.
fn last_braces(text: &str) -> Option<&str> {
    let (mut depth, mut is_in_string) = (1_usize, false);
    let bytes = text.strip_suffix('}')?.as_bytes();
    for (at, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'"' => {
                let backslashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\');
                is_in_string ^= backslashes.count().is_multiple_of(2);
            }
            _ if is_in_string => {}
            b'}' => depth += 1,
            b'{' if depth == 1 => return Some(&text[at..]),
            b'{' => depth -= 1,
            _ => {}
        }
    }
    None
}

fn code_blocks(markdown: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut open = None;
    for event in Parser::new(markdown) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(_)), _) => open = Some(String::new()),
            (Event::Text(text), Some(block)) => block.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn record_answer(results: &mut Results, step: &str, visit: i64, size_bytes: usize) {
        results.record(StepResult {
            step: step.into(),
            visit,
            outcome: Ok("x".repeat(size_bytes)),
            is_aggregate: false,
        });
    }

    #[test]
    fn the_branches_of_a_parallel_step_count_as_one_step() {
        let mut results = Results::default();
        for index in 0..50 {
            record_answer(&mut results, &format!("branch{index}"), 1, 10_000);
        }
        let (selected, omitted) = results.select_for_prompt();
        assert_eq!((selected.len(), omitted.is_none()), (50, true));
    }

    #[test]
    fn a_prompt_holds_a_bounded_suffix_of_the_latest_results() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut results = Results::default();
        for visit in 0..1000 {
            let size_bytes = random.choice([0, 10, 100, 1000, 9000]).unwrap();
            record_answer(
                &mut results,
                &format!("s{}", random.u8(..)),
                visit,
                size_bytes,
            );
            let (selected, omitted) = results.select_for_prompt();
            let all = Vec::from_iter(results.iter().map(|result| result.visit));
            let (older, suffix) = all.split_at(all.len() - selected.len());
            assert!(selected.iter().map(|result| &result.visit).eq(suffix));
            assert_eq!(omitted.map(|result| &result.visit), older.last());
            assert!(selected.len() >= MIN_STEPS_IN_PROMPT.min(all.len()));
            let total: usize = (selected.iter())
                .map(|it| it.outcome.as_ref().unwrap().len())
                .sum();
            assert!(selected.len() <= MIN_STEPS_IN_PROMPT || total <= MAX_RESULT_BYTES_IN_PROMPT);
        }
    }

    #[test]
    fn json_is_found_however_a_model_wraps_it() {
        for answer in [
            r#"{"ok": true}"#,
            "First:\n```json\n{\"ok\": false}\n```\nBut finally:\n```json\n{\"ok\": true}\n```\nDone.",
            "I checked {all of it}.\n{\"ok\": true}",
            "It claims:\n```json\n{\"ok\": false}\n```\nMy verdict: {\"ok\": true}\n",
            "```json\n{\"ok\": true}\n```\nThe exit status was:\n```\n0\n```",
            "{\"ok\": true}\n\nAsk if you need more.",
            &format!("{}{{\"ok\": true}}", "fn f() {}\n".repeat(500)),
        ] {
            assert_eq!(json_in(answer), Some(json!({"ok": true})), "{answer}");
        }
        assert_eq!(json_in("Looks fine."), None);
        let awkward = json!({"a": {"b": "} \" {"}, "c": "\\"});
        assert_eq!(json_in(&format!("A 5\" nail. {awkward}")), Some(awkward));
    }
}
