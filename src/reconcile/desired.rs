//! The resources that a tree asks for, each with all that it depends on. Starts nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::SocketAddr,
};

use crate::{
    channel::{self, Login},
    config::{ImageSlot, SandboxTools, Settings, Tree},
    mcp::Endpoint,
    store::Channel,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ResourceId {
    Listener,
    Model,
    Embeddings,
    Sandbox,
    /// By its pin, so that the places which share one prove it once.
    Image(String),
    Project(String),
    Channel(Channel, String),
    /// By project and name.
    Schedule(String, String),
    Mcp {
        project: String,
        server: String,
    },
}

/// A resource is touched only when this changes.
#[derive(Clone, PartialEq)]
pub(super) enum Spec {
    Listener(SocketAddr),
    Sandbox(Box<SandboxTools>),
    Image(BTreeSet<ImageSlot>),
    /// The error says why a secret cannot be read.
    Channel(Result<Login, String>),
    Mcp(Result<Endpoint, String>),
    /// Nothing runs for it: it is read at each use. The error says why a secret cannot be read.
    Passive(Result<String, String>),
}

pub(super) fn resources(tree: &Tree) -> BTreeMap<ResourceId, Spec> {
    let settings = &tree.settings;
    let mut desired = BTreeMap::from([
        (
            ResourceId::Listener,
            Spec::Listener(settings.server.address),
        ),
        (
            ResourceId::Sandbox,
            Spec::Sandbox(settings.sandbox_tools.clone().into()),
        ),
    ]);
    desired.extend(model(settings).map(|model| (ResourceId::Model, Spec::Passive(model))));
    desired
        .extend(embeddings(settings).map(|model| (ResourceId::Embeddings, Spec::Passive(model))));

    let mut images: BTreeMap<&str, BTreeSet<ImageSlot>> = BTreeMap::new();
    for (slot, pin) in tree.image_pins() {
        images.entry(pin).or_default().insert(slot);
    }
    desired.extend(
        images
            .into_iter()
            .map(|(pin, slots)| (ResourceId::Image(pin.into()), Spec::Image(slots))),
    );

    for (id, project) in &tree.projects {
        desired.insert(
            ResourceId::Project(id.clone()),
            Spec::Passive(Ok(project.display_name.clone().unwrap_or_default())),
        );
        for schedule in &project.schedules {
            let zone = schedule.timezone.as_ref().unwrap_or(&project.timezone);
            desired.insert(
                ResourceId::Schedule(id.clone(), schedule.name.clone()),
                Spec::Passive(Ok(format!("{} in {zone}", schedule.cron))),
            );
        }
        for server in &project.mcp.servers {
            let endpoint =
                Endpoint::new(server, project, settings).map_err(|error| format!("{error:#}"));
            let (project, server) = (id.clone(), server.name.clone());
            desired.insert(ResourceId::Mcp { project, server }, Spec::Mcp(endpoint));
        }
        for (channel, login) in channel::logins(project) {
            let login = login.map_err(|error| format!("{error:#}"));
            desired.insert(
                ResourceId::Channel(channel, id.clone()),
                Spec::Channel(login),
            );
        }
    }
    desired
}

/// Ready once every provider's key can be read.
fn model(settings: &Settings) -> Option<Result<String, String>> {
    let unreadable = (settings.providers()).find_map(|provider| provider.api_key()?.read().err());
    if let Some(error) = unreadable {
        return Some(Err(format!("{error:#}")));
    }
    let model = settings.model(settings.chat.model.as_deref()?)?;
    Some(Ok(served(model.id(), &model.provider.endpoint)))
}

fn embeddings(settings: &Settings) -> Option<Result<String, String>> {
    let memory = &settings.memory;
    let (model, endpoint) =
        (memory.embedding_model.as_ref()).zip(memory.embedding_endpoint.as_ref())?;
    Some(match memory.api_key().and_then(|key| key.read().err()) {
        Some(error) => Err(format!("{error:#}")),
        None => Ok(served(model, endpoint)),
    })
}

fn served(model: &str, endpoint: &url::Url) -> String {
    format!("{model} at {}", endpoint.origin().ascii_serialization())
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listener => f.write_str("listener"),
            Self::Model => f.write_str("model"),
            Self::Embeddings => f.write_str("embeddings"),
            Self::Sandbox => f.write_str("sandbox"),
            Self::Image(pin) => write!(f, "image/{pin}"),
            Self::Mcp { project, server } => write!(f, "mcp/{project}/{server}"),
            Self::Project(id) => write!(f, "project/{id}"),
            Self::Schedule(project, name) => write!(f, "schedule/{project}/{name}"),
            Self::Channel(channel, project) => write!(f, "{channel}/{project}"),
        }
    }
}
