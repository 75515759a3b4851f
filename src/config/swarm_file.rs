//! Reads a swarm file: its front matter, and its roles' prompts from the body.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use super::{Swarm, check};
use crate::syntax::{At, Document, Report, Shape, parse_yaml};

const BUNDLED: &str = include_str!("default-swarm.md");

/// A test checks it, so that start-up need not.
pub fn bundled() -> Arc<Swarm> {
    static SWARM: LazyLock<Option<Arc<Swarm>>> = LazyLock::new(|| {
        let report = Report::new("bundled", BUNDLED);
        let document = Document::read(&report)?;
        let mut swarm =
            serde_json::from_value(parse_yaml(document.front_matter, &[], &report)?).ok()?;
        attach_prompts(&mut swarm, &document, &report);
        Some(Arc::new(swarm))
    });
    SWARM.clone().expect("the bundled swarm")
}

pub fn read(id: &str, report: &Report) -> Option<Swarm> {
    static SHAPE: LazyLock<Shape<Swarm>> = LazyLock::new(Shape::compile);
    let document = Document::read(report)?;
    let mut swarm = SHAPE.read(parse_yaml(document.front_matter, &[], report)?, report)?;
    attach_prompts(&mut swarm, &document, report);
    check::own_id("swarmId", swarm.swarm_id.as_deref(), id, report);
    if let Some(lead) = &swarm.lead_role
        && swarm.role(lead).is_none()
    {
        let at = At::Value("/leadRole");
        report.no_such("unknown-role", at, "role", lead, swarm.role_names());
    }
    let mut names = HashSet::new();
    for (index, role) in swarm.roles.iter().enumerate() {
        let pointer = |key: &str| format!("/roles/{index}/{key}");
        if !names.insert(&role.name) {
            check::name_is_taken(&format!("/roles/{index}"), "role", &role.name, report);
        }
        if let Err(cause) = role.output_validator() {
            let message = format!("this is not a usable JSON Schema: {cause}");
            let hint =
                "write a self-contained schema, such as `{ type: object, required: [approved] }`";
            report.error(
                "bad-value",
                At::Key(&pointer("outputSchema")),
                message,
                hint,
            );
        }
        let tools = role
            .permissions
            .allowed_tools
            .as_deref()
            .unwrap_or_default();
        check::tool_list(&pointer("permissions/allowedTools"), tools, None, report);
        check::memory(&pointer("runtime/memory"), role.runtime.memory, report);
    }
    Some(swarm)
}

fn attach_prompts(swarm: &mut Swarm, document: &Document, report: &Report) {
    let Some(sections) = document.sections("Role prompts") else {
        if let Some(stray) = document.first_section() {
            let message = "this heading is ignored, since it is not under `## Role prompts`";
            report.warning(
                "section-ignored",
                stray,
                message,
                "add `## Role prompts` above it",
            );
        }
        return;
    };
    for section in sections {
        match swarm
            .roles
            .iter_mut()
            .find(|role| role.name == section.name)
        {
            Some(role) => role.prompt = section.text.into(),
            None => {
                let message = format!("`### {}` belongs to no role", section.name);
                report.unknown(
                    "unknown-role",
                    section.at,
                    message,
                    &section.name,
                    swarm.role_names(),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundled_swarm_is_valid_and_has_every_role_of_the_bundled_workflows() {
        let report = Report::new("default.md", BUNDLED);
        let swarm = read(crate::config::BUNDLED_SWARM, &report).unwrap();
        assert_eq!(report.finish(), []);
        assert_eq!(swarm, *bundled());
        let steps = crate::workflow::bundled()
            .values()
            .flat_map(|workflow| workflow.steps.values());
        for role in steps.filter_map(|step| step.role.as_ref()) {
            assert!(
                swarm.role(role).is_some_and(|role| !role.prompt.is_empty()),
                "{role}"
            );
        }
    }
}
