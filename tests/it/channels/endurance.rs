//! A thousand messages through failing services and a daemon that keeps being killed.

use super::{conformance::PROJECT, with_bot};
use crate::harness::{FakeModel, FakeSlack, Fault, eventually};

const CHATS_ON_EACH: i64 = 25;
const ROUNDS: usize = 5;
const MESSAGES_PER_ROUND: usize = 4;

/// `--nocapture` shows how many replies came twice.
#[tokio::test]
async fn every_message_is_answered_in_order_through_faults_and_crashes() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    let slack = FakeSlack::start();
    let people: Vec<i64> = (1..=CHATS_ON_EACH).collect();
    appliance.connect(PROJECT, &bot, &people);
    slack.connect(&appliance, PROJECT, &["U1"], &[]);
    let chats = || {
        let both = |person: &i64| [bot.texts(*person), slack.texts(&format!("D{person}"))];
        people.iter().flat_map(both).collect::<Vec<_>>()
    };
    let replies = || chats().iter().map(Vec::len).sum::<usize>();

    let mut expected = Vec::new();
    for round in 0..ROUNDS {
        for _ in 0..MESSAGES_PER_ROUND {
            let text = format!("message {}", expected.len());
            for person in &people {
                bot.say(*person, &text);
                slack.say(&format!("D{person}"), None, "U1", &text);
            }
            expected.push(format!("echo: {text}"));
        }
        for fault in [
            Fault::RateLimited(1),
            Fault::ServerError(502),
            Fault::Dropped,
            Fault::AnswerLost,
        ] {
            bot.fail("sendMessage", 2, fault);
            slack.fail("chat.postMessage", 2, fault);
        }
        bot.fail("getUpdates", 1, Fault::AnswerLost);
        let before = replies();
        appliance.start().await;
        eventually("the daemon to be busy", async || {
            replies() > before + 20 + 10 * round
        })
        .await;
        appliance.kill().await;
    }
    appliance.start().await;
    let is_over = || chats().iter().all(|texts| texts.last() == expected.last());
    // Patience is for progress, since the whole takes long on a loaded machine.
    while !is_over() {
        let before = replies();
        eventually("more answers", async || {
            replies() > before + 50 || is_over()
        })
        .await;
    }

    for mut texts in chats() {
        texts.dedup();
        assert_eq!(texts, expected);
    }
    let (messages, lost_answers) = (expected.len() * chats().len(), ROUNDS * 4);
    let duplicates = replies() - messages;
    println!(
        "{messages} messages, {ROUNDS} kills, {lost_answers} lost answers: {duplicates} duplicates"
    );
    // Only the one send in flight in a chat can be repeated by a kill.
    assert!(duplicates <= lost_answers + ROUNDS * chats().len());
}
