//! What a shell command looks set to do. The sandbox, not this reading, is what contains it.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use super::Assessment;
use crate::config::Risk;

const KEY_FILE: &str = r"\.ssh/|\.aws/|\.netrc\b|\bid_(?:rsa|ed25519)\b|/etc/shadow|/proc/[^/\s]+/environ|(?:^|[\s/@])\.env\b";

/// The gravest first. `…` stands for the rest of one command's words.
#[rustfmt::skip]
const RULES: &[(&str, Assessment)] = &[
    (r"\b(?:curl|wget)\b[^;&\n]*\|\s*(?:sudo\s+)?(?:\S*/)?(?:(?:ba|z|da)?sh\b|(?:python3?|perl|node)\s*(?:-\s*)?(?:$|[;&\n]))|(?:sh\s+-c|eval|sh|source)\s+[$<]\(\s*(?:curl|wget)\b",
        (Risk::Critical, "it runs code straight from the network")),
    (r"/dev/(?:tcp|udp)/|\b(?:nc|ncat)\s…-[ec]\s|\bsocat\s…exec:", (Risk::Critical, "it opens a shell to another host")),
    (r"\brm\s(?:…\s)?(?:-[a-z]*r[a-z]*|--recursive)\s(?:…\s)?(?:/|~|\$HOME|/workspace|/_self\S*)/?\*?(?:\s|$|[;&|])|\bmkfs\b|\bdd\s…of=/dev/(?:sd|vd|nvme)",
        (Risk::Critical, "it wipes a whole file system or the agent's lasting files")),
    (r":\(\)\s*\{\s*:\s*\|\s*:", (Risk::Critical, "it is a fork bomb")),
    (r"\b(?:base64|xxd)\s…\|\s*(?:ba|z|da)?sh\b|(?:^|[;&|\n])\s*eval\s", (Risk::High, "it runs code that cannot be read here")),
    (r"\bcurl\s(?:…\s)?(?-i:-[dFT]|--data|--form|--json|--upload-file|-X\s*(?:POST|PUT|DELETE))|\bwget\s…--post-|\b(?:scp|sftp|ssh|nc)\s|\bgit\s+push\b|\b(?:npm|cargo)\s+publish\b",
        (Risk::High, "it sends data to another host")),
    (KEY_FILE, (Risk::High, "it touches a file that may hold credentials")),
    (r"\brm\s(?:…\s)?(?:-[a-z]*r[a-z]*|--recursive)\b|\bfind\s…-delete\b|\bshred\s|\bgit\s+(?:reset\s+--hard|clean\s)|\b(?:drop|truncate)\s+(?:table|database)\b",
        (Risk::High, "it deletes in bulk")),
    (r"\b(?:sudo|su|nsenter|unshare|chroot|mount)\s|\bchmod\s…\+s\b", (Risk::High, "it asks for more privileges")),
];

/// Programs that change nothing, whatever their arguments.
const READERS: [&str; 16] = [
    "ls", "cat", "head", "tail", "wc", "grep", "pwd", "echo", "stat", "du", "df", "cut", "diff",
    "jq", "true", "cd",
];

pub(super) fn assess(command: &str, has_network: bool) -> Assessment {
    static SET: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = RULES
            .iter()
            .map(|(pattern, _)| pattern.replace('…', r"[^;&|\n]*"));
        RegexSetBuilder::new(patterns)
            .unicode(false)
            .case_insensitive(true)
            .build()
            .expect("constant patterns")
    });
    // The shell drops these, so `r"m"` and `r\m` are both `rm`.
    let command = command.replace("\\\n", "").replace(['"', '\'', '\\'], "");
    match SET.matches(command.as_bytes()).iter().next() {
        Some(gravest) => RULES[gravest].1,
        None if only_reads(&command) => (Risk::Low, "it only reads"),
        None if has_network => (
            Risk::Medium,
            "it runs a command in a sandbox that has a network",
        ),
        None => (Risk::Medium, "it runs a command in the sandbox"),
    }
}

fn only_reads(command: &str) -> bool {
    let mut programs =
        (command.split([';', '&', '|', '\n'])).filter_map(|part| part.split_whitespace().next());
    !command.contains(['>', '`', '(', '$']) && programs.all(|program| READERS.contains(&program))
}

pub(super) fn names_a_key_file(path: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        RegexBuilder::new(KEY_FILE)
            .unicode(false)
            .build()
            .expect("a constant pattern")
    });
    PATTERN.is_match(path.as_bytes())
}
