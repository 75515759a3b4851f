//! YAML text to a JSON value, within limits. The only module that knows serde_yaml.

use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Number, Value};

use super::{At, Report, position::child};

const MAX_KIB: usize = 256;
pub(super) const MAX_DEPTH: usize = 32;
/// With every alias written out. A value counts for its text plus `NODE_BYTES`.
const MAX_EXPANDED_KIB: usize = 1024;
const NODE_BYTES: usize = 4;
/// libyaml's time grows with the square of this, so it is checked first. It leaves room for
/// brackets that are only text.
const MAX_OPEN_BRACKETS: usize = 256;

/// Applies merge keys and reports repeated keys. `yaml` starts where the report's text does.
/// Scalars at the `as_written` pointers stay text, so that `1.10` does not become `1.1`.
pub fn parse_yaml(yaml: &str, as_written: &[&str], report: &Report) -> Option<Value> {
    if yaml.len() > MAX_KIB << 10 {
        let message = format!("the YAML is larger than the limit of {MAX_KIB} KiB");
        report.error("too-large", At::Position(1, 1), message, "shorten it");
        return None;
    }
    if let Some(at) = too_many_open_brackets(yaml) {
        report_too_deep(report, at);
        return None;
    }
    let mut reader = Reader {
        report,
        as_written,
        pointer: String::new(),
        depth: 0,
        expanded_bytes: 0,
        gave_up: false,
    };
    match reader.deserialize(serde_yaml::Deserializer::from_str(yaml)) {
        Ok(value) => Some(value),
        Err(_) if reader.gave_up => None,
        Err(error) => {
            report_syntax(report, yaml, &error);
            None
        }
    }
}

fn too_many_open_brackets(yaml: &str) -> Option<At<'static>> {
    let mut open: usize = 0;
    let counted = yaml.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
        open > MAX_OPEN_BRACKETS
    });
    if let Some(offset) = counted {
        return Some(position_of(yaml, offset));
    }
    // A closing bracket in quotes deceives the count, but not a scanner.
    yaml.matches(['[', '{']).nth(MAX_OPEN_BRACKETS)?;
    let error = saphyr_parser::Parser::new_from_str(yaml).find_map(Result::err)?;
    let at = At::Position(error.marker().line(), error.marker().col() + 1);
    error.info().contains("recursion limit").then_some(at)
}

fn position_of(yaml: &str, offset: usize) -> At<'static> {
    let before = &yaml[..offset];
    let line_start = before.rfind('\n').map_or(0, |end| end + 1);
    At::Position(
        before.matches('\n').count() + 1,
        before[line_start..].chars().count() + 1,
    )
}

fn report_too_deep(report: &Report, at: At) {
    let message = format!("the YAML nests deeper than the limit of {MAX_DEPTH} levels");
    report.error("too-deep", at, message, "flatten it");
}

fn report_aliases(report: &Report, at: At) {
    let message = format!("aliases expand the YAML past the limit of {MAX_EXPANDED_KIB} KiB");
    report.error(
        "too-many-aliases",
        at,
        message,
        "use fewer or smaller aliases",
    );
}

