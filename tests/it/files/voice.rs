//! Voice notes in, and spoken replies out.

use std::{fs, process::Stdio};

use serde_json::json;

use super::{Desk, podman};
use crate::harness::{
    Appliance, FakeBot, FakeModel, FakeSlack, FakeTelegram, Reply, eventually, piper_voice,
    whisper_model,
};

fn say_aloud(bot: &FakeBot, ogg: Vec<u8>) {
    let mut message = bot.empty_message(42, 42);
    message["voice"] = bot.host_file(ogg);
    message["voice"]["duration"] = 2.into();
    message["voice"]["mime_type"] = "audio/ogg".into();
    bot.push(json!({"message": message}));
}

/// Asserts that the model's last request contains `sentence`, ignoring its first word.
///
/// Whisper tiny is close to a tie on a clip's first word (probability 0.23 for "The", against 0.88
/// or more for the other words), so floating-point differences between CPUs can change it.
#[track_caller]
fn assert_transcribed(desk: &Desk, sentence: &str) {
    let normalize = |text: &str| text.to_lowercase().replace(['.', ',', '?'], "");
    let transcript = normalize(&desk.last_request().user_text());
    let (_, expected) = sentence.split_once(' ').unwrap();
    assert!(transcript.contains(&normalize(expected)), "{transcript}");
}

/// Asserts that `ogg` decodes to the duration of Piper's unencoded `sentence`, within 1 ms.
async fn assert_not_clipped(desk: &Desk, ogg: &[u8], sentence: &str) {
    fs::write(desk.appliance.work().join("reply.ogg"), ogg).unwrap();
    let script = format!(
        "speech expected.wav '{sentence}'
        for file in expected.wav reply.ogg; do ff -i $file -ar 16000 -f u8 - | wc -c; done"
    );
    let output = desk.make(&script).await;
    let sample_counts = Vec::from_iter(output.lines().map(|line| line.parse::<u32>().unwrap()));
    let difference = sample_counts[0].abs_diff(sample_counts[1]);
    assert!(difference <= 16, "samples at 16 kHz: {sample_counts:?}");
}

#[tokio::test]
async fn a_voice_note_is_answered_in_voice_and_whisper_hears_what_piper_said() {
    let model = FakeModel::start(|_| Reply::text("The train leaves in the **morning**."));
    let voice = json!({"stt": {"model": whisper_model()}, "tts": {"model": piper_voice()}});
    let desk = Desk::start_with(model, json!({"voice": voice})).await;
    let (telegram, slack) = (FakeTelegram::start(), FakeSlack::start());
    let bot = telegram.add_bot("assistant_bot");
    desk.appliance.connect("p", &bot, &[42]);
    slack.connect(&desk.appliance, "p", &["U1"], &[]);
    desk.appliance.wait().await;
    let (question, answer) = ("What time is it now?", "The train leaves in the morning.");
    desk.make(&format!("speech ask.ogg '{question}'")).await;

    say_aloud(
        &bot,
        fs::read(desk.appliance.work().join("ask.ogg")).unwrap(),
    );
    bot.text_containing(42, "The train leaves").await;
    assert_transcribed(&desk, question);
    let spoken = bot.next_document(42).await.bytes;
    assert!(spoken.starts_with(b"OggS") && &spoken[28..36] == b"OpusHead");
    assert_not_clipped(&desk, &spoken, answer).await;

    // The reply goes back in, as a clip on Slack.
    let mut event = slack.message("D1", "U1", "");
    slack.attach(&mut event, "audio_message.ogg", &spoken);
    event["files"][0]["subtype"] = "slack_audio".into();
    slack.push(&event);
    slack.post_containing("D1", "The train leaves").await;
    assert_transcribed(&desk, answer);
    eventually("a spoken reply on Slack", async || {
        slack.transcript("D1").iter().any(|it| it.file.is_some())
    })
    .await;

    // A typed message gets no voice, which would have been sent before the next answer.
    for text in ["Thanks", "Bye"] {
        bot.say(42, text);
    }
    eventually("three answers", async || bot.texts(42).len() == 3).await;
    assert_eq!(bot.calls("sendVoice").len(), 1);
}

