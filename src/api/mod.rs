//! The HTTP API, served on the control socket and on the listener. `vornikctl` uses nothing else.

mod access;
mod admission;
mod answer;
pub mod approvals;
pub mod artifacts;
mod audit;
mod body;
mod browser;
pub mod chat;
mod chat_history;
mod companion;
pub mod config;
mod deliveries;
mod doctor;
mod download;
mod error;
mod events;
mod extract;
mod generation_diff;
mod health;
pub mod keys;
pub mod logins;
mod markdown;
pub mod memory;
mod metrics;
pub mod openapi;
mod projects;
pub mod render;
mod route;
mod routes;
mod saved;
mod schedules;
mod slack;
pub mod tasks;
pub mod upkeep;
mod upload;
pub mod usage;
pub mod webhook;

use std::sync::Arc;

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    middleware,
};

use self::access::Principal;
pub use self::body::BodyBudget;
pub use self::browser::Browser;
pub use self::error::{ApiError, ErrorBody};
use crate::{
    artifact::Artifacts, channel::Outbox, config::Live, memory::Memory, model::Models,
    queue::Queue, reconcile::Reconciler, sandbox::Sandbox, schedule::Scheduler,
    state_dir::StateDir, store::Store, syntax::Size,
};

/// Larger files go in as multipart, which is streamed.
pub const LARGEST_JSON: Size = Size::mib(64);

/// What the routes act on.
pub struct Api {
    pub body_budget: Arc<BodyBudget>,
    pub store: Store,
    pub live: Live,
    pub reconciler: Reconciler,
    pub queue: Queue,
    pub memory: Memory,
    pub scheduler: Scheduler,
    pub artifacts: Artifacts,
    pub outbox: Outbox,
    pub models: Models,
    pub sandbox: Sandbox,
    pub state: StateDir,
    pub retention: crate::retention::Retention,
}

type Shared = State<Arc<Api>>;

/// For the control socket: whoever may open it is an admin.
pub fn local_router(api: Arc<Api>) -> Router {
    guarded(&api)
        .layer(middleware::map_request(admission::admit_local))
        .merge(open(&api))
        .method_not_allowed_fallback(wrong_method)
        .with_state(api)
}

/// For the listener: everything but health and Slack's signed requests needs a key.
pub fn network_router(api: Arc<Api>) -> Router {
    guarded(&api)
        .layer(middleware::from_fn_with_state(
            api.clone(),
            admission::admit,
        ))
        .merge(open(&api))
        .method_not_allowed_fallback(wrong_method)
        .with_state(api)
}

fn open(api: &Arc<Api>) -> Router<Arc<Api>> {
    router_of(|route| route.is_open).layer(middleware::from_fn_with_state(
        api.clone(),
        body::attach_reader,
    ))
}

fn guarded(api: &Arc<Api>) -> Router<Arc<Api>> {
    router_of(|route| !route.is_open)
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"))
        .layer(DefaultBodyLimit::max(LARGEST_JSON.0 as usize))
        .layer(middleware::from_fn_with_state(
            api.clone(),
            body::attach_reader,
        ))
}

fn router_of(is_wanted: fn(&route::Route) -> bool) -> Router<Arc<Api>> {
    let routes = routes::table().into_iter().flat_map(|(_, routes)| routes);
    routes
        .filter(is_wanted)
        .fold(Router::new(), |router, route| {
            router.route(route.path, route.handler)
        })
}

async fn wrong_method() -> ApiError {
    ApiError::new(
        StatusCode::METHOD_NOT_ALLOWED,
        "the route does not take this method",
    )
}