fn report_syntax(report: &Report, yaml: &str, error: &serde_yaml::Error) {
    let text = error.to_string();
    let (line, column) = error
        .location()
        .map_or((1, 1), |at| (at.line(), at.column()));
    let at = At::Position(line, column);
    if text.contains("repetition limit") {
        return report_aliases(report, at);
    }
    if text.contains("control characters") {
        let offset = yaml.find(|c: char| c.is_control() && !c.is_whitespace());
        let at = offset.map_or(at, |offset| position_of(yaml, offset));
        let hint = "remove it; a terminal's colour codes hold these";
        report.error("yaml-syntax", at, "YAML allows no control character", hint);
        return;
    }
    if text.contains("more than one document") {
        let separator = yaml
            .lines()
            .enumerate()
            .skip(1)
            .filter(|(_, l)| l.starts_with("---"));
        let at = At::Position(separator.last().map_or(1, |(index, _)| index + 1), 1);
        let message = "the file holds more than one YAML document";
        report.error("yaml-syntax", at, message, "remove this `---`");
        return;
    }
    // Something left open is only noticed past the last line.
    let last_line = yaml.trim_end().lines().count().max(1);
    let at = if line > last_line {
        At::Position(last_line, 1)
    } else {
        at
    };
    let source_line = yaml
        .lines()
        .nth(line.min(last_line) - 1)
        .unwrap_or_default();
    let hint = if source_line.starts_with('\t') || text.contains("tab character") {
        "indent with spaces: YAML allows no tabs there"
    } else if source_line.starts_with("```") {
        "remove the code fence around the YAML"
    } else if yaml.contains('\u{a0}') {
        "replace the file's no-break spaces with plain ones"
    } else if text.contains("alias") || text.contains("anchor") {
        "put a value that starts with `*` or `&` in quotes"
    } else {
        "check the indentation, close brackets and quotes, and quote a value that holds `: `"
    };
    let message = text.replacen(&format!(" at line {line} column {column}"), "", 1);
    report.error(
        "yaml-syntax",
        at,
        format!("not valid YAML: {message}"),
        hint,
    );
}

struct Reader<'a> {
    report: &'a Report<'a>,
    as_written: &'a [&'a str],
    pointer: String,
    depth: usize,
    expanded_bytes: usize,
    /// The cause is already in the report.
    gave_up: bool,
}

impl Reader<'_> {
    fn give_up<T, E: de::Error>(&mut self) -> Result<T, E> {
        self.gave_up = true;
        Err(E::custom("reported"))
    }

    fn charge<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.expanded_bytes += bytes;
        if self.expanded_bytes > MAX_EXPANDED_KIB << 10 {
            report_aliases(self.report, At::Key(&self.pointer));
            return self.give_up();
        }
        Ok(())
    }

    fn within<T>(&mut self, key: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let inner = child(&self.pointer, key);
        let outer = std::mem::replace(&mut self.pointer, inner);
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        self.pointer = outer;
        result
    }

    /// A mapping's own keys win over merged ones, and earlier merged ones over later.
    fn merge(&self, into: &mut Map<String, Value>, source: Value) {
        match source {
            Value::Object(entries) => {
                for (key, value) in entries {
                    into.entry(key).or_insert(value);
                }
            }
            Value::Array(sources) => sources.into_iter().for_each(|one| self.merge(into, one)),
            _ => {
                let at = At::Key(&child(&self.pointer, "<<"));
                let hint = "write `<<: *name`, where `&name` marks a mapping";
                self.report
                    .error("yaml-syntax", at, "`<<` merges only mappings", hint);
            }
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            report_too_deep(self.report, At::Key(&self.pointer));
            return self.give_up();
        }
        self.charge(NODE_BYTES)?;
        if self.as_written.contains(&self.pointer.as_str()) {
            return deserializer.deserialize_str(self);
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a number of at most 64 bits")
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Number::from_f64(value).map_or_else(|| value.to_string().into(), Value::Number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.charge(text.len())?;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = self.within(&items.len().to_string(), |reader| {
            access.next_element_seed(reader)
        })? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            self.charge(key.len())?;
            let value = self.within(&key, |reader| access.next_value_seed(reader))?;
            if entries.contains_key(&key) {
                self.report.error(
                    "duplicate-key",
                    At::Key(&child(&self.pointer, &key)),
                    format!("`{key}` is given twice"),
                    "join the two, or remove one",
                );
            }
            entries.insert(key, value);
        }
        if let Some(source) = entries.shift_remove("<<") {
            self.merge(&mut entries, source);
        }
        Ok(entries.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        let (message, hint) = (
            "YAML tags are not read",
            "put a value that starts with `!` in quotes",
        );
        self.report
            .error("yaml-syntax", At::Key(&self.pointer), message, hint);
        self.give_up()
    }
}
