//! Readiness, reload and watchdog notifications. Outside systemd they go nowhere.

use sd_notify::NotifyState;
use tokio::signal::unix::Signal;

use crate::reconcile::{ConfigStatus, Reconciler};

/// Says that the daemon is ready, then answers each SIGHUP and keeps the watchdog fed.
pub(super) async fn serve(reconciler: Reconciler, mut hangups: Signal) {
    let reloads = async {
        notify(&[NotifyState::Ready]);
        while hangups.recv().await.is_some() {
            if let Ok(now) = NotifyState::monotonic_usec_now() {
                notify(&[NotifyState::Reloading, now]);
            }
            if let Err(error) = reconciler.reload_promptly().await {
                log::error!("cannot reload: {error:#}");
            }
            // Also after a refused tree: the daemon is still serving the last good one.
            notify(&[NotifyState::Ready]);
        }
    };
    let watchdog = async {
        let Some(limit) = sd_notify::watchdog_enabled() else {
            return;
        };
        loop {
            notify(&[NotifyState::Watchdog]);
            tokio::time::sleep(limit / 2).await;
        }
    };
    tokio::join!(reloads, watchdog, describe(&reconciler));
}

pub(super) fn stopping() {
    notify(&[NotifyState::Stopping]);
}

/// Keeps the line in `systemctl status` current.
async fn describe(reconciler: &Reconciler) {
    let (mut status, mut told) = (reconciler.watch_status(), String::new());
    loop {
        let line = headline(&status.borrow_and_update().config);
        if line != told {
            notify(&[NotifyState::Status(&line)]);
            told = line;
        }
        if status.changed().await.is_err() {
            return;
        }
    }
}

fn headline(config: &ConfigStatus) -> String {
    let trouble = match &config.source {
        source if source.error.is_some() => "; the source cannot be followed",
        source if !source.refused.is_empty() => "; the newest tree was refused",
        _ => "",
    };
    format!("generation {}{trouble}", config.generation)
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        log::warn!("cannot notify systemd: {error}");
    }
}
