//! Which queued task runs next: the most urgent one of the project that has the fewest running.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use anyhow::Result;
use tokio::task::{Id, JoinSet};
use tokio_util::sync::CancellationToken;

use super::Engine;
use crate::{
    backoff::persist,
    store::{Task, TaskChange, TaskStatus, Time},
};

/// Bounds how late a wait ends after the clock has jumped.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

struct Running {
    task_id: String,
    claims: i64,
    project: String,
    execution: String,
    cancel: CancellationToken,
}

struct Dispatcher {
    engine: Engine,
    workers: JoinSet<()>,
    running: HashMap<Id, Running>,
    /// Projects that may have queued tasks, the longest unserved first.
    backlog: VecDeque<String>,
    next_wake: Option<Time>,
}

impl Engine {
    /// Runs until `stop`, then lets the tasks in hand go on until this future is dropped.
    pub async fn dispatch(self, stop: CancellationToken) {
        let mut changes = self.store.wakeups.tasks.subscribe();
        let mut live = self.live.clone();
        persist("resume tasks", || self.store.requeue_running_tasks()).await;
        let mut dispatcher = Dispatcher {
            engine: self,
            workers: JoinSet::new(),
            running: HashMap::new(),
            backlog: VecDeque::new(),
            next_wake: None,
        };
        let mut outcome = dispatcher.catch_up().await;
        loop {
            if let Err(error) = outcome.and(dispatcher.fill_slots().await) {
                log::error!("cannot dispatch tasks: {error:#}");
                tokio::time::sleep(Duration::from_secs(1)).await;
                outcome = dispatcher.catch_up().await;
                continue;
            }
            let sleep = dispatcher
                .next_wake
                .map(|time| time.remaining().min(LONGEST_SLEEP));
            let due = tokio::time::sleep(sleep.unwrap_or_default());
            outcome = tokio::select! {
                change = changes.recv() => match change {
                    Some(change) => dispatcher.note(change).await,
                    None => dispatcher.catch_up().await,
                },
                Some(ended) = dispatcher.workers.join_next_with_id() => {
                    dispatcher.retire(ended.map_or_else(|panic| panic.id(), |(id, ())| id));
                    Ok(())
                }
                () = due, if sleep.is_some() => dispatcher.wake_due().await,
                () = live.changed() => match dispatcher.engine.store.is_shared() {
                    // A project that was at its limit may have more room now.
                    true => dispatcher.catch_up().await,
                    false => Ok(()),
                },
                () = stop.cancelled() => break,
            };
        }
        while dispatcher.workers.join_next().await.is_some() {}
    }
}

impl Dispatcher {
    async fn note(&mut self, change: TaskChange) -> Result<()> {
        // A project that is full on all nodes together drops out of the backlog, until it has room.
        let is_shared = self.engine.store.is_shared();
        if is_shared && change.status != TaskStatus::Running {
            self.add_to_backlog(change.project.clone());
        }
        match change.status {
            TaskStatus::Queued => self.add_to_backlog(change.project),
            TaskStatus::WaitingForChildren
            | TaskStatus::WaitingToRetry
            | TaskStatus::AwaitingApproval => self.wake_due().await?,
            TaskStatus::Cancelled => self.stop_execution(&change.execution),
            // The node that ended it deletes the workspace. This one may have run an earlier stretch.
            TaskStatus::Completed | TaskStatus::Failed
                if is_shared
                    && !(self.running.values()).any(|it| it.execution == change.execution) =>
            {
                tokio::spawn(self.engine.clone().clear_copy(change.execution));
            }
            TaskStatus::Running | TaskStatus::Completed | TaskStatus::Failed => {}
        }
        Ok(())
    }

    /// Does all that missed changes would have asked for.
    async fn catch_up(&mut self) -> Result<()> {
        let running = Vec::from_iter(
            self.running
                .values()
                .map(|it| (it.task_id.as_str(), it.claims)),
        );
        self.engine.store.requeue_strays(&running).await?;
        self.wake_due().await?;
        for project in self.engine.store.projects_with_queued_tasks().await? {
            self.add_to_backlog(project);
        }
        let mut known =
            HashSet::<String>::from_iter(self.engine.artifacts.folders.executions().await?);
        known.extend(
            self.running
                .values()
                .map(|running| running.execution.clone()),
        );
        for unfinished in self.engine.store.unfinished_executions().await? {
            known.remove(&unfinished);
        }
        for ended in known {
            self.stop_execution(&ended);
        }
        Ok(())
    }

    async fn wake_due(&mut self) -> Result<()> {
        self.next_wake = self.engine.store.wake_due_tasks().await?;
        Ok(())
    }

    fn add_to_backlog(&mut self, project: String) {
        if !self.backlog.contains(&project) {
            self.backlog.push_back(project);
        }
    }

    fn stop_execution(&self, execution: &str) {
        // A task that was woken at once may have a new worker before its old one is retired.
        let mut workers = (self.running.values())
            .filter(|running| running.execution == execution)
            .peekable();
        if workers.peek().is_none() {
            let (engine, execution) = (self.engine.clone(), execution.to_owned());
            tokio::spawn(async move { engine.clear_workspace(&execution).await });
        }
        workers.for_each(|running| running.cancel.cancel());
    }

    /// Clears up after a cancelled worker, which may have returned before it could notice.
    fn retire(&mut self, worker: Id) {
        if let Some(running) = self.running.remove(&worker)
            && running.cancel.is_cancelled()
        {
            self.stop_execution(&running.execution);
        }
    }

    async fn fill_slots(&mut self) -> Result<()> {
        while let Some(project) = self.next_project().and_then(|at| self.backlog.remove(at)) {
            let generation = self.engine.live.now();
            let limit =
                (generation.tree.projects.get(&project)).map_or(0, |it| it.max_concurrent_tasks);
            if let Some(task) = self
                .engine
                .store
                .project(&project)
                .claim_task(limit)
                .await?
            {
                self.backlog.push_back(project);
                self.start(task);
            }
        }
        Ok(())
    }

    /// The place in the backlog of the project whose turn it is.
    fn next_project(&self) -> Option<usize> {
        let generation = self.engine.live.now();
        if self.running.len() >= generation.tree.settings.tasks.max_concurrent as usize {
            return None;
        }
        let with_room = self.backlog.iter().enumerate().filter_map(|(at, id)| {
            let running = self
                .running
                .values()
                .filter(|running| running.project == *id)
                .count();
            (running < generation.tree.projects.get(id)?.max_concurrent_tasks as usize)
                .then_some((running, at))
        });
        with_room.min().map(|(_, at)| at)
    }

    fn start(&mut self, task: Task) {
        let running = Running {
            task_id: task.id.clone(),
            claims: task.claims,
            project: task.project.clone(),
            execution: task.execution.clone(),
            cancel: CancellationToken::new(),
        };
        log::debug!(project = running.project, task = running.task_id; "task started");
        let worker = self
            .workers
            .spawn(self.engine.clone().work(task, running.cancel.clone()));
        self.running.insert(worker.id(), running);
    }
}
