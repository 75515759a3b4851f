//! Splits code into coloured tokens, with the grammars that Typst bundles.

use syntect::parsing::{ParseState, Scope, ScopeStack};
use typst::text::RAW_SYNTAXES;
use unicode_width::UnicodeWidthStr;

use crate::render::document::{CodeLine, Token};

/// Some grammars take quadratic time on a line; from a longer one on, a block stays plain.
const MAX_LINE_BYTES: usize = 2000;
/// For the whole document. Code past it stays plain.
const MAX_HIGHLIGHTED_BYTES: usize = 1 << 20;
const TAB_WIDTH: usize = 4;

const fn token(name: &'static str, on_light: &'static str, on_dark: &'static str) -> Token {
    Token {
        name,
        on_light,
        on_dark,
    }
}

/// Each token with the TextMate scopes that it stands for.
pub const TOKENS: [(Token, &str); 6] = [
    (token("comment", "69727d", "98a2ad"), "comment meta.diff"),
    (
        token("name", "6f42c1", "cbb0f5"),
        "entity.name support.function variable.function",
    ),
    (
        token("string", "1a7340", "8fd6a4"),
        "string markup.inserted",
    ),
    (
        token("keyword", "b8264a", "f58fa3"),
        "keyword storage markup.deleted",
    ),
    (
        token("constant", "0b5cad", "84bdf7"),
        "constant variable.language markup.heading",
    ),
    (
        token("kind", "94520a", "f0b877"),
        "support.type support.class entity.other meta.mapping.key",
    ),
];

pub struct Highlighter {
    scopes: Vec<(Scope, Token)>,
    budget: usize,
}

impl Highlighter {
    pub fn new() -> Self {
        let scopes = TOKENS.iter().flat_map(|(token, scopes)| {
            scopes
                .split(' ')
                .flat_map(Scope::new)
                .map(|scope| (scope, *token))
        });
        Self {
            scopes: scopes.collect(),
            budget: MAX_HIGHLIGHTED_BYTES,
        }
    }

    pub fn lines(&mut self, code: &str, language: &str) -> Vec<CodeLine> {
        let mut state = parser_for(language).map(|parser| (parser, ScopeStack::new()));
        let highlight = |line| {
            let line = expand_tabs(line);
            let tokens = state
                .as_mut()
                .and_then(|(parser, stack)| self.line(&line, parser, stack));
            tokens.unwrap_or_else(|| {
                state = None;
                vec![(None, line)]
            })
        };
        code.lines().map(highlight).collect()
    }

    fn line(
        &mut self,
        line: &str,
        parser: &mut ParseState,
        stack: &mut ScopeStack,
    ) -> Option<CodeLine> {
        if line.len() > MAX_LINE_BYTES {
            return None;
        }
        self.budget = self.budget.checked_sub(line.len())?;
        let mut tokens = CodeLine::new();
        let mut start = 0;
        for (end, change) in parser.parse_line(line, &RAW_SYNTAXES).ok()? {
            self.push(&mut tokens, line.get(start..end)?, stack);
            stack.apply(&change).ok()?;
            start = end;
        }
        self.push(&mut tokens, &line[start..], stack);
        Some(tokens)
    }

    fn push(&self, tokens: &mut CodeLine, text: &str, stack: &ScopeStack) {
        if text.is_empty() {
            return;
        }
        let token = stack.as_slice().iter().rev().find_map(|scope| {
            let known = self
                .scopes
                .iter()
                .find(|(prefix, _)| prefix.is_prefix_of(*scope));
            known.map(|(_, token)| *token)
        });
        match tokens.last_mut() {
            // Spaces have no colour, and fewer pieces typeset faster.
            Some((last, joined)) if *last == token || text.trim().is_empty() => {
                joined.push_str(text);
            }
            _ => tokens.push((token, text.to_owned())),
        }
    }
}

fn parser_for(language: &str) -> Option<ParseState> {
    let language = match language.to_lowercase().as_str() {
        "" | "text" | "txt" | "plaintext" => return None,
        "shell" | "console" => "bash",
        "golang" => "go",
        "csharp" => "cs",
        "jsx" => "tsx",
        "jsonc" => "json",
        _ => language,
    };
    RAW_SYNTAXES
        .find_syntax_by_token(language)
        .map(ParseState::new)
}

fn expand_tabs(line: &str) -> String {
    let mut pieces = line.split('\t');
    let mut previous = pieces.next().unwrap_or_default();
    let mut expanded = previous.to_owned();
    for piece in pieces {
        expanded.push_str(&" ".repeat(TAB_WIDTH - previous.width() % TAB_WIDTH));
        expanded.push_str(piece);
        previous = piece;
    }
    expanded
}
