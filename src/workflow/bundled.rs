//! The workflows that every tree has. A test checks them, so that start-up need not.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use super::{
    Workflow,
    parse::{PROMPTS, lower},
};
use crate::syntax::{Document, Report, parse_yaml};

const SOURCES: [&str; 5] = [
    include_str!("bundled/adaptive.md"),
    include_str!("bundled/dev-pipeline.md"),
    include_str!("bundled/plan-and-write.md"),
    include_str!("bundled/quick-task.md"),
    include_str!("bundled/research.md"),
];

/// By name.
pub fn bundled() -> &'static BTreeMap<String, Arc<Workflow>> {
    static WORKFLOWS: LazyLock<BTreeMap<String, Arc<Workflow>>> = LazyLock::new(|| {
        (SOURCES.into_iter())
            .map(|source| read_unchecked(source).expect("a bundled workflow"))
            .map(|workflow| (workflow.name.clone(), Arc::new(workflow)))
            .collect()
    });
    &WORKFLOWS
}

fn read_unchecked(source: &str) -> Option<Workflow> {
    let report = Report::new("bundled", source);
    let document = Document::read(&report)?;
    let front = serde_json::from_value(parse_yaml(document.front_matter, &[], &report)?).ok()?;
    Some(lower(front, &document.sections(PROMPTS)?, source))
}

impl Workflow {
    /// A bundled workflow runs in any swarm: the lead stands in for a role that is missing.
    pub fn is_bundled(&self) -> bool {
        SOURCES.contains(&self.source.as_str())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_bundled_workflow_passes_the_validator_without_a_finding() {
        assert_eq!(super::bundled().len(), super::SOURCES.len());
        for (name, workflow) in super::bundled() {
            let (checked, findings) = crate::workflow::parse(name, &workflow.source);
            assert_eq!(findings, []);
            assert_eq!(checked.as_ref(), Some(workflow.as_ref()));
        }
    }
}
