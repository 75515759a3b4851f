//! `status` and `wait`.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    client::Client,
    output::{Output, exit, table},
};
use crate::{
    api::config::{StatusReport, WaitRequest, Waited},
    reconcile::{Condition, ConfigStatus, NodeStatus, Status, Verdict},
    store::{ModelOutage, NodeState},
};

pub(super) async fn show(client: &Client, out: Output) -> Result<ExitCode> {
    let report: StatusReport = client.get(&["status"]).answer().await?;
    out.report(
        &report,
        |StatusReport {
             status,
             budgets,
             model_outages,
         }| {
            let outages = String::from_iter(model_outages.iter().map(|outage| {
                let ModelOutage {
                    model,
                    cause,
                    started_at,
                    ..
                } = outage;
                format!("The model `{model}` has been unavailable since {started_at}: {cause}\n")
            }));
            let failed = (status.failed_deliveries.filter(|count| *count > 0))
                .map(|count| {
                    format!("Failed deliveries: {count}. See `vornikctl delivery list`.\n")
                })
                .unwrap_or_default();
            format!(
                "{}{failed}{outages}{}\n{}{}",
                config_text(&status.config),
                nodes_text(&status.nodes),
                resources_text(status, |_| true),
                super::usage::budgets_text(budgets)
            )
        },
    )
}

pub(super) async fn wait(request: WaitRequest, client: &Client, out: Output) -> Result<ExitCode> {
    let waited: Waited = client.get(&["wait"]).query(&request).answer().await?;
    out.print_value(&waited, |Waited { verdict, status }| {
        let ending = match verdict {
            Verdict::Converged => {
                return format!(
                    "{}Every resource is ready.\n{}",
                    config_text(&status.config),
                    nodes_text(&status.nodes)
                );
            }
            Verdict::Refused | Verdict::SourceUnavailable => return config_text(&status.config),
            Verdict::RolledBack => {
                return format!(
                    "{}The commit is not live, because a rollback holds.",
                    config_text(&status.config)
                );
            }
            Verdict::Stalled => "A resource has stalled.",
            Verdict::TimedOut => "The wait timed out.",
        };
        format!(
            "{}{ending}\n{}\n{}",
            config_text(&status.config),
            nodes_text(&status.nodes),
            resources_text(status, |condition| condition != Condition::Ready)
        )
    })?;
    Ok(exit(waited.verdict == Verdict::Converged))
}

pub(super) fn config_text(config: &ConfigStatus) -> String {
    let source = &config.source;
    let at = |commit: &Option<String>| {
        commit
            .as_ref()
            .map(|commit| format!(" at commit {commit:.12}"))
            .unwrap_or_default()
    };
    let mut lines = vec![match config.generation {
        0 => "No tree has been accepted yet.".into(),
        number => format!(
            "Generation {number} is live: content {:.12}{}.",
            config.hash,
            at(&config.commit)
        ),
    }];
    lines.push(format!(
        "The source is {}{}.",
        source.location,
        at(&source.commit)
    ));
    lines.extend(config.rollback_of.map(|number| {
        format!("This is a rollback to generation {number}, and holds until the source changes.")
    }));
    lines.extend(
        source
            .error
            .as_ref()
            .map(|error| format!("The source cannot be followed: {error}")),
    );
    lines.extend(source.is_withheld.then(|| {
        "This node's source holds another tree, which is published when it next changes.".into()
    }));
    lines.extend(
        config
            .behind
            .as_ref()
            .map(|why| format!("This node is behind: {why}")),
    );
    lines.extend(config.warnings.iter().map(|warning| format!("\n{warning}")));
    if !source.refused.is_empty() {
        lines.push("What the source holds was refused:".into());
        lines.extend(source.refused.iter().map(|finding| format!("\n{finding}")));
    }
    lines.join("\n") + "\n"
}

/// Empty for a node that is alone.
fn nodes_text(nodes: &[NodeStatus]) -> String {
    if nodes.len() < 2 {
        return String::new();
    }
    let rows = nodes.iter().map(|node| {
        let roles = Vec::from_iter(node.roles.iter().map(ToString::to_string));
        [
            node.name.clone(),
            roles.join(","),
            match node.state {
                NodeState::Up => node.report.condition.to_string(),
                NodeState::Lost => "Lost".into(),
                NodeState::Stopped => "Stopped".into(),
            },
            node.report.generation.to_string(),
            node.last_seen.to_string(),
            node.owns.join(" "),
        ]
    });
    let mut text = table(
        [
            "NODE",
            "ROLES",
            "CONDITION",
            "GENERATION",
            "LAST SEEN",
            "OWNS",
        ],
        rows,
    );
    for node in nodes.iter().filter(|node| node.state == NodeState::Up) {
        for problem in node
            .report
            .problems
            .iter()
            .chain(&node.report.source_problem)
        {
            text = format!("{}\n{}: {problem}", text.trim_end(), node.name);
        }
    }
    format!("\n{}\n", text.trim_end())
}

fn resources_text(status: &Status, is_shown: impl Fn(Condition) -> bool) -> String {
    let shown = status
        .resources
        .iter()
        .filter(|(_, resource)| is_shown(resource.condition));
    let rows = shown.map(|(name, resource)| {
        let detail = match resource.condition {
            Condition::Ready => resource.message.clone(),
            _ => format!("{}: {}", resource.reason, resource.message),
        };
        [
            name.clone(),
            resource.condition.to_string(),
            resource.observed_generation.to_string(),
            detail,
        ]
    });
    table(["RESOURCE", "CONDITION", "GENERATION", "DETAIL"], rows)
}
