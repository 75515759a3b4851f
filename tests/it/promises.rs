//! `docs/security.md` names the test that holds each promise.

use std::{fs, path::Path};

use regex::Regex;

#[test]
fn every_promise_of_the_security_page_names_a_test_that_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = include_str!("../../docs/security.md");
    let (_, promises) = page.split_once("\n## Promises").unwrap();
    let (promises, _) = promises.split_once("\n## ").unwrap();
    let link = Regex::new(r"\[(\w+)\]\(\.\./(\S+?\.rs)\)").unwrap();
    let is_promise = |line: &&str| line.starts_with("| ") && !line.starts_with("| Promise ");
    for row in promises.lines().filter(is_promise) {
        assert!(link.is_match(row), "no test holds {row}");
    }
    for (_, [name, file]) in link.captures_iter(page).map(|link| link.extract()) {
        let test = Regex::new(&format!(r"#\[(tokio::)?test.*\]\s+(async )?fn {name}\(")).unwrap();
        let source = fs::read_to_string(root.join(file)).unwrap_or_default();
        assert!(test.is_match(&source), "{file} has no test {name}");
    }
}
