//! Feature containers: started ahead, and used for one job each.

use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Sandbox, SandboxError,
    container::Container,
    feature::tools,
    input::Input,
    launch::{Launch, Mode},
    podman::Podman,
    scheduler::count_non_voice_slots,
    supervisor::Life,
    wire::{Reply, Request},
};
use crate::{
    config::{Feature, FeatureBounds, ImageSlot},
    syntax::Size,
};

/// The features that have containers waiting before their first job.
const STARTED_AHEAD: [Feature; 1] = [Feature::Render];
const MAX_WAITING_FOR_DEFAULT_IMAGE: usize = 4;
/// Across all other images, which get one each.
const MAX_WAITING_FOR_OTHER_IMAGES: usize = 4;

#[derive(Default)]
pub(super) struct Pool {
    /// Oldest first. Some may still be starting.
    waiting: Mutex<Vec<Waiting>>,
}

struct Waiting {
    container: Container,
    _alarm: AbortOnDropHandle<()>,
}

impl Pool {
    pub fn waiting(&self) -> usize {
        let waiting = self.waiting.lock();
        waiting.iter().filter(|w| w.container.is_alive()).count()
    }

    pub fn clear(&self) {
        self.waiting.lock().clear();
    }
}

impl Waiting {
    fn start(podman: &Arc<Podman>, launch: &Launch) -> Result<Self, SandboxError> {
        let container = Container::start(podman, launch.clone())?;
        let (mut life, podman) = (container.life(), podman.clone());
        let alarm = tokio::spawn(async move {
            // A failed start raises no alarm, or each pass that tried it would call for another.
            let died = life.wait_for(|life| life.ending.is_some()).await;
            if died.is_ok_and(|life| life.was_ready) {
                podman.disturbed.notify_one();
            }
        });
        Ok(Self {
            container,
            _alarm: AbortOnDropHandle::new(alarm),
        })
    }

    fn launch(&self) -> &Launch {
        &self.container.launch
    }
}

impl Sandbox {
    fn bounds(&self, feature: Feature) -> FeatureBounds {
        self.live.now().tree.settings.sandbox_tools.bounds(feature)
    }

    pub(crate) fn check_input(&self, feature: Feature, bytes: u64) -> Result<(), SandboxError> {
        let (size, limit) = (Size(bytes), self.bounds(feature).max_input);
        match size <= limit {
            true => Ok(()),
            false => Err(SandboxError::InputTooLarge { size, limit }),
        }
    }

    /// Waits for a container. The job's time starts when it has one.
    pub(super) async fn start_job(
        &self,
        feature: Feature,
        slot: &ImageSlot,
    ) -> Result<Job, SandboxError> {
        let image = self.images.get(slot, tools(feature)).await?;
        let bounds = self.bounds(feature);
        let launch = self.launch_for(feature, &image.id)?;
        let container = Container::for_job(self.take(launch)).await?;
        Ok(Job {
            container,
            bounds,
            deadline: Instant::now() + bounds.timeout.0,
            output_left: bounds.max_output,
        })
    }

    fn take(&self, launch: Launch) -> Result<Container, SandboxError> {
        let mut waiting = self.pool.waiting.lock();
        waiting.retain(|w| w.container.is_alive());
        let container = match waiting.iter().position(|w| *w.launch() == launch) {
            Some(oldest) => waiting.remove(oldest).container,
            None => Container::start(&self.podman, launch.clone())?,
        };
        // Jobs are arriving faster than containers start, so one more starts alongside. The next
        // pass drops it if it is still unused.
        let is_behind = !container.was_ready() && !launch.reads_a_file();
        let wanted = self.wanted(&launch) + usize::from(is_behind);
        if let Err(error) = self.fill(&mut waiting, &launch, wanted) {
            log::warn!("cannot start a container ahead: {error}");
        }
        Ok(container)
    }

    fn is_for_default_image(&self, launch: &Launch) -> bool {
        (self.images.default_image()).is_some_and(|image| image.id == launch.image_id)
    }

