//! The rules for models and budgets that a schema cannot state.

use std::collections::{BTreeSet, HashSet};

use super::{CHAT_PROVIDER, Level, Project, Settings, Tree, Trust, Unit, check};
use crate::syntax::{At, Report};

pub fn settings(settings: &Settings, trust: &Trust, report: &Report) {
    let mut providers = BTreeSet::from([CHAT_PROVIDER]);
    for (index, provider) in settings.models.providers.iter().enumerate() {
        let entry = format!("/models/providers/{index}");
        if !providers.insert(&provider.name) {
            check::name_is_taken(&entry, "provider", &provider.name, report);
        }
        let (env, file) = (&provider.api_key_env, &provider.api_key_file);
        check::secret(&format!("{entry}/api_key"), env, file, trust, report);
    }
    if report.has_errors_under("/models/providers") || report.has_errors_under("/chat") {
        return;
    }
    if let Some(name) = settings.intentjudge.refiner()
        && !settings.models.catalog.is_empty()
    {
        is_served("/intentjudge/refiner_model", name, settings, report);
    }
    let mut names = HashSet::new();
    for (index, model) in settings.models.catalog.iter().enumerate() {
        let entry = format!("/models/catalog/{index}");
        if !names.insert(&model.name) {
            check::name_is_taken(&entry, "model", &model.name, report);
        }
        match model.provider.as_deref().unwrap_or(CHAT_PROVIDER) {
            name if providers.contains(name) => {
                is_served(&format!("{entry}/name"), &model.name, settings, report);
            }
            name => {
                let at = At::Value(&format!("{entry}/provider"));
                let known = providers.iter().copied();
                report.no_such("unknown-provider", at, "provider", name, known);
            }
        }
        if let Some(fallback) = &model.fallback {
            is_served(&format!("{entry}/fallback"), fallback, settings, report);
        }
        if let (Some(window), Some(reply)) = (model.context_window, model.max_tokens)
            && reply >= window
        {
            let message = "`max_tokens` leaves no room in `context_window` for a question";
            let at = At::Value(&format!("{entry}/max_tokens"));
            report.error("bad-value", at, message, "lower it");
        }
    }
}

pub fn project(project: &Project, tree: &Tree, report: &Report) {
    let settings = &tree.settings;
    if let Some(name) = &project.chat.model
        && !settings.models.catalog.is_empty()
    {
        is_served("/chat/model", name, settings, report);
    }
    let limits = Vec::from_iter(project.budget.limits());
    let pointer = |key: String| format!("/{}", key.replace('.', "/"));
    for soft in limits.iter().filter(|limit| limit.level == Level::Soft) {
        let mut same_kind =
            (limits.iter()).filter(|hard| (hard.term, hard.unit) == (soft.term, soft.unit));
        if let Some(hard) = same_kind.find(|hard| hard.amount < soft.amount) {
            let message = format!("`{}` is above `{}`", soft.key(), hard.key());
            report.error(
                "bad-value",
                At::Value(&pointer(soft.key())),
                message,
                "lower it",
            );
        }
    }
    let has_no_price = |name: &&str| {
        settings
            .declared(name)
            .is_none_or(|model| model.price.is_none())
    };
    if let Some(limit) = limits.iter().find(|limit| limit.unit == Unit::Cost)
        && let Some(name) = models_of(project, tree).into_iter().find(has_no_price)
    {
        report.error(
            "unpriced-model",
            At::Key(&pointer(limit.key())),
            format!(
                "this budget is in money, but the project may ask `{name}`, which has no price"
            ),
            "give the model a `price` in `models.catalog`, or set the budget in tokens",
        );
    }
}

/// Every model that may be asked on a project's behalf.
fn models_of<'t>(project: &'t Project, tree: &'t Tree) -> Vec<&'t str> {
    let settings = &tree.settings;
    let own = project
        .chat
        .model
        .as_deref()
        .or(settings.chat.model.as_deref());
    let swarm = tree.swarms.get(project.swarm_id());
    let of_roles = (swarm.iter().flat_map(|swarm| &swarm.roles)).flat_map(|role| {
        [
            role.model.as_deref().or(own),
            role.model_fallback.as_deref(),
        ]
    });
    settings.with_fallbacks(of_roles.chain([settings.refiner_of(project)]).flatten())
}

fn is_served(pointer: &str, name: &str, settings: &Settings, report: &Report) {
    let provider = settings
        .declared(name)
        .and_then(|model| model.provider.as_deref());
    if provider.unwrap_or(CHAT_PROVIDER) == CHAT_PROVIDER && settings.chat.endpoint.is_none() {
        report.error(
            "unknown-model",
            At::Value(pointer),
            format!("no provider serves the model `{name}`"),
            "give it a `provider` in `models.catalog`, or set `chat.endpoint`",
        );
    }
}
