use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::*;

const ENTER: &str = "\u{e007}";
const PUBLISH: &str = "---
name: publish
description: Drafts, then asks.
version: 1.0.0
entrypoint: draft
steps:
  draft: {prompt: Draft., on_success: ask}
  ask: {type: approval, prompt: 'Publish it?', on_success: done}
terminals: {done: {status: COMPLETED}}
---
";
const MARK: &str = "localStorage.ran=1";

#[tokio::test]
async fn an_admin_signs_in_watches_a_task_approves_it_and_cancels_another() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| match request.tool_results().is_empty() {
        true => Reply::call("current_time", "{}"),
        false => Reply::text("A **fine** draft").behind(&held),
    });
    let (appliance, base) = started(&model).await;
    appliance.write("workflows/publish.md", PUBLISH);
    appliance.reload().await;
    let browser = Browser::start().await;
    browser.sign_in(&appliance).await;
    browser.sees("td", "project/a").await;
    assert_eq!(
        browser.run("return document.cookie + location.hash").await,
        "#/overview"
    );
    browser.visit("overview/history/2").await;
    browser.sees(".diff .added", "Publish it?").await;

    let submit = async |prompt: &str| {
        let args = [
            "task",
            "submit",
            "-p",
            "a",
            "--workflow",
            "publish",
            "--prompt",
            prompt,
        ];
        appliance.ctl(&args).await.success();
    };
    browser.type_in("body", "gt").await;
    browser.sees(".empty", "No tasks yet").await;
    submit("First <b>one</b>").await;
    browser.click(".row-link", "First <b>one</b>").await;
    browser.sees(".node.busy", "draft").await;
    browser.click("summary", "current_time").await;
    browser.sees("dd", "Low risk").await;
    gate.open();
    browser.sees(".node.good", "draft").await;
    browser.sees(".notice", "Publish it?").await;
    browser.click("button", "Approve").await;
    browser.sees(".heading .badge", "Completed").await;

    submit("Second").await;
    browser.visit("tasks").await;
    browser.click(".row-link", "Second").await;
    browser.sees(".node.warn", "ask").await;
    browser.click("button", "Cancel").await;
    browser.click("dialog button", "Cancel the task").await;
    browser.sees(".heading .badge", "Cancelled").await;

    for (page, selector, text) in [
        ("audit", "summary", "current_time"),
        ("spend", ".chart figcaption", "a"),
        ("memory", ".empty", "Nothing is remembered"),
        ("projects/a", ".badge", "Lead"),
        ("tasks/absent", ".empty", "There is no task"),
    ] {
        browser.visit(page).await;
        browser.sees(selector, text).await;
    }

    browser.click("[aria-label='Sign out']", "").await;
    let (id, key) = new_key(&appliance, &["-p", "b"]).await;
    browser
        .type_in("[type=password]", &format!("{key}{ENTER}"))
        .await;
    browser.sees("h1", "Projects").await;
    assert_eq!(
        browser.texts(".sections a").await,
        ["Projects", "Tasks", "Memory", "Audit", "Spend"]
    );
    assert_eq!(browser.texts(".cards h2").await, ["b"]);
    appliance.ctl(&["key", "revoke", &id]).await.success();
    browser
        .client
        .goto(&format!("{base}/ui/#/tasks"))
        .await
        .unwrap();
    browser.sees(".problem", "Your session has ended").await;
}

