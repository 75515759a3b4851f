//! What sending a large file adds to the daemon's memory.

use serde_json::json;

use crate::{
    harness::{Appliance, FakeModel, FakeSlack, FakeTelegram, Reply},
    measure::{Run, figure, peak_memory_mib},
};

const LIMIT_MIB: f64 = 20.0;

pub async fn run(_: &Run) {
    let model = FakeModel::start(|request| {
        let said = request.user_text();
        match (said.strip_prefix("## TASK\n"), request.tool_results().len()) {
            (Some(briefing), 0) => {
                let size = briefing.split_whitespace().next().unwrap();
                let command = format!("head -c {size} /dev/urandom > artifacts/out/{size}.bin");
                Reply::call("run_shell", json!({"command": command}))
            }
            (None, 0) => Reply::call("create_task", json!({"prompt": said})),
            _ => Reply::text("Done."),
        }
    });
    let (telegram, slack) = (FakeTelegram::start(), FakeSlack::start());
    let bot = telegram.add_bot("vornik_bot");
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project(
        "assistant",
        "permissions: {allowedTools: [send_artifact, run_shell]}",
    );
    appliance.connect("assistant", &bot, &[1]);
    slack.connect(&appliance, "assistant", &["U1"], &[]);

    for service in ["Telegram", "Slack"] {
        appliance.start().await;
        let mut peaks = Vec::new();
        // The small file pays for all that any first delivery sets up.
        for (size, bytes) in [("1K", 1 << 10), ("50M", 50 << 20)] {
            let file = if service == "Telegram" {
                bot.say(1, size);
                bot.next_document(1).await
            } else {
                slack.say("D1", None, "U1", size);
                slack
                    .post_containing("D1", &format!("{size}-"))
                    .await
                    .file
                    .unwrap()
            };
            assert_eq!(file.bytes.len(), bytes);
            peaks.push(peak_memory_mib(appliance.pid()));
        }
        let added = peaks[1] - peaks[0];
        figure(
            &format!("peak memory added by sending 50 MiB on {service}"),
            format_args!("{added:.1} MiB"),
        );
        assert!(added < LIMIT_MIB);
        appliance.stop().await;
    }
}
