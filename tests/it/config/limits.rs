//! Each limit of the loader, just below and far above, under a cap on memory and CPU time.

use std::process::Command;

use super::folder;
use crate::harness::{Output, run, vornikctl, wrap};

const KIB: usize = 1024;

async fn validate(files: &[(String, String)]) -> Output {
    let files = files.iter().map(|(path, text)| (&**path, &**text));
    let tree = folder(&Vec::from_iter(files));
    let mut capped = Command::new("prlimit");
    capped.args(["--data=536870912", "--cpu=60"]);
    let mut validate = vornikctl();
    validate.args(["config", "validate"]).arg(tree.path());
    run(wrap(capped, &validate)).await
}

/// With `length` bytes in all.
fn swarm(number: usize, more_yaml: &str, length: usize) -> (String, String) {
    let head = format!("---\nroles:\n  - name: lead\n{more_yaml}---\n");
    let body = "x".repeat(length.saturating_sub(head.len()));
    (format!("swarms/s{number}.md"), head + &body)
}

#[tokio::test]
async fn a_file_that_is_just_within_every_limit_is_valid() {
    let schema = |value: &str| format!("    outputSchema: {{const: {value}}}\n");
    // The file's own mappings and its list of roles take four levels.
    let nested = |levels: usize| schema(&("[".repeat(levels - 4) + "1" + &"]".repeat(levels - 4)));
    let aliased = |count| {
        schema(&format!(
            "[&a {}, {}]",
            "x".repeat(10 * KIB),
            "*a, ".repeat(count)
        ))
    };
    let comment = |length: usize| format!("#{}\n", "x".repeat(length - 2));
    let project = |length| ("projects/a.yaml".to_owned(), comment(length));
    for (within, past, limit) in [
        (project(256 * KIB), project(256 * KIB + 1), "256 KiB"),
        (
            swarm(0, "", 512 * KIB),
            swarm(0, "", 512 * KIB + 1),
            "512 KiB",
        ),
        (
            swarm(0, &nested(32), 0),
            swarm(0, &nested(33), 0),
            "32 levels",
        ),
        (
            swarm(0, &aliased(100), 0),
            swarm(0, &aliased(102), 0),
            "1024 KiB",
        ),
    ] {
        validate(&[within]).await.success();
        validate(&[past]).await.exits(1).says(limit);
    }
}

#[tokio::test]
async fn a_tree_has_up_to_10000_files_and_64_mib() {
    let many =
        |count| Vec::from_iter((0..count).map(|n| (format!("projects/p{n}.yaml"), "{}".into())));
    validate(&many(10_000)).await.success();
    validate(&many(30_000)).await.exits(1).says("10000 files");
    let large = |count| Vec::from_iter((0..count).map(|n| swarm(n, "", 512 * KIB)));
    validate(&large(128)).await.success();
    validate(&large(400)).await.exits(1).says("64 MiB");
}

#[tokio::test]
async fn oversized_deep_and_alias_heavy_yaml_is_refused_with_the_limit_named() {
    let laughs = (1..30).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{m}, *a{m}]\n", m = n - 1)
    });
    let wide = format!(
        "a: &a {}\nb: [{}]",
        "x".repeat(100_000),
        "*a, ".repeat(20_000)
    );
    for (text, limit) in [
        ("# comment\n".repeat(30_000), "limit of 256 KiB"),
        ("[".repeat(200_000), "limit of 32 levels"),
        ("[']',".repeat(50_000), "limit of 32 levels"),
        ("- ".repeat(100_000), "limit of 32 levels"),
        ("a: &a [*a]".into(), "limit of 32 levels"),
        (laughs, "limit of 1024 KiB"),
        (wide, "limit of 1024 KiB"),
        (
            (0..20_000).map(|n| format!("k{n}: 1\n")).collect(),
            "only the first 50 errors",
        ),
    ] {
        validate(&[("projects/a.yaml".into(), text)])
            .await
            .exits(1)
            .says(limit);
    }
}
