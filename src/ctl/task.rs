//! `task`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use reqwest::multipart::{Form, Part};

use super::{
    client::Client,
    output::{Output, glimpse, note},
    task_report::report_text,
    task_tail::follow,
};
use crate::{
    api::{
        approvals::Remark,
        tasks::{
            InProject, WithStatus,
            submit::{TaskContext, TaskRequest},
        },
    },
    queue::Report,
    store::{Page, PageRequest, Task},
};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Queue a task
    Submit(Submit),
    /// List tasks, newest first
    List {
        #[command(flatten)]
        project: InProject,
        #[command(flatten)]
        status: WithStatus,
        #[command(flatten)]
        page: PageRequest,
    },
    /// Show a task, its steps and its outputs
    Get(TaskId),
    /// Follow a task until it ends; fails unless it completes
    Tail(TaskId),
    /// Cancel a task and its children
    Cancel(TaskId),
    /// Run a failed or cancelled task again from the start
    Retry(TaskId),
    /// Approve what a task is waiting for
    Approve(Decision),
    /// Reject what a task is waiting for
    Reject(Decision),
}

#[derive(clap::Args)]
pub(super) struct TaskId {
    /// The task's id
    id: String,
    /// Fail unless the task is this project's
    #[arg(short, long)]
    project: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Decision {
    #[command(flatten)]
    task: TaskId,
    #[command(flatten)]
    remark: Remark,
}

#[derive(clap::Args)]
pub(super) struct Submit {
    /// The project
    #[arg(short, long)]
    project: String,
    /// What the task is to do
    #[arg(long, allow_hyphen_values = true)]
    prompt: String,
    /// The workflow [default: the project's]
    #[arg(long)]
    workflow: Option<String>,
    /// A file for the task to work on; repeat for several
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// From 0 to 100; higher runs first [default: the project's]
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=100))]
    priority: Option<u8>,
    /// Submitting again with the same key gives the same task
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// Show progress until the task ends, and fail unless it completes
    #[arg(long)]
    wait: bool,
}

impl TaskId {
    async fn checked(&self, client: &Client) -> Result<&str> {
        if let Some(project) = &self.project {
            let report: Report = client.get(&["tasks", &self.id]).answer().await?;
            anyhow::ensure!(
                report.task.project == *project,
                "the project `{project}` has no task `{}`",
                self.id
            );
        }
        Ok(&self.id)
    }
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<ExitCode> {
    let act = async |task: &TaskId, action| {
        anyhow::Ok(client.post(&["tasks", task.checked(client).await?, action]))
    };
    let request = match command {
        Command::Submit(args) => return submit(args, client, out).await,
        Command::Tail(task) => return follow(task.checked(client).await?, client, out).await,
        Command::List {
            project,
            status,
            page,
        } => {
            let page: Page<Task> = client
                .get(&["tasks"])
                .query(&project)
                .query(&status)
                .query(&page)
                .answer()
                .await?;
            let header = ["TASK", "PROJECT", "WORKFLOW", "STATUS", "CREATED", "PROMPT"];
            return out.page(&page, header, row);
        }
        Command::Get(task) => client.get(&["tasks", task.checked(client).await?]),
        Command::Cancel(task) => act(&task, "cancel").await?,
        Command::Retry(task) => act(&task, "retry").await?,
        Command::Approve(Decision { task, remark }) => act(&task, "approve").await?.query(&remark),
        Command::Reject(Decision { task, remark }) => act(&task, "reject").await?.query(&remark),
    };
    out.report(&request.answer().await?, report_text)
}

async fn submit(args: Submit, client: &Client, out: Output) -> Result<ExitCode> {
    let wanted = TaskRequest {
        workflow_id: args.workflow,
        priority: args.priority,
        idempotency_key: args.idempotency_key,
        context: TaskContext {
            prompt: args.prompt,
        },
        input_artifacts: Vec::new(),
    };
    let mut form = Form::new().text("task", serde_json::to_string(&wanted)?);
    for path in &args.attach {
        anyhow::ensure!(
            !path.is_dir(),
            "{} is a folder; attach files, or an archive",
            path.display()
        );
        form = form.part(
            "file",
            Part::file(path)
                .await
                .with_context(|| format!("cannot read {}", path.display()))?,
        );
    }
    let task: Task = client
        .post(&["projects", &args.project, "tasks"])
        .multipart(form)
        .answer()
        .await?;
    if !args.wait {
        return out.report(&task, |task| task.id.clone());
    }
    note(format_args!("Submitted {}.", task.id));
    follow(&task.id, client, out).await
}

fn row(task: &Task) -> [String; 6] {
    [
        task.id.clone(),
        task.project.clone(),
        task.workflow.clone(),
        task.status.to_string(),
        task.created_at.to_string(),
        glimpse(&task.prompt),
    ]
}
