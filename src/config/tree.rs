//! A tree that has passed the loader, and the numbered generation of it that is live.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    AnyTool, ImageSlot, Project, Role, SecretRef, Settings, Swarm, ToolName,
    superseded::SupersededGenerations,
};
use crate::{refusal::Refusal, workflow::Workflow};

/// Every reference in it resolves. Bundled swarms and workflows are included.
#[derive(Debug, Clone, PartialEq)]
pub struct Tree {
    pub settings: Settings,
    pub projects: BTreeMap<String, Arc<Project>>,
    pub swarms: BTreeMap<String, Arc<Swarm>>,
    pub workflows: BTreeMap<String, Arc<Workflow>>,
}

/// A role in a project.
#[derive(Debug, Clone, Copy)]
pub struct Agent<'a> {
    pub project_id: &'a str,
    pub project: &'a Project,
    pub swarm_id: &'a str,
    pub swarm: &'a Swarm,
    pub role: &'a Role,
}

impl Tree {
    pub fn project(&self, id: &str) -> Result<&Project, Refusal> {
        Ok(self.named_project(id)?.1)
    }

    fn named_project(&self, id: &str) -> Result<(&String, &Arc<Project>), Refusal> {
        (self.projects.get_key_value(id)).ok_or_else(|| {
            Refusal::unknown("project", id, self.projects.keys().map(String::as_str))
        })
    }

    /// The named role, or the lead.
    pub fn agent(&self, project_id: &str, role: Option<&str>) -> anyhow::Result<Agent<'_>> {
        let (project_id, project) = self.named_project(project_id)?;
        let swarm_id = project.swarm_id();
        let swarm = &self.swarms[swarm_id];
        let role = match role {
            None => swarm.lead(),
            Some(name) => swarm
                .role(name)
                .ok_or_else(|| anyhow::anyhow!("the swarm `{swarm_id}` has no role `{name}`"))?,
        };
        Ok(Agent {
            project_id,
            project,
            swarm_id,
            swarm,
            role,
        })
    }

    /// Every secret that the tree names, once each.
    pub fn secrets(&self) -> Vec<SecretRef> {
        let keys = (self.settings.providers()).filter_map(|provider| provider.api_key());
        let secrets: BTreeSet<_> = keys
            .chain(self.settings.memory.api_key())
            .chain(self.projects.values().flat_map(|project| project.secrets()))
            .collect();
        secrets.into_iter().collect()
    }

    /// Every place that pins an image, with its pin.
    pub fn image_pins(&self) -> BTreeMap<ImageSlot, &str> {
        let mut pins = BTreeMap::from([(ImageSlot::Default, self.settings.runtime.image.as_str())]);
        for (id, project) in &self.projects {
            if let Some(pin) = &project.runtime.image {
                pins.insert(ImageSlot::Project(id.clone()), pin);
            }
        }
        for (id, swarm) in &self.swarms {
            for role in &swarm.roles {
                if let Some(pin) = &role.runtime.image {
                    pins.insert(
                        ImageSlot::Role {
                            swarm: id.clone(),
                            role: role.name.clone(),
                        },
                        pin,
                    );
                }
            }
        }
        pins
    }
}

impl Agent<'_> {
    pub fn may_call<'t>(&self, tool: impl Into<AnyTool<'t>>) -> bool {
        let tool = tool.into();
        // Every role may see earlier results, whether in its prompt or through this tool.
        // One with no tools is sent none, because its model may not support them.
        let has_tools =
            (self.role.permissions.allowed_tools.as_ref()).is_none_or(|it| !it.is_empty());
        let is_for_every_role = has_tools && matches!(tool, AnyTool::Own(ToolName::ReadStepResult));
        self.project.permissions.allows(tool)
            && (is_for_every_role || self.role.permissions.allows(tool))
    }

    /// Documents are rendered in the project's image, whichever role asks.
    pub fn project_image(&self) -> ImageSlot {
        match self.project.runtime.image {
            Some(_) => ImageSlot::Project(self.project_id.into()),
            None => ImageSlot::Default,
        }
    }

    pub fn shell_image(&self) -> ImageSlot {
        match self.role.runtime.image {
            Some(_) => ImageSlot::Role {
                swarm: self.swarm_id.into(),
                role: self.role.name.clone(),
            },
            None => self.project_image(),
        }
    }
}

#[derive(Debug)]
pub struct Generation {
    pub number: i64,
    pub tree: Tree,
}

/// The generation in force. Read it each time you act; never keep a setting.
#[derive(Debug, Clone)]
pub struct Live(watch::Receiver<Arc<Generation>>, SharedHistory);

type SharedHistory = Arc<Mutex<SupersededGenerations>>;

/// Replaces the generation that every [`Live`] handle reads.
pub struct Publisher(watch::Sender<Arc<Generation>>, SharedHistory);

impl Publisher {
    pub fn borrow(&self) -> watch::Ref<'_, Arc<Generation>> {
        self.0.borrow()
    }

    pub fn send_replace(&self, generation: Arc<Generation>) {
        // Locked first, so that a reader always finds the old generation as live or as superseded.
        let mut history = self.1.lock();
        history.insert(self.0.send_replace(generation));
    }
}

impl Live {
    pub fn new(first: Generation) -> (Publisher, Self) {
        let (sender, receiver) = watch::channel(Arc::new(first));
        let history = Arc::new(Mutex::new(SupersededGenerations::new()));
        (Publisher(sender, history.clone()), Self(receiver, history))
    }

    pub fn now(&self) -> Arc<Generation> {
        self.0.borrow().clone()
    }

    /// The first value that `select` returns for the live tree or, newest first, for one that was
    /// live within [`super::GRACE_PERIOD`]. It decides what to keep, and never what to permit.
    pub fn find_in_recent<T>(&self, select: impl Fn(&Tree) -> Option<T>) -> Option<T> {
        select(&self.now().tree).or_else(|| {
            let superseded = self.1.lock().list_newest_first();
            superseded.iter().find_map(|it| select(&it.tree))
        })
    }

    /// Resolves once the project is not in the tree.
    pub async fn until_removed(&self, project: &str) {
        let mut live = self.clone();
        while live.now().tree.projects.contains_key(project) {
            live.changed().await;
        }
    }

    /// Waits for a generation that this handle has not yet waited for.
    pub async fn changed(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}
