//! Chat through a loopback Telegram and a model that answers at once, with default settings.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use axum::{Json, Router, http::header::CONTENT_TYPE, response::IntoResponse, routing::post};
use serde::Deserialize;
use serde_json::json;

use crate::{
    harness::{self, Appliance, FakeBot, FakeTelegram, Loopback},
    measure::{Run, Samples, compare, figure, memory_mib, time},
    peer::Peer,
};

const ANSWER: &str = "The answer is 42";
const BURST: usize = 50;
const BURSTS: usize = 5;
const STARTS: usize = 5;
const TURNS: usize = 20;

/// A product that answers on Telegram.
pub trait Contender {
    fn connect_to(&self, bot: &FakeBot, people: &[i64]);
    /// Returns the daemon's process id.
    async fn launch(&mut self) -> u32;
    async fn shut_down(&mut self);
}

impl Contender for Appliance {
    fn connect_to(&self, bot: &FakeBot, people: &[i64]) {
        self.connect("assistant", bot, people);
        self.project("assistant", json!({"chat": null}));
    }

    async fn launch(&mut self) -> u32 {
        self.start().await;
        self.pid()
    }

    async fn shut_down(&mut self) {
        self.stop().await;
    }
}

struct Figures {
    start: Duration,
    idle_mib: f64,
    turn: Duration,
    burst: Duration,
    used_mib: f64,
}

pub async fn run(run: &Run) {
    let model = Loopback::serve(Router::new().route("/v1/chat/completions", post(answer)));
    let endpoint = format!("{}/v1", model.url());
    let mut appliance = Appliance::without_model();
    appliance.settings(json!({"chat": {"endpoint": endpoint, "model": "fake"}}));
    appliance.use_agent_image();
    let ours = workload(run, &mut appliance).await;
    let theirs = match Peer::installed(endpoint) {
        Some(mut peer) => Some(workload(run, &mut peer).await),
        None => None,
    };

    let telegram = FakeTelegram::start();
    appliance.connect("assistant", &telegram.add_bot("idle_bot"), &[1]);
    for index in 0..100 {
        appliance.project(&format!("idle-{index}"), "displayName: Idle");
    }
    appliance.start().await;
    appliance.wait().await;
    let crowded_mib = settled_memory(run, appliance.pid()).await;

    report(&ours, crowded_mib, theirs.as_ref());
    figure(
        "memory of the waiting containers, with their monitors",
        format_args!("{:.1} MiB", containers_mib(&appliance).await),
    );
    long_conversation(run, &appliance).await;
}

#[derive(Deserialize)]
struct Question {
    #[serde(default)]
    stream: bool,
}

