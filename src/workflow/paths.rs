//! The files that a workflow names: those a step must produce, and those that are only scratch.

use std::path::{Component, Path};

use wildmatch::WildMatch;

use crate::syntax::{At, Report};

const OUT: &str = "artifacts/out/";

/// Whether one of the `cleanup_artifacts` patterns matches a file, or a folder that it is in.
pub fn is_scratch(patterns: &[String], path: &str) -> bool {
    patterns.iter().any(|pattern| {
        let pattern = WildMatch::new(trimmed(pattern));
        (Path::new(path).ancestors().filter_map(Path::to_str)).any(|path| pattern.matches(path))
    })
}

fn trimmed(pattern: &str) -> &str {
    pattern.trim_start_matches("./").trim_end_matches('/')
}

pub(super) fn check_cleanup(patterns: &[String], report: &Report) {
    for (index, written) in patterns.iter().enumerate() {
        let at = At::Value(&format!("/cleanup_artifacts/{index}"));
        let pattern = trimmed(written);
        let fixed = pattern.split(['*', '?']).next().unwrap_or(pattern);
        if check_inside(written, at, report) && !fixed.starts_with(OUT) && !OUT.starts_with(fixed) {
            report.warning(
                "pattern-unused",
                at,
                format!("`{written}` matches nothing in {OUT}, and no other file is published"),
                format!("write {OUT}{pattern}, or remove it"),
            );
        }
    }
}

pub(super) fn check_produces(pointer: &str, paths: &[String], report: &Report) {
    for (index, path) in paths.iter().enumerate() {
        let at = At::Value(&format!("{pointer}/{index}"));
        if check_inside(path, at, report) && (path.contains('*') || path.ends_with('/')) {
            report.error(
                "path-invalid",
                at,
                format!("`{path}` is a pattern or a folder"),
                "name each file, such as artifacts/out/report.md",
            );
        }
    }
}

fn check_inside(path: &str, at: At, report: &Report) -> bool {
    let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    let is_inside = !path.is_empty() && Path::new(path).components().all(stays_inside);
    if !is_inside {
        report.error(
            "path-invalid",
            at,
            format!("`{path}` is not a path inside the workspace"),
            "write a relative path without `..`, such as artifacts/out/report.md",
        );
    }
    is_inside
}