#[tokio::test]
async fn a_chat_takes_and_gives_files_and_none_of_them_runs_script() {
    let gate = Gate::default();
    let held = gate.clone();
    let hostile_name = format!("<img src=x onerror={MARK}>.txt");
    let files = [
        (
            "report.md",
            format!("# Title\n<script>{MARK}</script>\n\n[go](javascript:{MARK})"),
        ),
        ("page.html", format!("<h1>Page</h1><script>{MARK}</script>")),
        (
            "logo.svg",
            format!(
                "<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9' onload='{MARK}'/>"
            ),
        ),
        (hostile_name.as_str(), "plain".into()),
    ];
    let saves = files.iter().fold(
        Reply::call("current_time", "{}"),
        |reply, (name, content)| {
            reply.and_call(
                "save_artifact",
                json!({"filename": name, "content": content}),
            )
        },
    );
    let calls = saves.and_call(
        "send_artifact",
        json!({"artifact_name": "/_self/artifacts/report.md"}),
    );
    let model = FakeModel::start(move |request| match request.tool_results().is_empty() {
        true => calls.clone(),
        false => Reply::text(format!(
            "Writing on and on. {}**The end**",
            "More words. ".repeat(20)
        ))
        .pause_midway(&held),
    });
    let (appliance, base) = started(&model).await;
    let browser = Browser::start().await;
    browser.sign_in(&appliance).await;

    let upload = appliance.work().join("notes.txt");
    std::fs::write(&upload, "Some notes").unwrap();
    browser.visit("chat?project=a").await;
    browser
        .type_in("[type=file]", upload.to_str().unwrap())
        .await;
    browser
        .type_in("textarea", &format!("Read this{ENTER}"))
        .await;
    browser.sees(".draft", "Writing on").await;
    assert!(model.request(0).await.user_text().contains("notes.txt"));
    gate.open();
    browser.sees(".messages .reply strong", "The end").await;
    browser.client.refresh().await.unwrap();
    browser.sees(".said", "notes.txt").await;
    browser
        .click(".reply [aria-label='Download report.md']", "")
        .await;
    assert_eq!(browser.downloaded("report.md").await, files[0].1);

    browser.visit("projects/a").await;
    browser.click("a.card", "Lead").await;
    let open = async |name: &str, selector: &str, text: &str| {
        browser.click(".file-name", name).await;
        browser.sees(selector, text).await;
        browser
            .sees_no("dialog script, dialog a[href^=javascript], td img")
            .await;
        browser.click("dialog [aria-label=Close]", "").await;
        browser.sees_no("dialog").await;
    };
    open("report.md", "dialog .prose h1", "Title").await;
    open("page.html", "dialog pre", "<script>").await;
    open("logo.svg", "dialog img", "").await;
    open("onerror", "dialog pre", "plain").await;
    browser.click("[aria-label='Download page.html']", "").await;
    assert_eq!(browser.downloaded("page.html").await, files[1].1);

    let address = "return document.querySelector(`[aria-label='Download logo.svg']`).href";
    let logo = browser.run(address).await.as_str().unwrap().to_owned();
    browser.type_in("[type=search]", "page").await;
    browser.sees_no("[aria-label='Delete logo.svg']").await;
    browser.click("[aria-label='Delete page.html']", "").await;
    browser.click("dialog button", "Delete").await;
    browser.sees(".empty", "No file has that").await;

    // As a person would who opens the picture in a tab of its own.
    browser
        .client
        .goto(&format!("{logo}&inline=true"))
        .await
        .unwrap();
    browser.client.goto(&format!("{base}/ui/")).await.unwrap();
    assert_eq!(
        browser.run("return localStorage.getItem('ran')").await,
        Value::Null
    );
}

/// One second of silence: 8 bits, one channel, 8 kHz.
fn wav() -> Vec<u8> {
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
    [
        b"RIFF".into(),
        words(&[8036]),
        b"WAVEfmt ".into(),
        words(&[16, 0x1_0001, 8000, 8000, 0x8_0001]),
        b"data".into(),
        words(&[8000]),
        vec![128; 8000],
    ]
    .concat()
}

