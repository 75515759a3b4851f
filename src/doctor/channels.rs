//! Each channel's login works. Its listener is never polled, so no message is taken.

use anyhow::Result;

use super::{Check, Finding, Patient};
use crate::{
    artifact::{Artifacts, Blobs},
    channel::{self, ChannelError, Intake, Login, slack},
};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let mut checks = Vec::new();
    for (id, project) in &patient.live.now().tree.projects {
        for (channel, login) in channel::logins(project) {
            let scopes = match &login {
                Ok(Login::Slack(app)) => Some(Check::new(
                    format!("{channel}/{id}/scopes"),
                    scopes(app.clone()),
                )),
                _ => None,
            };
            let proof = log_in(patient, id.clone(), login);
            checks.push(Check::new(format!("{channel}/{id}"), proof));
            checks.extend(scopes);
        }
    }
    checks
}

async fn scopes(app: slack::Login) -> Finding {
    match app.missing_scopes().await {
        Err(error) => Finding::skipped(error),
        Ok(missing) if missing.is_empty() => Finding::ok("the app has every scope that it needs"),
        Ok(missing) => Finding::warning(
            format!("the app lacks {}", missing.join(", ")),
            "add them under OAuth & Permissions in the app's settings, and reinstall the app",
        ),
    }
}

async fn log_in(patient: &Patient, project: String, login: Result<Login>) -> Finding {
    let (login, store, state) = match (login, &patient.store, &patient.state) {
        (Err(error), ..) => return Finding::skipped(error),
        (Ok(login), Ok(store), Some(state)) => (login, store.clone(), state),
        _ => return Finding::skipped("the daemon is down, and there is no database"),
    };
    let intake = Intake {
        project,
        artifacts: Artifacts::new(
            store.clone(),
            Blobs::new(state.blobs()),
            patient.live.clone(),
            state.clone(),
        ),
        store,
        live: patient.live.clone(),
    };
    match channel::connect(&login, intake).await {
        Ok(connection) => Finding::ok(format!("logged in as {}", connection.identity)),
        Err(error @ ChannelError::SlowDown(_)) => Finding::skipped(error),
        Err(error @ ChannelError::Unreachable(_)) => Finding::failed(
            error,
            "check the service's address in the project's file, and this machine's network",
        ),
        Err(error @ ChannelError::Conflict(_)) => {
            Finding::failed(error, "stop the other program, or give it its own account")
        }
        Err(error) => Finding::failed(
            error,
            "put a current token or password in the secret that the project names",
        ),
    }
}
