//! The generations that were live a short time ago, whose replacement may still be reverted.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::Generation;

/// How long after a change of the tree a revert loses nothing.
pub const GRACE_PERIOD: Duration = Duration::from_mins(10);
/// Bounds memory when the tree changes often.
const MAX_GENERATIONS: usize = 8;

#[derive(Debug)]
pub(super) struct SupersededGenerations {
    /// Oldest first.
    entries: Vec<Entry>,
    last_change_at: Instant,
}

#[derive(Debug)]
struct Entry {
    generation: Arc<Generation>,
    lifetime: Duration,
    superseded_at: Instant,
}

impl SupersededGenerations {
    pub(super) fn new() -> Self {
        Self {
            entries: Vec::new(),
            last_change_at: Instant::now(),
        }
    }

    /// Past `MAX_GENERATIONS`, evicts the one that was live for the shortest time.
    pub(super) fn insert(&mut self, generation: Arc<Generation>) {
        self.remove_expired();
        self.entries.push(Entry {
            generation,
            lifetime: self.last_change_at.elapsed(),
            superseded_at: Instant::now(),
        });
        self.last_change_at = Instant::now();
        let shortest_lived = (0..self.entries.len()).min_by_key(|&i| self.entries[i].lifetime);
        if let Some(index) = shortest_lived.filter(|_| self.entries.len() > MAX_GENERATIONS) {
            self.entries.remove(index);
        }
    }

    pub(super) fn list_newest_first(&mut self) -> Vec<Arc<Generation>> {
        self.remove_expired();
        let entries = self.entries.iter().rev();
        entries.map(|entry| entry.generation.clone()).collect()
    }

    fn remove_expired(&mut self) {
        (self.entries).retain(|entry| entry.superseded_at.elapsed() < GRACE_PERIOD);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    fn create_generation(number: i64) -> Arc<Generation> {
        let tree = crate::config::Tree {
            settings: Default::default(),
            projects: Default::default(),
            swarms: Default::default(),
            workflows: Default::default(),
        };
        Arc::new(Generation { number, tree })
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_lived_generation_survives_rapid_changes_until_the_grace_period_ends() {
        let mut superseded = SupersededGenerations::new();
        advance(Duration::from_hours(1)).await;
        for number in 1..=100 {
            superseded.insert(create_generation(number));
        }
        let generations = superseded.list_newest_first();
        let numbers = Vec::from_iter(generations.iter().map(|it| it.number));
        assert_eq!(numbers, [100, 99, 98, 97, 96, 95, 94, 1]);

        advance(GRACE_PERIOD).await;
        assert!(superseded.list_newest_first().is_empty());
    }
}