    /// How many containers of this kind should wait.
    fn wanted(&self, launch: &Launch) -> usize {
        let is_current = matches!(launch.mode, Mode::Feature(feature)
            if self.launch_for(feature, &launch.image_id).as_ref() == Ok(launch));
        match is_current && self.images.is_pinned(&launch.image_id) {
            true if self.is_for_default_image(launch) && !launch.reads_a_file() => {
                count_non_voice_slots(&self.live.now().tree.settings)
                    .min(MAX_WAITING_FOR_DEFAULT_IMAGE)
            }
            true => 1,
            false => 0,
        }
    }

    fn fill(
        &self,
        waiting: &mut Vec<Waiting>,
        launch: &Launch,
        wanted: usize,
    ) -> Result<(), SandboxError> {
        for _ in waiting.iter().filter(|w| w.launch() == launch).count()..wanted {
            waiting.push(Waiting::start(&self.podman, launch)?);
        }
        let is_other = |w: &Waiting| !self.is_for_default_image(w.launch());
        let others = waiting.iter().filter(|w| is_other(w)).count();
        let excess = others.saturating_sub(MAX_WAITING_FOR_OTHER_IMAGES);
        (waiting.extract_if(.., |w| is_other(w)).take(excess)).for_each(drop);
        Ok(())
    }

    /// Makes the waiting containers equal to what is wanted, and waits until they are ready.
    pub async fn maintain_pool(&self) -> Result<(), SandboxError> {
        let lives: Vec<_> = {
            let mut waiting = self.pool.waiting.lock();
            let kinds = self.kinds(&waiting);
            for old in std::mem::take(&mut *waiting) {
                let alike = waiting.iter().filter(|w| w.launch() == old.launch());
                if old.container.is_alive() && alike.count() < self.wanted(old.launch()) {
                    waiting.push(old);
                }
            }
            for launch in &kinds {
                self.fill(&mut waiting, launch, self.wanted(launch))?;
            }
            waiting.iter().map(|w| w.container.life()).collect()
        };
        let starts = lives.into_iter().map(Life::readiness);
        try_join_all(starts).await.map(drop)
    }

    /// The default image's launches and those of images that have been used, under today's limits.
    fn kinds(&self, waiting: &[Waiting]) -> Vec<Launch> {
        let default = self.images.default_image();
        let ahead = STARTED_AHEAD.into_iter().filter_map(|feature| {
            let image = default.as_ref()?;
            image.require(tools(feature)).ok()?;
            Some((feature, &image.id))
        });
        // Another image that fails to start is not tried again until a job needs it.
        let has_worked = |w: &&Waiting| w.container.is_alive() || w.container.was_ready();
        let used = (waiting.iter().filter(has_worked)).filter_map(|w| match w.launch().mode {
            Mode::Feature(feature) => Some((feature, &w.launch().image_id)),
            Mode::Shell | Mode::Server => None,
        });
        let launch = |(feature, image_id): (_, &String)| self.launch_for(feature, image_id).ok();
        ahead.chain(used).filter_map(launch).collect()
    }
}

/// A feature container at work, under its feature's bounds on time and output.
pub struct Job {
    container: Container,
    bounds: FeatureBounds,
    deadline: Instant,
    output_left: Size,
}

impl Job {
    pub fn hand_over(&self, input: &Input) -> Result<(), SandboxError> {
        self.container.hand_over(input)
    }

    pub async fn send(&mut self, request: &Request, body: &[u8]) -> Result<(), SandboxError> {
        let sent = timeout_at(self.deadline, self.container.send(request, body)).await;
        sent.map_err(|_| SandboxError::TimedOut(self.bounds.timeout))?
    }

    pub async fn receive(&mut self) -> Result<(Reply, Vec<u8>), SandboxError> {
        match timeout_at(self.deadline, self.container.receive(self.output_left)).await {
            Ok(Ok((reply, file))) => {
                self.output_left.0 -= file.len() as u64;
                Ok((reply, file))
            }
            Ok(Err(SandboxError::OutputTooLarge(_))) => {
                Err(SandboxError::OutputTooLarge(self.bounds.max_output))
            }
            Ok(Err(error)) => Err(error),
            Err(_) => Err(SandboxError::TimedOut(self.bounds.timeout)),
        }
    }
}
