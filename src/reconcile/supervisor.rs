//! Starts, changes and stops resources. Each has a task of its own, so a hung one delays no other.

use std::{collections::BTreeMap, time::Duration};

use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Condition, ConfigStatus, ResourceStatus, Status,
    desired::{self, ResourceId, Spec},
    resource::{self, Environment, Failure, Resource},
};
use crate::backoff;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A resource that fails sooner than this after recovering goes on backing off.
const STABLE: Duration = Duration::from_secs(30);
/// A failure that may pass counts as a stall once it has happened this often in a row.
const PATIENCE: u32 = 3;

pub(super) struct Supervisor {
    environment: Environment,
    status: watch::Sender<Status>,
    managed: BTreeMap<ResourceId, Managed>,
}

struct Managed {
    /// Marking it as changed, with the same value, asks for a check.
    spec: watch::Sender<Spec>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Supervisor {
    pub(super) fn new(environment: Environment, status: watch::Sender<Status>) -> Self {
        Self {
            environment,
            status,
            managed: BTreeMap::new(),
        }
    }

    /// Makes the resources match the live generation. Status changes in one step, so no waiter can
    /// take the old resources' readiness for the new generation's.
    pub(super) fn apply(&mut self, config: ConfigStatus) {
        let generation = self.environment.live.now();
        let desired = match generation.number {
            0 => BTreeMap::new(),
            _ => desired::resources(&generation.tree),
        };
        self.environment.guard.learn_secrets(&generation.tree);
        self.environment.images.retain(&generation.tree);
        self.status.clone().send_modify(|status| {
            status.config = config;
            for (id, _) in (self.managed).extract_if(.., |id, _| !desired.contains_key(id)) {
                status.resources.remove(&id.to_string());
            }
            for (id, spec) in desired {
                let name = id.to_string();
                let observed = status.resources.get_mut(&name);
                match (self.managed.get(&id), observed) {
                    (Some(managed), Some(observed)) if *managed.spec.borrow() == spec => {
                        if observed.condition != Condition::Reconciling {
                            observed.observed_generation = generation.number;
                        }
                    }
                    (managed, observed) => {
                        let before = observed.map_or(0, |observed| observed.observed_generation);
                        status
                            .resources
                            .insert(name, first_status(&spec, before, generation.number));
                        match managed {
                            Some(managed) => _ = managed.spec.send_replace(spec),
                            None => self.start(id, spec),
                        }
                    }
                }
            }
        });
    }

    /// Has every resource look for drift.
    pub(super) fn resync(&self) {
        for managed in self.managed.values() {
            managed.spec.send_modify(|_| {});
        }
    }

    /// So that a wait after a reload hears the next attempt, not the last one.
    pub(super) fn retry_stalled(&self) {
        self.status.send_modify(|status| {
            let running = self
                .managed
                .iter()
                .filter(|(_, managed)| managed.task.is_some());
            for (id, _) in running {
                if let Some(resource) = status.resources.get_mut(&id.to_string())
                    && resource.condition == Condition::Stalled
                {
                    resource.condition = Condition::Reconciling;
                }
            }
        });
    }

    fn start(&mut self, id: ResourceId, spec: Spec) {
        let (spec, specs) = watch::channel(spec);
        let driver = Driver {
            name: id.to_string(),
            specs,
            status: self.status.clone(),
        };
        let task = resource::create(&id, &self.environment)
            .map(|resource| AbortOnDropHandle::new(tokio::spawn(driver.drive(resource))));
        self.managed.insert(id, Managed { spec, task });
    }
}

fn first_status(spec: &Spec, observed: i64, generation: i64) -> ResourceStatus {
    let (condition, reason, message, observed_generation) = match spec {
        Spec::Passive(Ok(message)) => (Condition::Ready, "Applied", message.as_str(), generation),
        Spec::Passive(Err(message)) => (
            Condition::Stalled,
            Failure::SECRET,
            message.as_str(),
            generation,
        ),
        _ => (Condition::Reconciling, "Applying", "", observed),
    };
    ResourceStatus {
        condition,
        reason: reason.into(),
        message: message.into(),
        observed_generation,
    }
}

struct Driver {
    name: String,
    specs: watch::Receiver<Spec>,
    status: watch::Sender<Status>,
}

impl Driver {
    async fn drive(mut self, mut resource: Box<dyn Resource>) {
        let mut failures = 0;
        let mut last_failure = Instant::now();
        let mut spec = self.specs.borrow().clone();
        // The end of a pause that a service asked for, which only a new spec cuts short.
        let mut not_before = None;
        loop {
            if std::mem::replace(&mut spec, self.specs.borrow_and_update().clone()) != spec {
                (failures, not_before) = (0, None);
            }
            let attempt = async {
                if let Some(time) = not_before.take() {
                    tokio::time::sleep_until(time).await;
                }
                resource.reconcile(&spec).await
            };
            let mut newer = self.specs.clone();
            let superseded = async { newer.wait_for(|next| *next != spec).await.is_ok() };
            let outcome = tokio::select! {
                outcome = attempt => outcome,
                is_still_wanted = superseded => if is_still_wanted { continue } else { return },
            };
            let mut pause = None;
            match outcome {
                Ok(message) => self.report(&spec, Condition::Ready, "Applied", message),
                Err(failure) => {
                    let has_recovered = last_failure.elapsed()
                        > backoff::delay(failures, LONGEST_PAUSE) + STABLE
                        && self.was_ready();
                    failures = if has_recovered { 1 } else { failures + 1 };
                    last_failure = Instant::now();
                    not_before = last_failure.checked_add(failure.pause);
                    pause = Some(backoff::delay(failures, LONGEST_PAUSE).max(failure.pause));
                    let condition = if failure.may_pass && failures < PATIENCE {
                        Condition::Reconciling
                    } else {
                        Condition::Stalled
                    };
                    self.report(&spec, condition, failure.reason, failure.message);
                }
            }
            tokio::select! {
                changed = self.specs.changed() => if changed.is_err() { return },
                () = resource.disturbed() => {}
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
        }
    }

    fn was_ready(&self) -> bool {
        self.status
            .borrow()
            .resources
            .get(&self.name)
            .is_some_and(|resource| resource.condition == Condition::Ready)
    }

    /// A report on a spec that has since been replaced is dropped.
    fn report(&self, spec: &Spec, condition: Condition, reason: &str, message: String) {
        self.status.send_if_modified(|status| {
            let is_current = self.specs.has_changed().is_ok() && *self.specs.borrow() == *spec;
            let resource = status.resources.get_mut(&self.name);
            let Some(resource) = resource.filter(|_| is_current) else {
                return false;
            };
            if (resource.condition, &resource.message) != (condition, &message) {
                self.log(condition, reason, &message);
            }
            let next = ResourceStatus {
                condition,
                reason: reason.into(),
                message,
                observed_generation: status.config.generation,
            };
            std::mem::replace(resource, next) != *resource
        });
    }

    fn log(&self, condition: Condition, reason: &str, message: &str) {
        let level = match condition {
            Condition::Ready => log::Level::Info,
            Condition::Reconciling | Condition::Stalled => log::Level::Warn,
        };
        let resource = self.name.as_str();
        log::log!(level, resource, reason; "{resource} is {condition}: {message}");
    }
}
