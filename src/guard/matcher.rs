//! Applies the rules in one pass: a search for their first words, then each rule only where its
//! word stands. A rule is compiled when its word is first seen.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex_automata::{Anchored, Input, meta::Regex, util::syntax};

use super::{
    Finding, Kind,
    fold::Folded,
    rules::{GAP, RULES, Rule, WORD},
};

/// What an injection asks for follows its opening, so the rest of its line goes too, up to this.
const LONGEST_DEMAND: usize = 400;

struct Openings {
    searcher: AhoCorasick,
    /// For each of the searcher's patterns, its place in `RULES`.
    rules: Vec<usize>,
}

static OPENINGS: LazyLock<Openings> = LazyLock::new(|| {
    let (words, rules): (Vec<&str>, Vec<usize>) = (RULES.iter().enumerate())
        .flat_map(|(place, rule)| rule.openings.iter().map(move |word| (*word, place)))
        .unzip();
    let searcher = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .prefilter(false)
        .build(words)
        .expect("constant words");
    Openings { searcher, rules }
});

static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

pub(super) fn find(folded: &Folded) -> Vec<Finding> {
    let text = &folded.bytes[..];
    let mut found = Vec::new();
    // No rule reads again what it has matched, which keeps the time linear.
    let mut matched_to = [0; RULES.len()];
    for opening in OPENINGS.searcher.find_overlapping_iter(text) {
        let place = OPENINGS.rules[opening.pattern().as_usize()];
        if opening.start() < matched_to[place] || !folded.starts_word(opening.start()) {
            continue;
        }
        let rule = &RULES[place];
        let rest = COMPILED[place].get_or_init(|| compile(rule));
        let input = (Input::new(text).range(opening.end()..)).anchored(Anchored::Yes);
        let Some(whole) = rest.search_half(&input) else {
            continue;
        };
        matched_to[place] = whole.offset();
        let mut groups = rest.create_captures();
        rest.search_captures(&input.range(opening.end()..whole.offset()), &mut groups);
        let mut span =
            (groups.get_group(1)).map_or(opening.start()..whole.offset(), |part| part.range());
        if !(rule.confirms)(&text[span.clone()]) {
            continue;
        }
        if rule.kind == Kind::Injection {
            let demand = text[span.end..].iter().take(LONGEST_DEMAND);
            span.end += demand.take_while(|byte| !b"\r\n\"".contains(byte)).count();
        }
        found.push(Finding {
            kind: rule.kind,
            span,
        });
    }
    found
}

fn compile(rule: &Rule) -> Regex {
    let pattern = rule.rest.replace('…', WORD).replace(' ', GAP);
    let syntax = syntax::Config::new()
        .case_insensitive(true)
        .unicode(false)
        .utf8(false);
    Regex::builder()
        .syntax(syntax)
        .configure(
            Regex::config()
                .utf8_empty(false)
                .dfa(false)
                .onepass(false)
                .auto_prefilter(false),
        )
        .build(&pattern)
        .expect("a constant pattern")
}
