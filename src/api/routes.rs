//! The one table of routes, from which the router and the OpenAPI document are both made.

use axum::http::Method;

use super::{
    approvals, artifacts, audit, chat, chat_history, companion, config, deliveries, doctor, events,
    generation_diff, health, keys, logins, markdown, memory, metrics, openapi, projects, render,
    route::Route, saved, schedules, slack, tasks, upkeep, upload, usage,
};

const GET: Method = Method::GET;
const POST: Method = Method::POST;
const DELETE: Method = Method::DELETE;

/// In groups, whose names are the document's tags. After a change, run
/// `VORNIK_REGENERATE=1 cargo test --test it generated`.
#[rustfmt::skip]
pub(super) fn table() -> Vec<(&'static str, Vec<Route>)> {
    vec![
        ("daemon", vec![
            Route::new(GET, "/healthz", health::alive, "Whether the daemon runs").open(),
            Route::new(GET, "/readyz", health::ready, "Whether a tree is live and the database answers").open(),
            Route::new(GET, "/metrics", metrics::scrape, "Metrics for Prometheus").described_by(metrics::describe),
            Route::new(GET, "/api/v1/openapi.json", openapi::serve, "This document"),
            Route::new(GET, "/api/v1/status", config::status, "Declared against live"),
            Route::new(GET, "/api/v1/wait", config::wait, "Wait until the daemon has converged"),
            Route::new(GET, "/api/v1/events", events::follow, "Follow tasks and generations"),
            Route::new(POST, companion::PATH, companion::serve, "The companion: MCP over streamable HTTP").described_by(companion::describe),
            Route::new(POST, "/api/v1/doctor", doctor::examine, "Prove that each part works"),
        ]),
        ("config", vec![
            Route::new(GET, "/api/v1/config/files", config::files, "The live generation's files"),
            Route::new(POST, "/api/v1/config/reload", config::reload, "Read the source now"),
            Route::new(GET, "/api/v1/config/generations", config::history, "List generations"),
            Route::new(GET, "/api/v1/config/generations/{number}/diff", generation_diff::get, "How a generation's files differ from the one before"),
            Route::new(POST, "/api/v1/config/generations/{number}/rollback", config::rollback, "Return to a generation"),
            Route::new(DELETE, "/api/v1/projects/{project}/data", config::purge, "Delete all that is stored for a removed project"),
        ]),
        ("data", vec![
            Route::new(POST, "/api/v1/backup", upkeep::backup, "Take a backup, as one tar file"),
            Route::new(POST, "/api/v1/retention", upkeep::retention, "Apply retention now, or count what it would delete"),
        ]),
        ("keys", vec![
            Route::new(GET, "/api/v1/keys", keys::list, "List API keys"),
            Route::new(POST, "/api/v1/keys", keys::create, "Create an API key"),
            Route::new(DELETE, "/api/v1/keys/{id}", keys::revoke, "Revoke an API key"),
        ]),
        ("console", vec![
            Route::new(POST, "/api/v1/logins", logins::link, "Make a one-time login link with the scope of whoever asks"),
            Route::new(DELETE, "/api/v1/logins", logins::sign_out_all, "End every session and unused link"),
            Route::new(POST, "/api/v1/session", logins::sign_in, "Trade a link's token or a key for a session's cookie").open(),
            Route::new(GET, "/api/v1/session", logins::identify, "Who is asking, and with what scope"),
            Route::new(DELETE, "/api/v1/session", logins::sign_out, "End this session"),
            Route::new(POST, "/api/v1/markdown", markdown::render, "Render Markdown as HTML that runs no script"),
        ]),
        ("projects", vec![
            Route::new(GET, "/api/v1/projects", projects::list, "List the projects that the key reaches"),
            Route::new(GET, "/api/v1/projects/{project}/agents", projects::agents, "List a project's agents"),
        ]),
        ("tasks", vec![
            Route::new(POST, "/api/v1/projects/{project}/tasks", tasks::submit::create, "Create a task").described_by(tasks::submit::describe),
            Route::new(GET, "/api/v1/tasks", tasks::list, "List tasks"),
            Route::new(GET, "/api/v1/tasks/{id}", tasks::get, "A task with its steps and outputs"),
            Route::new(GET, "/api/v1/tasks/{id}/workflow", tasks::graph::get, "A task's workflow as a graph"),
            Route::new(GET, "/api/v1/tasks/{id}/events", tasks::events, "Follow a task until it ends"),
            Route::new(POST, "/api/v1/tasks/{id}/cancel", tasks::cancel, "Cancel a task"),
            Route::new(POST, "/api/v1/tasks/{id}/retry", tasks::retry, "Run a task again"),
            Route::new(POST, "/api/v1/tasks/{id}/approve", approvals::of_task::<true>, "Approve what a task waits for"),
            Route::new(POST, "/api/v1/tasks/{id}/reject", approvals::of_task::<false>, "Reject what a task waits for"),
        ]),
        ("audit", vec![
            Route::new(GET, "/api/v1/audit", audit::list, "List tool calls"),
            Route::new(POST, "/api/v1/approvals/{id}/approve", approvals::of_call::<true>, "Approve a tool call"),
            Route::new(POST, "/api/v1/approvals/{id}/reject", approvals::of_call::<false>, "Reject a tool call"),
            Route::new(GET, "/api/v1/usage/days", usage::by_day, "Tokens and cost for each day and project"),
            Route::new(GET, "/api/v1/usage", usage::report, "Tokens, cost and budgets"),
        ]),
        ("artifacts", vec![
            Route::new(GET, "/api/v1/projects/{project}/artifacts", artifacts::list, "List artifacts"),
            Route::new(POST, "/api/v1/projects/{project}/artifacts", upload::create, "Upload a file, for a chat message to name").described_by(upload::describe),
            Route::new(GET, "/api/v1/projects/{project}/artifacts/{id}", artifacts::get, "An artifact's details"),
            Route::new(GET, "/api/v1/projects/{project}/artifacts/{id}/content", artifacts::content, "Download an artifact"),
            Route::new(DELETE, "/api/v1/projects/{project}/artifacts/{id}", artifacts::delete, "Delete an artifact"),
            Route::new(GET, "/api/v1/projects/{project}/agents/{agent}/artifacts", saved::list, "List an agent's saved files"),
            Route::new(GET, "/api/v1/projects/{project}/agents/{agent}/artifacts/content", saved::content, "Download a saved file"),
            Route::new(DELETE, "/api/v1/projects/{project}/agents/{agent}/artifacts/content", saved::delete, "Delete a saved file"),
            Route::new(POST, "/api/v1/render", render::render, "Render Markdown as documents"),
        ]),
        ("chat", vec![
            Route::new(POST, "/api/v1/projects/{project}/chats/{chat}/messages", chat::say, "Send a message"),
            Route::new(GET, "/api/v1/projects/{project}/chats", chat_history::list, "List chats"),
            Route::new(GET, "/api/v1/projects/{project}/chats/{chat}/messages", chat_history::messages, "A chat's messages, newest first"),
            Route::new(GET, "/api/v1/projects/{project}/chats/{chat}/events", chat_history::events, "Follow a chat, and the reply as it is written"),
            Route::new(POST, "/api/v1/projects/{project}/chats/{chat}/collect", chat_history::collect, "Acknowledge every delivery, and keep its files as artifacts"),
            Route::new(GET, "/api/v1/projects/{project}/chats/{chat}/next", chat::next, "Wait for the next delivery; null once nothing is under way"),
            Route::new(GET, "/api/v1/projects/{project}/chats/{chat}/deliveries/{id}", chat::download, "Download a delivered file"),
            Route::new(DELETE, "/api/v1/projects/{project}/chats/{chat}/deliveries/{id}", chat::acknowledge, "Acknowledge a delivery"),
        ]),
        ("channels", vec![
            Route::new(GET, "/api/v1/failed-deliveries", deliveries::list, "List deliveries that were given up"),
            Route::new(POST, "/api/v1/failed-deliveries/{id}/retry", deliveries::retry, "Send a failed delivery again"),
            Route::new(DELETE, "/api/v1/failed-deliveries/{id}", deliveries::discard, "Discard a failed delivery"),
            Route::new(POST, "/slack/{project}", slack::receive, "Slack's events, signed by the project's app").open(),
        ]),
        ("schedules", vec![
            Route::new(GET, "/api/v1/schedules", schedules::list, "List schedules and reminders"),
            Route::new(POST, "/api/v1/projects/{project}/schedules/{id}/run", schedules::run, "Run a schedule now"),
            Route::new(DELETE, "/api/v1/projects/{project}/schedules/{id}", schedules::cancel, "Cancel what was set from chat"),
        ]),
        ("memory", vec![
            Route::new(GET, "/api/v1/projects/{project}/memory/search", memory::search, "Search a project's memory"),
            Route::new(GET, "/api/v1/projects/{project}/memory/documents", memory::list, "List documents and notes"),
            Route::new(POST, "/api/v1/projects/{project}/memory/documents", memory::save, "Save a note"),
            Route::new(GET, "/api/v1/projects/{project}/memory/documents/{id}", memory::get, "A document's details"),
            Route::new(GET, "/api/v1/projects/{project}/memory/documents/{id}/pages/{page}", memory::page, "The text of one page"),
            Route::new(DELETE, "/api/v1/projects/{project}/memory/documents/{id}", memory::forget, "Forget a document"),
            Route::new(POST, "/api/v1/memory/reindex", memory::reindex, "Build the search index again"),
        ]),
    ]
}
