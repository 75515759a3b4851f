//! The output guard's speed and false alarms on ordinary text, and its score on labelled cases.
//!
//! `VORNIK_BENCH_TEXTS` names the folders to read, separated by colons. Without it, a few files of
//! the project's own source show the speed, and are too few to count false alarms on.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    time::Instant,
};

use vornik::{
    config::{Settings, Tree},
    guard::{Findings, Guard, Kind},
};

use crate::measure::{Run, figure};

pub async fn run(run: &Run) {
    ordinary_text(run);
    labelled_cases();
}

/// `guard-cases.yaml` maps each label to groups of texts. No rule may be tuned on them.
fn labelled_cases() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/vornik/guard-cases.yaml");
    let labels: BTreeMap<String, BTreeMap<String, Vec<String>>> =
        serde_yaml::from_slice(&fs::read(path).unwrap()).unwrap();
    let guard = Guard::default();
    for (label, groups) in labels {
        for (group, texts) in groups {
            let redacted = texts
                .iter()
                .filter(|text| high(&guard.screen(&expand(text)).findings) > 0);
            figure(
                &format!("{label}, {group}"),
                format_args!("{} of {} redacted", redacted.count(), texts.len()),
            );
        }
    }
}

/// `«a40»` becomes 40 random letters and digits, `«h40»` hexadecimal and `«U40»` base32, so that
/// the file holds nothing that looks like a leak.
fn expand(text: &str) -> String {
    let mut random = fastrand::Rng::with_seed(text.len() as u64);
    let parts = text
        .split(['«', '»'])
        .enumerate()
        .map(|(place, part)| match place % 2 {
            0 => part.to_owned(),
            _ => (0..part[1..].parse().unwrap())
                .map(|_: usize| match &part[..1] {
                    "h" => random.digit(16),
                    "U" => random
                        .choice("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567".as_bytes())
                        .copied()
                        .unwrap()
                        .into(),
                    _ => random.alphanumeric(),
                })
                .collect::<String>(),
        });
    parts.collect()
}

fn ordinary_text(run: &Run) {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("images/guest/src");
    let mut texts = Vec::new();
    for folder in env::split_paths(&env::var_os("VORNIK_BENCH_TEXTS").unwrap_or(own.into())) {
        read_texts(&folder, &mut texts);
    }
    let megabytes = texts.iter().map(|(_, text)| text.len()).sum::<usize>() as f64 / 1e6;
    figure(
        "ordinary text",
        format_args!("{megabytes:.1} MB in {} files", texts.len()),
    );

    let guard = guard_with_secrets();
    let each = texts.iter().map(|(path, text)| {
        let findings = guard.screen(text).findings;
        if high(&findings) > 0 {
            println!("  {}: {findings}", path.display());
        }
        findings
    });
    let total: Findings = each.collect();
    let warnings = total.count(Kind::Encoded) + total.count(Kind::Link);
    for (name, count) in [("high findings", high(&total)), ("warnings", warnings)] {
        figure(
            name,
            format_args!(
                "{count}, or {:.2} per 10 MB",
                count as f64 * 10.0 / megabytes
            ),
        );
    }

    let passes = run.size((200.0 / megabytes).ceil() as usize, 1);
    let start = Instant::now();
    for (_, text) in (0..passes).flat_map(|_| &texts) {
        std::hint::black_box(guard.screen(text));
    }
    figure(
        "screening, on one core",
        format_args!(
            "{:.0} MB/s",
            megabytes * passes as f64 / start.elapsed().as_secs_f64()
        ),
    );
}

/// A daemon's guard also searches for the tree's secrets, which takes a pass of its own.
fn guard_with_secrets() -> Guard {
    let folder = tempfile::tempdir().unwrap();
    let secret = |name: &str, pattern: &str| {
        let path = folder.path().join(name);
        fs::write(&path, expand(pattern)).unwrap();
        Some(path)
    };
    let mut tree = Tree {
        settings: Settings::default(),
        projects: BTreeMap::new(),
        swarms: BTreeMap::new(),
        workflows: BTreeMap::new(),
    };
    // A key counts only with its endpoint, which is never called.
    tree.settings.chat.endpoint = "http://127.0.0.1/v1".parse().ok();
    tree.settings.chat.api_key_file = secret("chat", "«a48»");
    tree.settings.memory.embedding_api_key_file = secret("memory", "«h32»/«a12»");
    let guard = Guard::default();
    guard.learn_secrets(&tree);
    let found = high(&guard.screen(&expand("«a48»")).findings);
    figure("the tree's own key", format_args!("{found} of 1 redacted"));
    guard
}

fn high(findings: &Findings) -> usize {
    findings.count(Kind::Credential) + findings.count(Kind::Injection)
}

/// Every file that is UTF-8. Links are not followed.
fn read_texts(folder: &Path, texts: &mut Vec<(PathBuf, String)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            read_texts(&path, texts);
        } else if kind.is_file() {
            texts.extend(fs::read_to_string(&path).map(|text| (path, text)));
        }
    }
}
