//! What a turn costs in each protocol, under a budget, and late in a long conversation, and what
//! a provider's queue and an outage add.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    harness::{Appliance, FakeBot, FakeModel, FakeTelegram, Reply},
    measure::{Run, Samples, figure, time},
};

const PERSON: i64 = 1;

pub async fn run(run: &Run) {
    for person_count in [run.size(20, 5), run.size(200, 10)] {
        measure_provider_queue(person_count).await;
    }
    measure_outage_recovery(run).await;
    let budget = json!({"daily": {"hard_tokens": 1_000_000_000}});
    for (name, protocol, budget) in [
        ("openai", "openai", json!(null)),
        ("openai, with a budget", "openai", budget),
        ("openai-responses", "openai-responses", json!(null)),
        ("anthropic", "anthropic", json!(null)),
    ] {
        let model = FakeModel::start(|_| {
            Reply::text("The answer is 42, for reasons that take a sentence or so.")
        });
        let telegram = FakeTelegram::start();
        let bot = telegram.add_bot("vornik_bot");
        let mut appliance = Appliance::new(&model);
        appliance.settings(json!({"chat": {"provider": protocol}}));
        appliance.connect("assistant", &bot, &[PERSON]);
        appliance.project("assistant", json!({"budget": budget}));
        appliance.start().await;

        let count = run.size(1000, 20);
        let turns = converse(&bot, count).await;
        let tenth = count / 10;
        time(
            &format!("{name}: turn, first tenth of {count}"),
            Samples(turns.0[..tenth].to_vec()).median(),
        );
        time(
            &format!("{name}: turn, last tenth"),
            Samples(turns.0[count - tenth..].to_vec()).median(),
        );
        let requests = model.requests();
        let largest = requests
            .iter()
            .map(|request| request.body.to_string().len())
            .max();
        figure(
            &format!("{name}: summaries; largest request"),
            format_args!(
                "{}; {} KiB",
                requests.len() - count,
                largest.unwrap_or(0) >> 10
            ),
        );
    }
}

async fn converse(bot: &FakeBot, count: usize) -> Samples {
    bot.first_poll().await;
    let mut turns = Samples::default();
    for _ in 0..count {
        let offered = bot.say(PERSON, "What is the answer, and why is it that?");
        turns.0.push(bot.next_text(PERSON).await.at - offered.at);
    }
    turns
}

/// Starts a daemon, and has each of `person_count` people write once.
async fn start_burst(
    model: &FakeModel,
    bot: &FakeBot,
    settings: &str,
    person_count: usize,
) -> (Appliance, Vec<i64>, Instant) {
    let people = Vec::from_iter(1..=person_count as i64);
    let mut appliance = Appliance::new(model);
    appliance.settings(settings);
    appliance.connect("assistant", bot, &people);
    appliance.start().await;
    bot.first_poll().await;
    let started_at = Instant::now();
    for &person in &people {
        bot.say(person, "hello");
    }
    (appliance, people, started_at)
}

/// The time from `origin` to each person's answer.
async fn collect_answer_times(bot: &FakeBot, people: &[i64], origin: Instant) -> Samples {
    let mut times = Samples::default();
    for &person in people {
        times
            .0
            .push(bot.text_containing(person, "done").await.at - origin);
    }
    times
}

/// Turns of three calls each, at a provider that takes one call at a time.
async fn measure_provider_queue(person_count: usize) {
    const CALL_DURATION: Duration = Duration::from_millis(20);
    let model = FakeModel::start(|request| {
        let reply = match request.tool_results().len() {
            2 => Reply::text("done"),
            _ => Reply::call("current_time", "{}"),
        };
        reply.after(CALL_DURATION)
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("vornik_bot");
    let (_appliance, people, started_at) =
        start_burst(&model, &bot, "chat: {max_concurrent: 1}", person_count).await;
    let times = collect_answer_times(&bot, &people, started_at).await;
    let model_time = CALL_DURATION * 3 * person_count as u32;
    let [median, last] = [50, 100].map(|it| times.percentile(it).div_duration_f64(model_time));
    figure(
        &format!("{person_count} queued turns: median and last answer / model time"),
        format_args!("{median:.2}; {last:.2}"),
    );
}

async fn measure_outage_recovery(run: &Run) {
    let (person_count, outage_seconds) = (run.size(50, 5), run.size(120, 8));
    let is_down = Arc::new(AtomicBool::new(true));
    let flag = is_down.clone();
    let model = FakeModel::start(move |_| match flag.load(Ordering::SeqCst) {
        true => Reply::error(503, "no capacity"),
        false => Reply::text("done"),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("vornik_bot");
    let (_appliance, people, _) = start_burst(&model, &bot, "{}", person_count).await;
    tokio::time::sleep(Duration::from_secs(outage_seconds as u64)).await;
    let (request_count, recovered_at) = (model.requests().len(), Instant::now());
    is_down.store(false, Ordering::SeqCst);
    let times = collect_answer_times(&bot, &people, recovered_at).await;
    figure(
        &format!(
            "outage of {outage_seconds} s, {person_count} people: requests; median, last answer"
        ),
        format_args!(
            "{request_count}; {:.1?}, {:.1?}",
            times.median(),
            times.percentile(100)
        ),
    );
}
