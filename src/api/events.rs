//! One stream of what changes within a key's scope. It only says what to read again.

use axum::extract::State;
use futures_util::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Serialize;

use super::{ApiError, Principal, Shared, answer::Events, extract::Query, tasks::InProject};
use crate::store::{Access, TaskStatus};

#[derive(Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum DaemonEvent {
    /// A task's status or steps have changed.
    Task {
        task_id: String,
        project: String,
        status: TaskStatus,
    },
    /// This generation is live. Every stream begins with one.
    Generation { number: i64 },
    /// The daemon's status has changed. Only for keys that may read it.
    Status,
    /// Changes to tasks may have been missed.
    Gap,
}

pub(super) async fn follow(
    State(api): Shared,
    principal: Principal,
    Query(InProject { project }): Query<InProject>,
) -> Result<Events<DaemonEvent>, ApiError> {
    let scope = principal.scope(project)?;
    let tasks = stream::unfold(
        (api.store.wakeups.tasks.subscribe(), scope),
        |(mut changes, scope)| async move {
            let event = loop {
                let Some(change) = changes.recv().await else {
                    break DaemonEvent::Gap;
                };
                if scope.includes(&change.project) {
                    break DaemonEvent::Task {
                        task_id: change.id,
                        project: change.project,
                        status: change.status,
                    };
                }
            };
            Some((event, (changes, scope)))
        },
    );

    let first = api.live.now().number;
    let generations = stream::unfold((api.live.clone(), first), |(mut live, seen)| async move {
        while live.now().number == seen {
            live.changed().await;
        }
        let number = live.now().number;
        Some((DaemonEvent::Generation { number }, (live, number)))
    });

    let may_read_status = principal.require_everywhere(Access::Read).is_ok();
    let status = may_read_status.then(|| {
        let mut status = api.reconciler.watch_status();
        status.mark_unchanged();
        status
    });
    let statuses = stream::unfold(status, |mut status| async move {
        status.as_mut()?.changed().await.ok()?;
        Some((DaemonEvent::Status, status))
    });

    let events = stream::iter([DaemonEvent::Generation { number: first }])
        .chain(stream::select(tasks, stream::select(generations, statuses)));
    Ok(Events::named(events.map(Ok), |event| Some(event.into())))
}
