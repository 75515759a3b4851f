//! Telegram's HTML: a few tags, strictly nested, and four named entities.

use std::sync::LazyLock;

use regex::Regex;

const TAGS: &str = "a b blockquote code del em i ins pre s span strike strong \
                    tg-emoji tg-spoiler tg-time u";

static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let tag = r#"<(?<close>/?)(?<name>[^\s>]*)(?<attributes>(?:"[^"]*"|'[^']*'|[^>])*)(?<end>>?)"#;
    let entity = "&(?<entity>lt|gt|amp|quot|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});";
    Regex::new(&format!("{tag}|{entity}")).unwrap()
});

/// The text that is left when the markup is parsed, or why Telegram refuses it.
pub(super) fn visible_text(html: &str) -> Result<String, String> {
    let mut text = String::new();
    let mut open = Vec::new();
    let mut read = 0;
    for found in MARKUP.captures_iter(html) {
        let whole = found.get(0).unwrap();
        text.push_str(&html[read..whole.start()]);
        read = whole.end();
        if let Some(entity) = found.name("entity") {
            match decode(entity.as_str()) {
                Some(character) => text.push(character),
                None => text.push_str(whole.as_str()),
            }
            continue;
        }
        let name = found["name"].to_lowercase();
        let refuse = |fault| Err(format!("{fault} {name:?} at byte offset {}", whole.start()));
        if found["end"].is_empty() {
            return refuse("Unclosed start tag");
        } else if !found["close"].is_empty() {
            if open.pop().as_ref() != Some(&name) {
                return refuse("Unmatched end tag");
            }
        } else if !TAGS.split(' ').any(|tag| tag == name) {
            return refuse("Unsupported start tag");
        } else if name == "span" && !found["attributes"].contains("tg-spoiler") {
            return refuse("The class \"tg-spoiler\" is missing from the tag");
        } else {
            open.push(name);
        }
    }
    match open.pop() {
        Some(name) => Err(format!(
            "Can't find end tag corresponding to start tag {name:?}"
        )),
        None => Ok(text + &html[read..]),
    }
}

fn decode(entity: &str) -> Option<char> {
    match entity {
        "lt" => Some('<'),
        "gt" => Some('>'),
        "amp" => Some('&'),
        "quot" => Some('"'),
        _ => char::from_u32(match entity.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => entity[1..].parse().ok()?,
        }),
    }
}
