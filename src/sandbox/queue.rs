//! A concurrency limiter that is fair between projects, with a limit that can change at any time.
//!
//! A free slot goes to the waiting project that has the fewest jobs running, and among those to
//! the one that was served least recently. Each project's own jobs start in FIFO order.

use std::collections::{BTreeSet, HashMap};

use tokio::sync::watch;

use crate::config::{Live, Tree};

#[derive(Default)]
pub struct Queue(watch::Sender<State>);

#[derive(Clone, Copy)]
pub struct Capacity {
    pub total: usize,
    /// How many of the slots are only for a project that has no job running.
    pub reserved: usize,
}

#[derive(Default)]
struct State {
    /// A logical clock, which orders arrivals and starts.
    clock: u64,
    projects: HashMap<String, ProjectState>,
}

#[derive(Default)]
struct ProjectState {
    /// The arrival times of its waiting jobs.
    waiting: BTreeSet<u64>,
    running_count: usize,
    last_started_at: u64,
}

/// A job's entry in the queue. It is removed, or its slot is freed, when this is dropped.
pub struct Permit {
    state: watch::Sender<State>,
    project: String,
    arrived_at: u64,
}

impl Capacity {
    pub fn unreserved(total: usize) -> Self {
        Self { total, reserved: 0 }
    }
}

impl Queue {
    pub async fn acquire(
        &self,
        project: &str,
        live: &Live,
        get_capacity: fn(&Tree) -> Capacity,
    ) -> Permit {
        let mut arrived_at = 0;
        self.0
            .send_modify(|state| arrived_at = state.enqueue(project));
        let permit = Permit {
            state: self.0.clone(),
            project: project.into(),
            arrived_at,
        };
        let (mut live, mut changes) = (live.clone(), self.0.subscribe());
        loop {
            let capacity = get_capacity(&live.now().tree);
            if (self.0).send_if_modified(|state| state.try_start(arrived_at, capacity)) {
                return permit;
            }
            let changed = async {
                tokio::select! {
                    _ = changes.changed() => {}
                    () = live.changed() => {}
                }
            };
            crate::deadline::pause_during(changed).await;
        }
    }

    pub fn running_count(&self) -> usize {
        self.0.borrow().running_count()
    }
}

impl State {
    fn running_count(&self) -> usize {
        self.projects.values().map(|it| it.running_count).sum()
    }

    /// Returns the job's arrival time, which identifies it.
    fn enqueue(&mut self, project: &str) -> u64 {
        self.clock += 1;
        let project = self.projects.entry(project.into()).or_default();
        project.waiting.insert(self.clock);
        self.clock
    }

    /// Starts the job if it is next and there is a slot for it.
    fn try_start(&mut self, arrived_at: u64, capacity: Capacity) -> bool {
        let free_count = capacity.total.saturating_sub(self.running_count());
        let next = (self.projects.values_mut())
            .filter(|it| !it.waiting.is_empty())
            .min_by_key(|it| {
                (
                    it.running_count,
                    it.last_started_at,
                    it.waiting.first().copied(),
                )
            });
        let Some(project) = next.filter(|it| it.waiting.first() == Some(&arrived_at)) else {
            return false;
        };
        if free_count == 0 || (project.running_count > 0 && free_count <= capacity.reserved) {
            return false;
        }
        self.clock += 1;
        project.waiting.remove(&arrived_at);
        project.running_count += 1;
        project.last_started_at = self.clock;
        true
    }

    fn remove(&mut self, project: &str, arrived_at: u64) {
        if let Some(project) = self.projects.get_mut(project)
            && !project.waiting.remove(&arrived_at)
        {
            project.running_count -= 1;
        }
        // The order of service matters only while the queue is in use.
        if (self.projects.values()).all(|it| it.running_count == 0 && it.waiting.is_empty()) {
            self.projects.clear();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        (self.state).send_modify(|state| state.remove(&self.project, self.arrived_at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts every job that can start. Returns their indexes in `jobs`, in the order of starting.
    fn start_jobs(state: &mut State, jobs: &[u64], capacity: Capacity) -> Vec<usize> {
        let start_next = || jobs.iter().position(|&job| state.try_start(job, capacity));
        std::iter::from_fn(start_next).collect()
    }

    #[test]
    fn projects_alternate_and_each_keeps_its_own_order() {
        let mut state = State::default();
        let projects = ["a", "a", "a", "a", "b", "b", "c"];
        let jobs = projects.map(|project| state.enqueue(project));
        let mut order = Vec::new();
        while let [index] = start_jobs(&mut state, &jobs, Capacity::unreserved(1))[..] {
            state.remove(projects[index], jobs[index]);
            order.push(index);
        }
        assert_eq!(order, [0, 4, 6, 1, 5, 2, 3]);
    }

    #[test]
    fn a_reserved_slot_is_only_for_a_project_with_no_running_job() {
        let capacity = Capacity {
            total: 3,
            reserved: 1,
        };
        let mut state = State::default();
        let mut jobs = Vec::from(["a"; 4].map(|project| state.enqueue(project)));
        assert_eq!(start_jobs(&mut state, &jobs, capacity), [0, 1]);
        jobs.push(state.enqueue("b"));
        assert_eq!(start_jobs(&mut state, &jobs, capacity), [4]);
    }

    #[test]
    fn random_arrivals_and_removals_neither_exceed_nor_waste_the_capacity() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut state, mut jobs) = (State::default(), Vec::new());
        for _ in 0..2000 {
            if jobs.is_empty() || random.bool() {
                let project = ["a", "b", "c"][random.usize(..3)];
                jobs.push((project, state.enqueue(project)));
            } else {
                let (project, job) = jobs.swap_remove(random.usize(..jobs.len()));
                state.remove(project, job);
            }
            let arrivals = Vec::from_iter(jobs.iter().map(|(_, job)| *job));
            start_jobs(&mut state, &arrivals, Capacity::unreserved(3));
            assert_eq!(state.running_count(), jobs.len().min(3));
        }
    }
}
