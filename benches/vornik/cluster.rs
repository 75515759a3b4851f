//! One-step tasks on one node and on three, with a model that takes 200 ms; and takeovers.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::Client;
use serde_json::json;

use crate::{
    harness::{Cluster, FakeModel, FakeTelegram, Gate, Postgres, Reply, Signal, node_of},
    measure::{Run, figure, time},
};

const LATENCY: Duration = Duration::from_millis(200);
const SLOTS: usize = 4;
const MANY_SLOTS: usize = 128;
const PERSON: i64 = 42;

pub async fn run(run: &Run) {
    vornik::tls::install();
    let server = Postgres::start_with(5432, &["fsync=on"]);
    let rounds = run.size(50, 5);
    let one = throughput(&server, 1, SLOTS, rounds).await;
    let three = throughput(&server, 3, SLOTS, rounds).await;
    figure(
        "three nodes against one",
        format_args!("{:.2} times", three / one),
    );
    for nodes in [1, 3] {
        throughput(&server, nodes, run.size(MANY_SLOTS, 16), run.size(10, 2)).await;
    }
    for (what, signal) in [
        ("kill -9", Signal::KILL),
        ("a freeze", Signal::STOP),
        ("a stop", Signal::TERM),
    ] {
        takeover(&server, what, signal).await;
    }
}

/// Tasks a second, from when a queue of `rounds` for each slot begins to move.
async fn throughput(server: &Postgres, nodes: usize, slots: usize, rounds: usize) -> f64 {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| match request.index < nodes * slots {
        true => Reply::text("Done.").behind(&held),
        false => Reply::text("Done.").after(LATENCY),
    });
    let mut cluster = Cluster::new(&model, nodes, server.database()).await;
    cluster.nodes[0].settings(json!({"tasks": {"max_concurrent": slots}}));
    cluster.nodes[0].project("p", "maxConcurrentTasks: 1000");
    cluster.start().await;
    let client = Client::builder()
        .unix_socket(cluster.nodes[0].socket())
        .build()
        .unwrap();
    let (held, count) = (nodes * slots, nodes * slots * rounds);
    let submit = async |_| {
        let request = client.post("http://vornik/api/v1/projects/p/tasks");
        let response = request
            .json(&json!({"context": {"prompt": "Go"}}))
            .send()
            .await;
        response.unwrap().error_for_status().unwrap();
    };
    stream::iter(0..held + count)
        .for_each_concurrent(8, submit)
        .await;
    model.request(held - 1).await;

    let before = busy(&cluster);
    let (began, opened) = (Instant::now(), jiff::Timestamp::now().as_millisecond());
    gate.open();
    model.request(held + count - 1).await;
    let (after, elapsed) = (busy(&cluster), began.elapsed().as_secs_f64());
    cluster
        .until_sql(
            "SELECT COUNT(*) FROM tasks WHERE status = 'COMPLETED'",
            held + count,
        )
        .await;
    let ended: i64 = cluster
        .database
        .sql("SELECT MAX(finished_at) FROM tasks")
        .parse()
        .unwrap();
    let rate = count as f64 * 1000.0 / (ended - opened) as f64;
    let ideal = held as f64 / LATENCY.as_secs_f64();
    let [daemons, postgres] = [0, 1].map(|at| (after[at] - before[at]) / elapsed);
    figure(
        &format!("{nodes} × {slots} slots"),
        format_args!(
            "{rate:.1} tasks/s of {ideal:.0}; cores busy: daemons {daemons:.2}, PostgreSQL {postgres:.2}"
        ),
    );
    rate
}

/// Seconds of CPU that the daemons, and the server's processes for them, have used.
fn busy(cluster: &Cluster) -> [f64; 2] {
    let seconds = |pid: &str| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let times = stat
            .rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .skip(11)
            .take(2);
        times
            .map(|ticks| ticks.parse::<f64>().unwrap())
            .sum::<f64>()
            / rustix::param::clock_ticks_per_second() as f64
    };
    let backends = cluster.database.sql("SELECT pid FROM pg_stat_activity");
    let daemons = cluster
        .nodes
        .iter()
        .map(|node| seconds(&node.pid().to_string()));
    [daemons.sum(), backends.lines().map(seconds).sum()]
}

/// The first node owns the bot and runs a task when the signal comes.
async fn takeover(server: &Postgres, what: &str, signal: Signal) {
    let model = FakeModel::start(|request| {
        match (node_of(request), request.user_text().contains("Hang")) {
            (0, true) => Reply::text("Never.").behind(&Gate::default()),
            _ => Reply::text("Done."),
        }
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    let mut cluster = Cluster::new(&model, 2, server.database()).await;
    cluster.nodes[0].connect("p", &bot, &[PERSON]);
    cluster.nodes[0].start().await;
    cluster.nodes[0]
        .ctl(&["task", "submit", "-p", "p", "--prompt", "Hang"])
        .await
        .success();
    tokio::join!(model.request(0), bot.first_poll());
    cluster.nodes[1].start().await;
    cluster
        .until_sql(
            "SELECT COUNT(*) FROM leases WHERE name = 'owner/telegram/p'",
            2,
        )
        .await;

    let (polls, began) = (bot.polls(), Instant::now());
    cluster.nodes[0].signal(signal);
    let polled = bot.call("getUpdates", polls).await.at;
    time(
        &format!("{what} to the next owner's first poll"),
        polled - began,
    );
    time(
        &format!("{what} to the task's next model request"),
        model.request(1).await.at - began,
    );
    if signal == Signal::STOP {
        cluster.nodes[0].kill().await;
    }
}
