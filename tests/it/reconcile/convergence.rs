//! Any sequence of edits ends where a fresh start on the final tree does.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::harness::*;

const SEEDS: u64 = 4;
const EDITS: usize = 25;
const PROJECTS: [&str; 3] = ["a", "b", "c"];
const PERSON: i64 = 42;

/// Each project has two bots to choose from.
fn edit(appliance: &Appliance, bots: &[FakeBot], random: &mut fastrand::Rng) {
    let index = random.usize(..PROJECTS.len());
    let (id, bot) = (PROJECTS[index], &bots[index * 2 + random.usize(..2)]);
    let number = random.u8(1..4);
    match random.u8(..11) {
        0 => _ = fs::remove_file(appliance.tree().join(format!("projects/{id}.yaml"))),
        1..=3 => appliance.connect(id, bot, &[PERSON]),
        4 => appliance.project(id, "telegram: null"),
        5 => _ = appliance.secret(&format!("{id}-bot-token"), &bot.token),
        6 => appliance.project(id, format!("chat: {{model: model-{number}}}")),
        7 => appliance.project(
            id,
            format!("runtime: {{image: 'localhost/absent:{number}'}}"),
        ),
        8 => appliance.project(id, "permissions: {allowedTools: [run_shell]}"),
        9 => appliance.settings(format!("sandbox_tools: {{max_concurrent: {number}}}")),
        _ => appliance.write("projects/broken.yaml", "colour: red"),
    }
}

async fn settled(appliance: &Appliance) -> Value {
    appliance.reload().await;
    let is_settled = |status: &Value| {
        let mut resources = status["resources"].as_object().unwrap().values();
        resources.all(|resource| resource["condition"] != "Reconciling")
    };
    let mut status = appliance.status_where("convergence", is_settled).await;
    // They say when they were last seen.
    status["nodes"].take();
    status
}

/// What status says, and what each bot that it lists as connected really does.
async fn live_state(appliance: &Appliance, bots: &[FakeBot], model: &FakeModel) -> Value {
    let status = settled(appliance).await;
    let mut resources = status["resources"].clone();
    resources["listener"]["message"].take();
    for resource in resources.as_object_mut().unwrap().values_mut() {
        assert_eq!(resource["observed_generation"].take(), status["generation"]);
    }
    let mut behaviour = Vec::new();
    for bot in bots {
        let is_listed = resources.to_string().contains(&bot.username);
        if is_listed {
            bot.say(PERSON, "probe");
            bot.next_text(PERSON).await;
            bot.acknowledged().await;
            let request = model.requests().pop().unwrap();
            let tools: BTreeSet<_> = request.tools().into_iter().collect();
            behaviour.push(json!([bot.username, request.model(), tools]));
        }
    }
    json!({"hash": status["hash"], "resources": resources, "behaviour": behaviour})
}

#[tokio::test]
async fn any_edits_converge_to_a_fresh_start_and_a_second_pass_does_nothing() {
    for seed in 0..SEEDS {
        let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
        let bots: Vec<_> = (0..6)
            .map(|n| telegram.add_bot(&format!("n{n}_bot")))
            .collect();
        let mut random = fastrand::Rng::with_seed(seed);
        let mut appliance = Appliance::new(&model);
        appliance.start().await;
        for _ in 0..EDITS {
            edit(&appliance, &bots, &mut random);
            if random.bool() {
                appliance.ctl(&["config", "reload"]).await;
                let _ = fs::remove_file(appliance.tree().join("projects/broken.yaml"));
            }
        }
        let _ = fs::remove_file(appliance.tree().join("projects/broken.yaml"));
        let edited = live_state(&appliance, &bots, &model).await;

        let logins = || {
            bots.iter()
                .map(|bot| bot.calls("getMe").len())
                .sum::<usize>()
        };
        let first_pass = (settled(&appliance).await, logins());
        assert_eq!(
            (settled(&appliance).await, logins()),
            first_pass,
            "seed {seed}"
        );

        appliance.stop().await;
        fs::remove_dir_all(appliance.state()).unwrap();
        appliance.start().await;
        assert_eq!(
            live_state(&appliance, &bots, &model).await,
            edited,
            "seed {seed}"
        );
    }
}