#[tokio::test]
async fn a_voice_note_passes_a_full_pool_and_a_broken_one_is_explained() {
    let voice = json!({"stt": {"model": whisper_model()}});
    let settings = json!({"voice": voice, "sandbox_tools": {"timeouts": {"render": "1h"}}});
    let desk = Desk::start_with(FakeModel::echo(), settings).await;
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("assistant_bot");
    desk.appliance.connect("p", &bot, &[42]);
    desk.appliance.wait().await;
    // Too large to be a short job.
    fs::write(desk.appliance.work().join("a.md"), "word ".repeat(60_000)).unwrap();

    // A render that cannot end holds the one slot that is not voice's, and another waits for it.
    eventually("a waiting container", async || {
        !desk.containers("render").await.is_empty()
    })
    .await;
    let frozen = desk.containers("render").await.remove(0);
    podman(&["kill", "--signal=STOP", &frozen]).await;
    let render = |out| {
        let arguments = ["render", "a.md", "--format", "html", "--out", out];
        let mut command = desk.appliance.ctl_command(&arguments);
        command.stdout(Stdio::null()).spawn().unwrap()
    };
    let mut first = render("first");
    eventually("its container to be replaced", async || {
        desk.containers("render").await.len() > 1
    })
    .await;
    let mut second = render("second");

    say_aloud(&bot, b"not audio".into());
    let told = "I could not listen to your voice note: it is corrupt";
    bot.text_containing(42, told).await;
    let ended = [first.try_wait().unwrap(), second.try_wait().unwrap()];
    podman(&["kill", "--signal=CONT", &frozen]).await;
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(ended, [None, None]);
}

#[tokio::test]
async fn the_doctor_proves_the_tools_and_the_models_and_names_a_missing_one() {
    let voice = json!({"stt": {"model": whisper_model(), "language": "en"}, "tts": {"model": piper_voice()}});
    let extractors = json!({"audio": {"model_path": "/nonexistent/ggml-base.bin"}});
    let desk = Desk::start(json!({"voice": voice, "extractors": extractors})).await;
    desk.appliance.wait().await;
    let report = desk.appliance.ctl(&["doctor", "--json"]).await.json();
    let check = |name: &str| {
        let mut checks = report["checks"].as_array().unwrap().iter();
        let found = checks.find(|it| it["name"].as_str().unwrap().starts_with(name));
        found.unwrap().to_string().to_lowercase()
    };
    for name in ["tools/", "speech/voice_stt", "speech/voice_tts"] {
        assert!(check(name).contains("\"ok\""), "{}", check(name));
    }
    let audio = check("speech/audio");
    assert!(audio.contains("\"failed\"") && audio.contains("ggml-base.bin"));
}

#[tokio::test]
async fn a_tree_from_git_names_models_only_under_the_folder_that_the_daemon_was_given() {
    let appliance = Appliance::without_model();
    let tree = appliance.tree();
    let validate = async |path: &str, flags: &[&str]| {
        appliance.settings(json!({"voice": {"stt": {"model": path}}}));
        let validate = ["config", "validate", tree.to_str().unwrap()];
        appliance.ctl(&[&validate, flags].concat()).await
    };
    let git = ["--git", "--models-dir", "/srv/models"];
    validate("/opt/a.bin", &[]).await.success();
    validate("/srv/models/a.bin", &git).await.success();
    for (path, flags, cause) in [
        ("a.bin", &[][..], "must be absolute"),
        ("/srv/models/a.bin", &["--git"], "--models-dir"),
        ("/opt/a.bin", &git, "only under /srv/models"),
        ("/srv/models/../a.bin", &git, "only under /srv/models"),
    ] {
        validate(path, flags).await.exits(1).says(cause);
    }
}
