//! The `vornik` program: wires the parts together, and runs them until it is told to stop.

mod logging;
mod new_install;
mod node;
mod options;
mod running;
mod systemd;

use std::{
    fs, io::ErrorKind, os::unix::fs::PermissionsExt, process::ExitCode, sync::Arc, time::Duration,
};

use anyhow::{Context, Result};
use clap::Parser;
use tokio::{
    net::UnixListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

pub use self::options::Options;
use self::running::{Ending, Running, Stops};
use crate::{
    agent::AgentLoop,
    api::{self, Api, BodyBudget},
    artifact::Artifacts,
    channel::{Outbox, lanes},
    conversation::{Controls, Turns, VoiceReplies},
    guard::Guard,
    http::server::Server,
    judge::Refiner,
    mcp::Servers,
    media::Attachments,
    memory::Memory,
    model::Models,
    open_files,
    queue::Queue,
    reconcile::{Environment, Generations, Reconciler},
    retention::Retention,
    sandbox::Sandbox,
    schedule::Scheduler,
    state_dir::StateDir,
    store::NodeRole,
    task::Engine,
    tool::{Gate, Toolbox},
};

pub fn main() -> ExitCode {
    let options = Options::parse();
    logging::install(options.log_level);
    open_files::raise_soft_limit();
    crate::tls::install();
    loop {
        // A new runtime each time, so that nothing begun in one session lives to see the next.
        let outcome = tokio::runtime::Runtime::new()
            .map_err(Into::into)
            .and_then(|runtime| {
                let outcome = runtime.block_on(async { tokio::spawn(run(options.clone())).await? });
                runtime.shutdown_timeout(Duration::from_secs(1));
                outcome
            });
        match outcome {
            Ok(Ending::SessionLost) => log::info!("joining again"),
            Ok(Ending::Stopped) => return ExitCode::SUCCESS,
            Err(error) => {
                log::error!("{error:#}");
                return ExitCode::FAILURE;
            }
        }
    }
}

async fn run(options: Options) -> Result<Ending> {
    let stops = Stops::listen()?;
    let hangups = signal(SignalKind::hangup())?;
    let (state, _lock) = options.claim_state()?;
    let mut source = options.source(&state)?;
    let blobs = options.blobs.open(&state)?;
    let has_postgres = options.database.url()?.is_some();
    let node = (options.node).identity(has_postgres, blobs.bucket().map(Into::into))?;
    // After the flags, so that a mistaken start leaves no SQLite database in PostgreSQL's way.
    let store = options.open_store(&state, &blobs).await?;
    let store = store.join(node.clone()).await?;
    let started = tokio::select! {
        started = Generations::start(store.clone(), &mut source) => started,
        () = store.session_lost() => return Ok(Ending::SessionLost),
    };
    if started.is_err() {
        store.leave().await;
    }
    let (generations, live) = started?;
    let (reconciler, reconciling) = Reconciler::new(source, generations, node)?;

    let sandbox = Sandbox::new(state.root(), live.clone());
    let artifacts = Artifacts::new(store.clone(), blobs, live.clone(), state.clone());
    tokio::spawn(artifacts.folders.clone().remove_old_copies());
    let outbox = Outbox::new(store.clone(), artifacts.clone(), live.clone());
    let queue = Queue::new(store.clone(), live.clone());
    let models = Models::new(store.clone(), live.clone(), artifacts.blobs.clone());
    let scheduler = Scheduler::new(store.clone(), live.clone(), queue.clone());
    let (guard, mcp) = (Guard::default(), Servers::default());
    // Tasks may resume before the reconciler's first pass.
    guard.learn_secrets(&live.now().tree);
    let memory = Memory::new(store.clone(), live.clone());
    let attachments = Attachments::new(
        store.clone(),
        live.clone(),
        artifacts.clone(),
        sandbox.clone(),
        guard.clone(),
    );
    let toolbox = Toolbox {
        guard: guard.clone(),
        mcp: mcp.clone(),
        memory: memory.clone(),
        store: store.clone(),
        queue: queue.clone(),
        artifacts: artifacts.clone(),
        sandbox: sandbox.clone(),
    };
    let gate = Gate::new(
        toolbox,
        live.clone(),
        Refiner::new(models.clone(), store.clone()),
    );
    let agent = AgentLoop::new(models.clone(), gate.clone(), live.clone());
    let controls = Controls {
        store: store.clone(),
        live: live.clone(),
        queue: queue.clone(),
    };
    let (stop_work, stop_sending) = (CancellationToken::new(), CancellationToken::new());
    let turns = Turns {
        attachments: attachments.clone(),
        outbox: outbox.clone(),
        queue: queue.clone(),
        rates: Arc::default(),
        store: store.clone(),
        live: live.clone(),
        agent: agent.clone(),
        guard: guard.clone(),
        stop: stop_work.clone(),
        artifacts: artifacts.clone(),
    };
    let voice_replies = VoiceReplies {
        store: store.clone(),
        live: live.clone(),
        attachments: attachments.clone(),
        blobs: artifacts.blobs.clone(),
    };
    let engine = Engine {
        attachments,
        store: store.clone(),
        live: live.clone(),
        agent,
        gate,
        artifacts: artifacts.clone(),
        sandbox: sandbox.clone(),
    };
    let retention = Retention {
        store: store.clone(),
        live: live.clone(),
        blobs: artifacts.blobs.clone(),
        folders: artifacts.folders.clone(),
        sandbox: sandbox.clone(),
        state: state.clone(),
    };
    let api = Arc::new(Api {
        body_budget: Arc::new(BodyBudget::new(state.scratch())),
        retention: retention.clone(),
        memory: memory.clone(),
        store: store.clone(),
        live: live.clone(),
        reconciler: reconciler.clone(),
        queue,
        scheduler: scheduler.clone(),
        artifacts,
        outbox: outbox.clone(),
        models: models.clone(),
        sandbox: sandbox.clone(),
        state: state.clone(),
    });

    let (mut work, mut sending, mut services) = (JoinSet::new(), JoinSet::new(), JoinSet::new());
    let wakeups = &store.wakeups;
    if store.has_role(NodeRole::Workers) {
        let (inbox, asked) = (wakeups.inbox.subscribe(), wakeups.controls.subscribe());
        work.spawn(lanes::run(turns, store.clone(), inbox, stop_work.clone()));
        work.spawn(lanes::run(
            controls,
            store.clone(),
            asked,
            stop_work.clone(),
        ));
        let speech = wakeups.speech.subscribe();
        work.spawn(lanes::run(
            voice_replies,
            store.clone(),
            speech,
            stop_work.clone(),
        ));
        services.spawn(models.clone().monitor_outages());
        work.spawn(engine.dispatch(stop_work.clone()));
    }
    if store.has_role(NodeRole::Channels) {
        let (posted, stop) = (wakeups.outbox.subscribe(), stop_sending.clone());
        work.spawn(scheduler.run(stop_work.clone()));
        sending.spawn(lanes::run(outbox.clone(), store.clone(), posted, stop));
    }
    if store.is_shared() {
        services.spawn(reconciler.clone().keep_reporting());
    }
    let webhook_secret = options.repository.git_webhook_secret_file.clone();
    let webhook = api::webhook::router(webhook_secret, reconciler.clone());
    let environment = Environment::new(
        live,
        outbox,
        sandbox.clone(),
        guard,
        mcp,
        node::limit_routes(
            api::network_router(api.clone())
                .merge(webhook)
                .merge(crate::web::router(api.live.clone())),
            &store,
        ),
    );
    services.spawn(memory.run());
    services.spawn(retention.run());
    services.spawn(reconciling.run(environment));
    let max_connections = open_files::CONTROL_SOCKET.get_max_connections();
    let control = Server::new(api::local_router(api), max_connections).without_write_timeout();
    services.spawn(control.serve(bind_control_socket(&state)?, CancellationToken::new()));
    // Last, since whatever systemd starts next may use the socket at once.
    services.spawn(systemd::serve(reconciler, hangups));
    log::info!(
        "vornik {} is running on {}",
        env!("CARGO_PKG_VERSION"),
        state.root().display()
    );

    let running = Running {
        work,
        stop_work,
        sending,
        stop_sending,
        services,
        store,
        state,
        sandbox,
        models,
    };
    running.until(stops).await
}

/// Open to the daemon's user and group. The state folder's own mode decides who can reach it.
fn bind_control_socket(state: &StateDir) -> Result<UnixListener> {
    let path = state.socket();
    let bind = || {
        match fs::remove_file(&path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let socket = UnixListener::bind(&path)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o660)).map(|()| socket)
    };
    bind().with_context(|| format!("cannot listen on {}", path.display()))
}
