//! Taking figures and printing them.

use std::{
    fmt::Display,
    fs,
    time::{Duration, Instant},
};

pub struct Run {
    pub quick: bool,
}

impl Run {
    /// The size of a workload.
    pub fn size(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }
}

#[derive(Default)]
pub struct Samples(pub Vec<Duration>);

impl Samples {
    /// Times `work`, one run after another.
    pub async fn of(runs: usize, mut work: impl AsyncFnMut()) -> Self {
        let mut samples = Vec::with_capacity(runs);
        for _ in 0..runs {
            samples.push(timed(work()).await);
        }
        Self(samples)
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
    }
}

pub async fn timed(work: impl Future) -> Duration {
    let start = Instant::now();
    work.await;
    start.elapsed()
}

pub fn figure(name: &str, value: impl Display) {
    println!("{name:<58} {value}");
}

pub fn time(name: &str, duration: Duration) {
    figure(name, format_args!("{duration:.2?}"));
}

pub fn compare(name: &str, ours: Duration, other: &str, theirs: Duration) {
    let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
    figure(
        name,
        format_args!("{ours:.2?}; {other} {theirs:.2?}; {ratio:.1} times faster"),
    );
}

/// Proportional set size: shared pages count by their share.
pub fn memory_mib(pid: u32) -> f64 {
    kib_field(pid, "smaps_rollup", "Pss:") / 1024.0
}

/// Heap and stacks, without the program's own pages, which the kernel loads and drops at will.
pub fn anonymous_memory_mib(pid: u32) -> f64 {
    kib_field(pid, "status", "RssAnon:") / 1024.0
}

/// The most that the process has held resident so far.
pub fn peak_memory_mib(pid: u32) -> f64 {
    kib_field(pid, "status", "VmHWM:") / 1024.0
}

fn kib_field(pid: u32, file: &str, name: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let line = text
        .lines()
        .find_map(|line| line.strip_prefix(name))
        .unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}
