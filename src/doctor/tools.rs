//! Runs every tool that an image's label declares on its row of `fixtures.yaml`, in one container.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Finding, sandbox::BUILD_IMAGE};
use crate::{
    config::ImageSlot,
    sandbox::{Image, Sandbox, excerpt},
};

/// Starts each tool's part of the output.
const MARK: &str = "\n@fixture ";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    run: String,
    prints: String,
}

pub(super) async fn try_all(sandbox: &Sandbox, slot: &ImageSlot, image: &Image) -> Finding {
    let mut fixtures: BTreeMap<String, Fixture> =
        serde_yaml::from_str(include_str!("fixtures.yaml")).expect("the fixtures are valid");
    fixtures.retain(|tool, _| image.tools.contains(tool));
    let script: String = (fixtures.iter())
        .map(|(tool, Fixture { run, .. })| {
            format!("echo '{MARK}{tool}'; (cd \"$(mktemp -d)\"\n{run}\n) </dev/null 2>&1\n")
        })
        .collect();
    let output = match sandbox.run_once(slot, &script).await {
        Ok(outcome) => outcome.stdout,
        Err(error) => return Finding::skipped(error),
    };
    let printed: BTreeMap<&str, &str> = (output.split(MARK))
        .filter_map(|part| part.split_once('\n'))
        .collect();
    let broken: String = (fixtures.iter())
        .filter_map(|(tool, fixture)| {
            let printed = printed.get(tool.as_str()).unwrap_or(&"");
            (!printed.contains(&fixture.prints)).then(|| format!("\n{tool}: {}", excerpt(printed)))
        })
        .collect();
    let untried: Vec<&str> = (image.tools.iter().map(String::as_str))
        .filter(|tool| !fixtures.contains_key(*tool))
        .collect();
    if !broken.is_empty() {
        Finding::failed(
            format!("these are declared, but fail:{broken}"),
            BUILD_IMAGE,
        )
    } else if !untried.is_empty() {
        Finding::skipped(format!(
            "there is no fixture for {}; the other tools work",
            untried.join(", ")
        ))
    } else {
        Finding::ok(format!("all {} work on a fixture", fixtures.len()))
    }
}
