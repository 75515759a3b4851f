//! Where each key and value of a YAML text stands. serde_yaml's values carry no positions.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScanError, Span};

const MAX_MOVED_LINES: usize = 64;
const MOVE_BY: usize = 64;

/// A line and a column, both counted from 1.
pub type Position = (usize, usize);

/// Appends one step to a JSON pointer.
pub fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

#[derive(Default)]
pub struct Positions {
    keys: HashMap<String, Position>,
    values: HashMap<String, Position>,
}

enum Next {
    Key,
    ValueOf(String),
    Item(usize),
}

impl Positions {
    /// Covers the text up to its first syntax error. Of a repeated key, the last is kept.
    pub fn of(yaml: &str) -> Self {
        // serde_yaml lets a line inside brackets, such as a closing `]`, stand further left than
        // saphyr does. Each such line is moved right for saphyr, and its columns moved back.
        let mut lines: Vec<String> = yaml.lines().map(String::from).collect();
        let mut moved = Vec::new();
        loop {
            let mut positions = Self::default();
            match positions.scan(&lines.join("\n"), &moved) {
                Err(error)
                    if error.info().contains("indentation") && moved.len() < MAX_MOVED_LINES =>
                {
                    let number = error.marker().line();
                    match lines
                        .get_mut(number - 1)
                        .filter(|_| !moved.contains(&number))
                    {
                        Some(line) => line.insert_str(0, &" ".repeat(MOVE_BY)),
                        None => return positions,
                    }
                    moved.push(number);
                }
                _ => return positions,
            }
        }
    }

    fn scan(&mut self, yaml: &str, moved: &[usize]) -> Result<(), ScanError> {
        let mut open: Vec<(String, Next)> = Vec::new();
        for event in Parser::new_from_str(yaml) {
            let (event, Span { start, .. }) = event?;
            let shift = if moved.contains(&start.line()) {
                MOVE_BY
            } else {
                0
            };
            let here = (start.line(), start.col().saturating_sub(shift) + 1);
            let (text, opens) = match &event {
                Event::Scalar(text, ..) => (text.as_ref(), None),
                Event::Alias(_) => ("*", None),
                Event::MappingStart(..) => ("", Some(Next::Key)),
                Event::SequenceStart(..) => ("", Some(Next::Item(0))),
                Event::MappingEnd | Event::SequenceEnd => {
                    open.pop();
                    continue;
                }
                _ => continue,
            };
            let pointer = match open.last_mut() {
                None => String::new(),
                Some((parent, next)) => match std::mem::replace(next, Next::Key) {
                    Next::Key => {
                        let pointer = child(parent, text);
                        self.keys.insert(pointer.clone(), here);
                        *next = Next::ValueOf(pointer);
                        open.extend(opens.map(|next| ("?".into(), next)));
                        continue;
                    }
                    Next::ValueOf(pointer) => pointer,
                    Next::Item(index) => {
                        *next = Next::Item(index + 1);
                        let pointer = format!("{parent}/{index}");
                        self.keys.insert(pointer.clone(), here);
                        pointer
                    }
                },
            };
            if !text.is_empty() || pointer.is_empty() {
                self.values.insert(pointer.clone(), here);
            }
            if open.len() > super::yaml::MAX_DEPTH {
                break;
            }
            open.extend(opens.map(|next| (pointer, next)));
        }
        Ok(())
    }

    /// A key that is absent, or that came through an alias, is placed at its nearest parent.
    pub fn key(&self, mut pointer: &str) -> Position {
        loop {
            if let Some(position) = self.keys.get(pointer) {
                return *position;
            }
            match pointer.rsplit_once('/') {
                Some((parent, _)) => pointer = parent,
                None => return self.values.get("").copied().unwrap_or((1, 1)),
            }
        }
    }

    /// A mapping, a list or an empty value is placed at its key.
    pub fn value(&self, pointer: &str) -> Position {
        let value = self.values.get(pointer).copied();
        value.unwrap_or_else(|| self.key(pointer))
    }
}