/// Streams only if asked to, and keeps nothing, so that a product's longer prompt costs it little.
async fn answer(Json(Question { stream }): Json<Question>) -> impl IntoResponse {
    let key = if stream { "delta" } else { "message" };
    let reply = json!({
        "choices": [{"index": 0, key: {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1000, "completion_tokens": 5, "total_tokens": 1005},
    });
    let (kind, body) = match stream {
        true => (
            "text/event-stream",
            format!("data: {reply}\n\ndata: [DONE]\n\n"),
        ),
        false => ("application/json", reply.to_string()),
    };
    ([(CONTENT_TYPE, kind)], body)
}

fn report(ours: &Figures, crowded_mib: f64, theirs: Option<&Figures>) {
    let timing = |name, pick: fn(&Figures) -> Duration| match theirs {
        Some(theirs) => compare(name, pick(ours), "ZeroClaw", pick(theirs)),
        None => time(name, pick(ours)),
    };
    let amount = |name, unit, ours: f64, theirs: Option<f64>| {
        let beside = theirs.map(|it| format!("; ZeroClaw {it:.1}; {:.2} times", ours / it));
        let beside = beside.unwrap_or_default();
        figure(name, format_args!("{ours:.1} {unit}{beside}"));
    };
    timing("start to first poll, median", |it| it.start);
    timing("turn in a new chat, median", |it| it.turn);
    let rate = |it: &Figures| BURST as f64 / it.burst.as_secs_f64();
    amount("burst of 50 chats", "turns/s", rate(ours), theirs.map(rate));
    let idle = theirs.map(|it| it.idle_mib);
    amount("idle memory", "MiB", ours.idle_mib, idle);
    amount("the same with 100 more projects", "MiB", crowded_mib, idle);
    let used = theirs.map(|it| it.used_mib);
    amount("idle memory after the bursts", "MiB", ours.used_mib, used);
}

async fn workload(run: &Run, contender: &mut impl Contender) -> Figures {
    let telegram = FakeTelegram::start();
    let people: Vec<i64> = (1..=(TURNS + BURSTS * BURST) as i64).collect();
    let mut starts = Samples::default();
    let (bot, pid) = loop {
        let bot = telegram.add_bot(&format!("start{}_bot", starts.0.len()));
        contender.connect_to(&bot, &people);
        let launched = Instant::now();
        let pid = contender.launch().await;
        starts.0.push(bot.first_poll().await.at - launched);
        if starts.0.len() > run.size(STARTS, 1) {
            break (bot, pid);
        }
        contender.shut_down().await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    // The first start makes the state folder, as an install does once.
    starts.0.remove(0);

    let idle_mib = settled_memory(run, pid).await;
    let (one_by_one, together) = people.split_at(TURNS);
    let mut turns = Samples::default();
    for &person in one_by_one {
        turns.0.push(ask_all(&bot, &[person]).await);
        // Lets what follows a reply finish, so that each turn meets an idle daemon.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let mut bursts = Samples::default();
    for crowd in together
        .as_chunks::<BURST>()
        .0
        .iter()
        .take(run.size(BURSTS, 1))
    {
        bursts.0.push(ask_all(&bot, crowd).await);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    let used_mib = settled_memory(run, pid).await;
    contender.shut_down().await;
    Figures {
        start: starts.median(),
        idle_mib,
        turn: turns.median(),
        burst: bursts.median(),
        used_mib,
    }
}

/// From the first update offered to the last answer received.
async fn ask_all(bot: &FakeBot, people: &[i64]) -> Duration {
    let offered: Vec<Instant> = people
        .iter()
        .map(|&person| bot.say(person, "What is the answer?").at)
        .collect();
    let mut last = offered[0];
    for &person in people {
        last = last.max(bot.text_containing(person, ANSWER).await.at);
    }
    last - offered[0]
}

async fn long_conversation(run: &Run, appliance: &Appliance) {
    let mut turns = Samples::default();
    let count = run.size(1000, 20);
    for _ in 0..count {
        let turn = appliance.ctl(&[
            "chat",
            "-p",
            "assistant",
            "-c",
            "long",
            "What is the answer, and why is it that?",
        ]);
        turns
            .0
            .push(crate::measure::timed(async { turn.await.success() }).await);
    }
    time(
        "`vornikctl chat`, first ten turns of a conversation",
        Samples(turns.0[..10].to_vec()).median(),
    );
    time(
        &format!("`vornikctl chat`, last ten of {count}"),
        Samples(turns.0[count - 10..].to_vec()).median(),
    );
}

async fn settled_memory(run: &Run, pid: u32) -> f64 {
    tokio::time::sleep(Duration::from_secs(run.size(5, 0) as u64)).await;
    memory_mib(pid)
}

async fn containers_mib(appliance: &Appliance) -> f64 {
    let mut podman = Command::new("podman");
    podman.args(["inspect", "--format={{.State.Pid}} {{.State.ConmonPid}}"]);
    podman.args(appliance.labelled_containers().await);
    let pids = harness::run(podman).await.success().stdout;
    pids.split_whitespace()
        .map(|pid| memory_mib(pid.parse().unwrap()))
        .sum()
}
