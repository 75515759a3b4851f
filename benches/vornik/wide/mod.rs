//! Every command, tool and page, on an install of the usual size and on one ten times as large.

mod commands;
mod install;
mod outside;
mod pages;
mod tools;

use std::time::Duration;

use indexmap::IndexMap;

use crate::{
    harness::Bucket,
    measure::{Run, figure},
};
use install::Install;

/// How often a call that changes nothing is timed, for its median.
const REPEATS: usize = 3;

type Times = IndexMap<String, Duration>;

pub async fn run(run: &Run) {
    // Early, since the server is slow for its first seconds.
    Bucket::start().await;
    let usual = time_all(run.size(100, 1)).await;
    let large = time_all(run.size(1000, 10)).await;
    println!("-- at the usual size; at ten times that; their ratio");
    for (name, usual) in &usual {
        let (large, ratio) = (large[name], large[name].div_duration_f64(*usual));
        figure(
            name,
            format_args!("{usual:>9.1?} {large:>9.1?} {ratio:>5.1}"),
        );
    }
    let untimed = commands::untimed(&usual).chain(tools::untimed(&usual));
    let untimed = Vec::from_iter(untimed);
    assert!(untimed.is_empty(), "not timed: {untimed:?}");
}

async fn time_all(turns: usize) -> Times {
    let (mut install, mut times) = (Install::start(turns).await, Times::new());
    tools::time(&install, &mut times).await;
    pages::time(&install, &mut times).await;
    commands::time(&mut install, &mut times).await;
    times
}

fn has_timed(times: &Times, name: &str) -> bool {
    (times.keys()).any(|timed| format!("{timed} ").starts_with(&format!("{name} ")))
}
