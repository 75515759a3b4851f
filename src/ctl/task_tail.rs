//! `task tail` and `--wait`: steps and tool calls as they happen, delegated ones included.

use std::{collections::HashSet, process::ExitCode};

use anyhow::Result;
use eventsource_stream::Eventsource;
use futures_util::StreamExt;

use super::{
    client::Client,
    output::{Output, exit, glimpse, note},
    task_report::report_text,
};
use crate::{
    queue::{Activity, Progress},
    store::{CallOutcome, StepRun, StepStatus, TaskStatus, Time},
};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Line {
    at: Time,
    /// Of its step or call, which tells two alike apart.
    seq: i64,
    text: String,
}

/// Progress goes to stderr, and the final report to stdout.
pub(super) async fn follow(id: &str, client: &Client, out: Output) -> Result<ExitCode> {
    let response = client.get(&["tasks", id, "events"]).send().await?;
    let mut events = response.bytes_stream().eventsource();
    let mut shown = HashSet::new();
    while let Some(Ok(event)) = events.next().await {
        let Progress { report, activity } = serde_json::from_str(&event.data)?;
        let mut new: Vec<Line> = (activity.iter().flat_map(|of_task| lines(of_task, id)))
            .filter(|line| shown.insert(line.clone()))
            .collect();
        new.sort_by_key(|line| line.at);
        new.iter().for_each(|line| note(&line.text));
        if report.task.status.has_ended() {
            out.print_value(&report, report_text)?;
            return Ok(exit(report.task.status == TaskStatus::Completed));
        }
    }
    anyhow::bail!(
        "the daemon went away; the task resumes when it is back: see `vornikctl task tail {id}`"
    )
}

fn lines(activity: &Activity, followed: &str) -> Vec<Line> {
    let task = &activity.task_id;
    let prefix = match task == followed {
        true => String::new(),
        false => format!("[{task}] "),
    };
    let mut lines = Vec::new();
    let mut add = |at, seq, text: String| {
        lines.push(Line {
            at,
            seq,
            text: format!("{prefix}{text}"),
        });
    };
    for run in &activity.steps {
        let name = step_name(run);
        add(run.started_at, run.seq, format!("{name}: started"));
        let state = match run.status {
            StepStatus::Running => continue,
            StepStatus::Succeeded => "done".into(),
            StepStatus::Failed => format!("failed: {}", run.text),
            StepStatus::AwaitingApproval => {
                format!(
                    "waiting for `vornikctl task approve {task}` or `reject`: {}",
                    run.text
                )
            }
        };
        let at = run.finished_at.unwrap_or(run.started_at);
        add(at, run.seq, format!("{name}: {state}"));
    }
    for call in &activity.calls {
        let arguments = glimpse(&call.arguments).replace('\n', " ");
        add(
            call.started_at,
            call.seq,
            format!("  {} {arguments}", call.tool),
        );
        if call.outcome == CallOutcome::Awaiting {
            let text = format!(
                "  {}: waiting for `vornikctl task approve {task}` or `reject`",
                call.tool
            );
            add(call.started_at, call.seq, text);
        }
        if let Some(at) = call.finished_at.filter(|_| call.outcome != CallOutcome::Ok) {
            add(at, call.seq, format!("  {}: {}", call.tool, call.outcome));
        }
    }
    lines
}

fn step_name(run: &StepRun) -> String {
    match run.attempt {
        1 => run.step.clone(),
        attempt => format!("{} (attempt {attempt})", run.step),
    }
}