#[tokio::test]
async fn the_browsers_own_viewers_open_a_pdf_and_a_sound() {
    let pdf = "%PDF-1.1\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n\
               2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n\
               3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]>>endobj\n\
               trailer<</Root 1 0 R>>";
    let sound = BASE64_STANDARD.encode(wav());
    let saves = Reply::call(
        "save_artifact",
        json!({"filename": "a.pdf", "content": pdf}),
    )
    .and_call(
        "save_artifact",
        json!({"filename": "b.wav", "content": sound, "mode": "base64"}),
    );
    let model = FakeModel::start(move |request| match request.tool_results().is_empty() {
        true => saves.clone(),
        false => Reply::text("Saved."),
    });
    let (appliance, _) = started(&model).await;
    appliance.ctl(&["chat", "-p", "a", "Save"]).await.success();
    let browser = Browser::start().await;
    browser.sign_in(&appliance).await;
    browser.visit("projects/a/agents/lead").await;
    for (name, element, has_opened) in [
        ("b.wav", "audio", "duration === 1"),
        // A frame that a policy refuses holds an error page of another origin.
        (
            "a.pdf",
            "iframe",
            "contentDocument?.contentType === 'application/pdf'",
        ),
    ] {
        browser.click(".file-name", name).await;
        let script = format!("return document.querySelector('dialog {element}')?.{has_opened}");
        eventually(name, async || browser.run(&script).await == true).await;
        browser.click("dialog [aria-label=Close]", "").await;
        browser.sees_no("dialog").await;
    }
}

#[tokio::test]
async fn long_lists_of_calls_and_messages_load_only_what_is_new() {
    let gates = [Gate::default(), Gate::default()];
    let held = gates.clone();
    let many = (1..60).fold(Reply::call("current_time", "{}"), |reply, _| {
        reply.and_call("current_time", "{}")
    });
    let model = FakeModel::start(move |request| match request.tool_results().len() {
        _ if request.user_text().starts_with("Say") => Reply::text(request.user_text()),
        0 => many.clone(),
        60 => Reply::call("file_list", "{}").behind(&held[0]),
        _ => Reply::text("Done").behind(&held[1]),
    });
    let (appliance, _) = started(&model).await;
    let submit = ["task", "submit", "-p", "a", "--prompt", "Work"];
    let task = appliance.ctl(&submit).await.success().stdout;
    model.request(1).await;
    let browser = Browser::start().await;
    browser.sign_in(&appliance).await;
    let shows = async |selector: &str, amount: usize| {
        eventually(selector, async || {
            browser.texts(selector).await.len() == amount
        })
        .await;
    };
    let has_asked = async |path: &str, query: &str| {
        let script = format!(
            "return performance.getEntriesByType('resource')
                 .filter(({{name}}) => name.includes('{path}?{query}')).length"
        );
        browser.run(&script).await.as_u64().unwrap()
    };

    browser.visit(&format!("tasks/{}", task.trim())).await;
    shows(".tool", 50).await;
    // The stream's first event names all 60, so the page is loaded a second time.
    eventually("the stream", async || {
        has_asked("audit", "limit=50").await >= 2
    })
    .await;
    browser.click("button", "Show more").await;
    shows(".tool", 60).await;
    gates[0].open();
    shows(".listing .badge.good", 61).await;
    assert_eq!(browser.texts(".tool").await[0], "file_list");
    assert!(has_asked("audit", "limit=1&").await > 0);
    gates[1].open();
    browser.sees(".heading .badge", "Completed").await;

    let say = async |number: usize| {
        let text = format!("Say {number}");
        let chat = ["chat", "-p", "a", "-c", "console-long", &text];
        appliance.ctl(&chat).await.success();
    };
    for number in 0..4 {
        say(number).await;
    }
    browser.visit("chat?project=a&chat=console-long").await;
    shows(".messages .message", 8).await;
    browser.type_in("textarea", &format!("Say 4{ENTER}")).await;
    shows(".messages .message", 10).await;
    assert!(has_asked("messages", "limit=6").await > 0);
    assert!(browser.texts(".said").await[4].starts_with("Say 4"));
}
