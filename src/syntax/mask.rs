//! Keeps a secret that was pasted into a file out of the findings about that file.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::url_secret::has_secret_parameter;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a constant pattern")
}

/// Whether text has the look of a generated key, as a name that a person chose does not.
pub fn looks_like_secret(text: &str) -> bool {
    text.starts_with("sk-")
        || text
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|run| run.len() >= 16 && run.contains(|c: char| c.is_ascii_digit()))
}

/// Stars out group 1 of each match, a star for a character, so that columns still hold.
fn star(text: &str, pattern: &Regex, is_secret: impl Fn(&str) -> bool) -> String {
    let replace = |found: &Captures| {
        let (whole, part) = (found.get_match(), found.get(1).expect("group 1"));
        if !is_secret(part.as_str()) {
            return whole.as_str().to_owned();
        }
        let stars = "*".repeat(part.as_str().chars().count());
        let (before, after) = (whole.start()..part.start(), part.end()..whole.end());
        format!("{}{stars}{}", &text[before], &text[after])
    };
    pattern.replace_all(text, replace).into_owned()
}

/// Masks the user and password of each URL.
pub fn mask_url_user(text: &str) -> String {
    static USER: LazyLock<Regex> = LazyLock::new(|| pattern(r"://([^ `]+)@"));
    star(text, &USER, |_| true)
}

/// Also masks words that look like keys.
pub fn mask_words(text: &str) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"([A-Za-z0-9][A-Za-z0-9_:+-]{7,})"));
    star(&mask_url_user(text), &WORD, looks_like_secret)
}

/// Also masks the value of a key that is named like a secret, unless it plainly only names one.
pub fn mask_line(line: &str) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?i-u:token|key|secret|password)["']?[ \t]*[:=][ \t]*([^ \t].*)"#)
    });
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"_env["']?[ \t]*:[ \t]*["']?([^ \t"',}]+)"#));
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[?&#]([^?&#= \t]+=[^&# \t]+)"));
    let line = star(line, &VALUE, |_| true);
    let line = star(&line, &PARAMETER, has_secret_parameter);
    let line = star(&line, &REFERENCE, |name| {
        !name
            .chars()
            .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    });
    mask_words(&line)
}
