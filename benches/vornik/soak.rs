//! Twenty minutes of chat, tasks, renders and config changes. Fails if the daemon holds more of
//! anything at the end than it did once it was warm.

use std::{
    fs,
    time::{Duration, Instant},
};

use reqwest::Client;
use serde_json::json;
use tokio::time::{MissedTickBehavior, interval};

use crate::{
    harness::{Appliance, FakeBot, FakeModel, FakeTelegram, Reply, Request},
    measure::{Run, anonymous_memory_mib, figure},
};

const INTERVALS: usize = 10;
const ROUND: Duration = Duration::from_secs(4);
const PEOPLE: [i64; 5] = [1, 2, 3, 4, 5];
/// What is watched, and how far it may rise: caches fill, and idle connections come and go.
const WATCHED: [(&str, f64); 4] = [
    ("MiB", 4.0),
    ("descriptors", 4.0),
    ("threads", 2.0),
    ("containers", 0.0),
];

pub async fn run(run: &Run) {
    let (model, telegram) = (FakeModel::start(worker), FakeTelegram::start());
    let (bot, passing_bot) = (telegram.add_bot("a_bot"), telegram.add_bot("passing_bot"));
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project(
        "p",
        "permissions: {allowedTools: [send_artifact, run_shell]}",
    );
    appliance.connect("p", &bot, &PEOPLE);
    appliance.start().await;
    appliance.wait().await;
    vornik::tls::install();
    let api = Client::builder().unix_socket(appliance.socket());
    let api = api.build().unwrap();

    let length = Duration::from_secs(run.size(120, 1) as u64);
    let mut pace = interval(ROUND);
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (began, mut rounds, mut readings) = (Instant::now(), 0, Vec::new());
    for index in 1..=INTERVALS as u32 {
        while began.elapsed() < length * index {
            pace.tick().await;
            converse(&bot, rounds).await;
            reconfigure(&appliance, &passing_bot, rounds);
            let reload = api.post("http://vornik/api/v1/config/reload").send();
            reload.await.unwrap().error_for_status().unwrap();
            rounds += 1;
        }
        let reading = held(&appliance).await;
        let columns = (reading.iter().zip(WATCHED)).map(|(n, (what, _))| format!("{n:.0} {what}"));
        figure(
            &format!("after {} s and {rounds} rounds", began.elapsed().as_secs()),
            columns.collect::<Vec<_>>().join(", "),
        );
        readings.push(reading);
    }

    // A leak lifts even the lowest late reading; work in hand lifts only some.
    for (column, (what, slack)) in WATCHED.into_iter().enumerate() {
        let values: Vec<f64> = readings.iter().map(|reading| reading[column]).collect();
        let warm = values[1..4].iter().copied().fold(0.0, f64::max);
        let late = values[7..].iter().copied().fold(f64::MAX, f64::min);
        assert!(
            run.quick || late <= warm + slack,
            "{what} grew from {warm:.1} to {late:.1}"
        );
    }
}

/// Three plain turns, a task that runs a command and delivers its file, and a render.
async fn converse(bot: &FakeBot, round: usize) {
    let person = PEOPLE[round % PEOPLE.len()];
    for kind in ["chat", "task", "chat", "render", "chat"] {
        let said = format!("{kind} {}", fastrand::u64(..));
        bot.say(person, &said);
        bot.text_containing(person, &format!("Done: {said}")).await;
    }
    for ending in [".txt", ".md", ".html", ".pdf"] {
        let file = bot.next_document(person).await;
        assert!(file.name.ends_with(ending), "{} came", file.name);
    }
    if round % 23 == 22 {
        bot.say(person, "/new");
    }
}

/// Edits a project, and by turns adds and removes another that has a channel.
fn reconfigure(appliance: &Appliance, passing_bot: &FakeBot, round: usize) {
    appliance.project("p", json!({"displayName": format!("Round {round}")}));
    match round % 2 {
        0 => appliance.connect("passing", passing_bot, &PEOPLE),
        _ => appliance.remove("projects/passing.yaml"),
    }
}

/// In the order of [`WATCHED`].
async fn held(appliance: &Appliance) -> [f64; 4] {
    let pid = appliance.pid();
    let count = |folder| {
        fs::read_dir(format!("/proc/{pid}/{folder}"))
            .unwrap()
            .count() as f64
    };
    [
        anonymous_memory_mib(pid),
        count("fd"),
        count("task"),
        appliance.labelled_containers().await.len() as f64,
    ]
}

fn worker(request: &Request) -> Reply {
    let (said, results) = (request.user_text(), request.tool_results());
    match (said.split(' ').next().unwrap_or_default(), &results[..]) {
        ("##", []) => Reply::call(
            "run_shell",
            json!({"command": "date > artifacts/out/date.txt"}),
        ),
        ("task", []) => Reply::call(
            "create_task",
            json!({"prompt": said, "await_completion": true}),
        ),
        ("task", [task]) => {
            Reply::call("send_artifact", json!({"task_id": task.json()["task_id"]}))
        }
        ("render", []) => Reply::call(
            "render_document",
            json!({"name": "report", "content": format!("# Report\n\n{said}")}),
        ),
        _ => Reply::text(format!("Done: {said:.40}")),
    }
}
