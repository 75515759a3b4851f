//! How soon a saved file is live, chat under a stream of changes, and the cost of doing nothing.

use std::{
    cell::Cell,
    fs,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    harness::{Appliance, FakeModel, FakeTelegram, http_client, within},
    measure::{Run, Samples, figure, timed},
};

/// The unit of the times in /proc/PID/stat.
const TICK: Duration = Duration::from_millis(10);
const PEOPLE: [i64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];

pub async fn run(run: &Run) {
    save_to_live(run, 10, "100 ms").await;
    save_to_live(run, run.size(1000, 50), "500 ms").await;
    chat_under_changes(run).await;
    idle(run).await;
}

/// From the save until the API serves the new project. Nothing asks the daemon to reload.
async fn save_to_live(run: &Run, projects: usize, target: &str) {
    let mut appliance = Appliance::without_model();
    appliance.use_agent_image();
    let project = json!({
        "displayName": "Assistant",
        "permissions": {"allowedTools": ["send_artifact", "run_shell"]},
        "chat": {"system_prefix": "Deliver documents as files."},
    });
    for index in 0..projects {
        appliance.project(&format!("project-{index}"), &project);
    }
    appliance.start().await;
    appliance.wait().await;
    let url = appliance.until_resource("listener", "Ready").await;
    let key = appliance.ctl_json(&["key", "create", "bench"]).await;
    let http = http_client();

    let mut saves = Samples::default();
    for round in 0..run.size(100, 5) {
        let id = format!("added-{round}");
        let request = http.get(format!("{url}/api/v1/projects/{id}/artifacts"));
        let request = request.bearer_auth(key["key"].as_str().unwrap());
        let is_live = async || {
            let response = request.try_clone().unwrap().send().await.unwrap();
            response.status().is_success()
        };
        assert!(!is_live().await);
        let save = async {
            appliance.project(&id, &project);
            while !is_live().await {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        saves.0.push(timed(within("the save", save)).await);
        appliance.remove(&format!("projects/{id}.yaml"));
        appliance.ctl(&["wait"]).await.success();
        // The removal's own event causes one more reading, which the next save should not meet.
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    figure(
        &format!("save to live, {projects} projects"),
        format_args!(
            "median {:.1?}; p95 {:.1?} (target {target})",
            saves.median(),
            saves.percentile(95)
        ),
    );
}

/// One change in four makes the busy bot reconnect, and one in four is refused.
async fn chat_under_changes(run: &Run) {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("busy_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &PEOPLE);
    appliance.start().await;
    bot.first_poll().await;

    let (changes, is_done) = (run.size(200, 16), Cell::new(false));
    let edit = async {
        for round in 0..changes {
            let host = ["localhost", "127.0.0.1"][round / 4 % 2];
            let api_url = bot.api_url.replace("127.0.0.1", host);
            let patch = match round % 4 {
                0 => json!({"telegram": {"api_url": api_url}}),
                1 => json!({"chat": {"system_prefix": format!("Round {round}.")}}),
                2 => json!({"colour": "red"}),
                _ => json!({"colour": Value::Null, "displayName": format!("Round {round}")}),
            };
            appliance.project("a", patch);
            let reload = appliance.ctl(&["config", "reload"]).await;
            reload.exits((round % 4 == 2).into());
        }
        is_done.set(true);
    };
    let talk = async |person: i64| {
        let mut expected = Vec::new();
        while !is_done.get() {
            let text = format!("message {}.", expected.len());
            bot.say(person, &text);
            expected.push(format!("echo: {text}"));
            bot.text_containing(person, &text).await;
        }
        expected
    };
    let ((), expected) = tokio::join!(edit, join_all(PEOPLE.map(&talk)));
    // A stop sends whatever is still in hand, a second answer included.
    appliance.stop().await;
    for (person, expected) in PEOPLE.into_iter().zip(&expected) {
        assert_eq!(&bot.texts(person), expected);
    }
    figure(
        &format!("chat during {changes} config changes"),
        format_args!(
            "{} messages, each answered once and in order; {} reconnections",
            expected.concat().len(),
            bot.calls("getMe").len() - 1
        ),
    );
}

/// Long enough to take in two resyncs and a renewed poll.
async fn idle(run: &Run) {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.connect("a", &telegram.add_bot("idle_bot"), &PEOPLE);
    appliance.start().await;
    appliance.wait().await;
    let used = || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", appliance.pid())).unwrap();
        let fields: Vec<&str> = stat.split(' ').collect();
        let time = |index: usize| TICK * fields[index].parse().unwrap();
        (time(13) + time(14), time(15) + time(16))
    };
    let (before, began) = (used(), Instant::now());
    tokio::time::sleep(Duration::from_secs(run.size(125, 2) as u64)).await;
    let after = used();
    figure(
        &format!("CPU time while idle for {:.0?}", began.elapsed()),
        format_args!(
            "the daemon {:?}; podman's drift checks {:?}",
            after.0 - before.0,
            after.1 - before.1
        ),
    );
}
