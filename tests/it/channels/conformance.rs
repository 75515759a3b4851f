//! What every channel must do. A service joins by implementing [`Service`] and naming itself in
//! [`conformance!`].

use serde_json::{Value, json};

use crate::harness::{
    Appliance, DISCLOSURE, FakeModel, Gate, PATIENCE, Reply, Request, Upload, eventually, pdf_text,
};

pub const PROJECT: &str = "assistant";

/// One message as its reader has it.
#[derive(Debug, Clone)]
pub struct Got {
    pub text: String,
    pub files: Vec<Upload>,
}

/// A service with one admitted person, who keeps to one thread.
pub(crate) trait Service: Sized {
    /// In every message, and not once before the first.
    const DISCLOSES_EACH_TIME: bool = false;

    /// Also gives [`PROJECT`] the channel. The daemon has not started.
    async fn start(appliance: &mut Appliance) -> Self;

    /// With a file's name and bytes, if one is attached.
    async fn say(&self, text: &str, file: Option<(&str, &[u8])>);

    async fn stranger_says(&self, text: &str);

    /// All that the person's thread got, in order, the disclosure included.
    fn thread(&self) -> Vec<Got>;

    /// A schedule's `destination`.
    fn destination(&self) -> Value;

    /// All that the destination got, in order, the disclosure included.
    fn at_destination(&self) -> Vec<Got>;

    /// Says yes to the latest request, which has this id.
    async fn approve(&self, id: &str) {
        self.say(&format!("/approve {id}"), None).await;
    }
}

/// Declares each test of the suite for a service.
macro_rules! conformance {
    ($service:ty) => {
        $crate::channels::conformance::conformance!(
            $service:
            a_rendered_pdf_and_a_tasks_file_arrive_in_the_thread_and_an_oversize_one_is_named,
            a_scheduled_update_carries_the_output_of_a_child_task,
            a_task_waits_for_approval_in_the_thread,
            an_attachment_reaches_the_model_and_a_task,
            an_unknown_sender_never_reaches_the_model,
            a_turn_cut_off_by_a_crash_is_answered_once_and_the_disclosure_is_remembered,
            cancel_stops_a_turn_that_is_running
        );
    };
    ($service:ty: $($test:ident),+) => {
        $(
            #[tokio::test]
            async fn $test() {
                $crate::channels::conformance::$test::<$service>().await;
            }
        )+
    };
}
pub(crate) use conformance;

const SIGN_OFF: &str = "---
name: sign-off
description: Waits for a person.
version: 1.0.0
entrypoint: ask
steps:
  ask: { type: approval, prompt: Publish the article?, on_success: done }
terminals:
  done: { status: COMPLETED }
---
";

/// Obeys the first line that starts with `please`, in a chat and in a step alike.
fn obedient(request: &Request, slow: &Gate) -> Reply {
    let (said, results) = (request.user_text(), request.tool_results());
    let order = said.lines().find_map(|line| line.strip_prefix("please "));
    let (verb, rest) = order
        .unwrap_or_default()
        .split_once(' ')
        .unwrap_or_default();
    match (verb, &results[..]) {
        ("render", []) => Reply::call(
            "render_document",
            json!({"name": "report", "content": rest, "formats": ["pdf"]}),
        ),
        ("await", []) => Reply::call(
            "create_task",
            json!({"prompt": rest, "await_completion": true}),
        ),
        ("await", [task]) => {
            Reply::call("send_artifact", json!({"task_id": task.json()["task_id"]}))
        }
        ("start", []) => Reply::call(
            "create_task",
            json!({"prompt": "Go on.", "workflow_id": rest}),
        ),
        ("delegate", []) => Reply::call(
            "delegate",
            json!({"prompt": rest, "workflow_id": "quick-task"}),
        ),
        ("run", []) => Reply::call("run_shell", json!({"command": rest})),
        ("write", []) => Reply::call(
            "file_write",
            json!({"path": "artifacts/out/notes.md", "content": rest}),
        ),
        ("copy", []) => Reply::call("file_read", json!({"path": format!("artifacts/in/{rest}")})),
        ("copy", [read]) => Reply::call(
            "file_write",
            json!({"path": "artifacts/out/copy.txt", "content": read.content}),
        ),
        ("ponder", _) => Reply::text(format!("Pondered {rest}")).behind(slow),
        ("say", _) => Reply::text(rest),
        _ => Reply::text(format!("Finished {verb}")),
    }
}

struct Scene<S> {
    appliance: Appliance,
    service: S,
    model: FakeModel,
    slow: Gate,
}

impl<S: Service> Scene<S> {
    async fn with(prepare: impl FnOnce(&Appliance, &S)) -> Self {
        let slow = Gate::default();
        let gate = slow.clone();
        let model = FakeModel::start(move |request| obedient(request, &gate));
        let mut appliance = Appliance::new(&model);
        appliance.project(
            PROJECT,
            "permissions: {allowedTools: [send_artifact, run_shell, delegate]}",
        );
        let service = S::start(&mut appliance).await;
        prepare(&appliance, &service);
        appliance.start().await;
        eventually("the channel to connect", async || {
            let status = appliance.ctl_json(&["status"]).await;
            let resources = status["resources"].as_object().unwrap();
            resources
                .iter()
                .filter(|(name, _)| name.ends_with(PROJECT))
                .all(|(_, resource)| resource["condition"] == "Ready")
        })
        .await;
        Self {
            appliance,
            service,
            model,
            slow,
        }
    }

    async fn new() -> Self {
        Self::with(|_, _| {}).await
    }

    /// Says something, and returns the first message that holds `awaited`.
    async fn ask(&self, text: &str, awaited: &str) -> Got {
        self.service.say(text, None).await;
        self.hear(awaited).await
    }

    async fn hear(&self, part: &str) -> Got {
        wait_for(
            || self.service.thread(),
            |got| got.text.contains(part).then(|| got.clone()),
        )
        .await
    }

    async fn file(&self, name_part: &str) -> Upload {
        let named = |got: &Got| {
            got.files
                .iter()
                .find(|file| file.name.contains(name_part))
                .cloned()
        };
        wait_for(|| self.service.thread(), named).await
    }

    fn times_heard(&self, part: &str) -> usize {
        self.service
            .thread()
            .iter()
            .filter(|got| got.text.contains(part))
            .count()
    }
}

async fn wait_for<T>(messages: impl Fn() -> Vec<Got>, find: impl Fn(&Got) -> Option<T>) -> T {
    let started = std::time::Instant::now();
    let mut found = None;
    eventually("a message", async || {
        found = messages().iter().find_map(&find);
        assert!(
            found.is_some() || started.elapsed() < PATIENCE.mul_f32(0.9),
            "it is not among {:#?}",
            messages()
        );
        found.is_some()
    })
    .await;
    found.unwrap()
}

#[track_caller]
fn assert_disclosed<S: Service>(messages: &[Got]) {
    for (index, got) in messages.iter().enumerate() {
        let words = got.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_due = S::DISCLOSES_EACH_TIME || index == 0;
        assert_eq!(
            words.ends_with(DISCLOSURE),
            is_due,
            "message {index} of {messages:#?}"
        );
    }
}

pub(crate) async fn a_rendered_pdf_and_a_tasks_file_arrive_in_the_thread_and_an_oversize_one_is_named<
    S: Service,
>() {
    let scene = Scene::<S>::with(|appliance, _| appliance.use_agent_image()).await;
    scene
        .ask(
            "please render Revenue **rose** by a tenth.",
            "Finished render",
        )
        .await;
    let pdf = scene.file("report.pdf").await;
    assert!(
        pdf_text(&pdf.bytes)
            .await
            .contains("Revenue rose by a tenth.")
    );

    scene
        .ask("please await please write The findings.", "Finished await")
        .await;
    assert_eq!(scene.file("notes-").await.bytes, "The findings.");

    let told = scene
        .ask(
            "please await please run truncate -s 51M artifacts/out/huge.bin",
            "huge-",
        )
        .await;
    assert!(told.text.contains("MiB"), "{told:?}");
    eventually("the reply itself", async || {
        scene.times_heard("Finished await") == 2
    })
    .await;
    let thread = scene.service.thread();
    assert_eq!(
        thread.iter().flat_map(|got| &got.files).count(),
        2,
        "{thread:#?}"
    );
    assert_disclosed::<S>(&thread);
}

pub(crate) async fn a_scheduled_update_carries_the_output_of_a_child_task<S: Service>() {
    let scene = Scene::<S>::with(|appliance, service| {
        let schedule = json!({
            "name": "digest",
            "cron": "0 0 29 2 *",
            "workflow": "adaptive",
            "prompt": "please delegate please write The digest.",
            "destination": service.destination(),
        });
        appliance.project(PROJECT, json!({"schedules": [schedule]}));
    })
    .await;
    scene
        .appliance
        .ctl(&["schedule", "run", "-p", PROJECT, "digest"])
        .await
        .success();

    let update = || scene.service.at_destination();
    wait_for(update, |got| got.text.contains("completed").then_some(())).await;
    let update = update();
    let files: Vec<&Upload> = update.iter().flat_map(|got| &got.files).collect();
    assert!(
        matches!(files[..], [file] if file.bytes == "The digest."),
        "{update:#?}"
    );
    assert!(
        update.last().unwrap().text.contains("completed"),
        "{update:#?}"
    );
    assert_disclosed::<S>(&update);
}

pub(crate) async fn a_task_waits_for_approval_in_the_thread<S: Service>() {
    let scene =
        Scene::<S>::with(|appliance, _| appliance.write("workflows/sign-off.md", SIGN_OFF)).await;
    let question = scene
        .ask("please start sign-off", "Publish the article?")
        .await;
    let id = regex::Regex::new(r"task_[0-9a-f]+-\d+").unwrap();
    let id = id.find(&question.text).unwrap().as_str();
    scene.hear("Finished start").await;

    scene
        .ask(&format!("/approve {id}9"), "nothing is waiting")
        .await;
    scene.service.approve(id).await;
    scene.hear("Approved.").await;
    scene.hear("completed").await;

    scene.service.say(&format!("/reject {id}"), None).await;
    eventually("a late answer to be refused", async || {
        scene.times_heard("nothing is waiting") == 2
    })
    .await;
}

pub(crate) async fn an_attachment_reaches_the_model_and_a_task<S: Service>() {
    let scene = Scene::<S>::new().await;
    let file = ("../Životopis.txt", "Narozen v Plzni.".as_bytes());
    scene
        .service
        .say("please await please copy Životopis.txt", Some(file))
        .await;
    let copy = scene.file("copy-").await;
    assert!(String::from_utf8_lossy(&copy.bytes).contains("Narozen v Plzni."));
    assert!(
        scene
            .model
            .request(0)
            .await
            .user_text()
            .contains("Attached file: Životopis.txt")
    );
    scene.hear("Finished await").await;

    scene
        .ask("/upload please copy Životopis.txt", "completed")
        .await;
    let files: Vec<Upload> = scene
        .service
        .thread()
        .into_iter()
        .flat_map(|got| got.files)
        .collect();
    assert!(
        matches!(&files[..], [_, again] if again.bytes == copy.bytes),
        "{files:?}"
    );
}

pub(crate) async fn an_unknown_sender_never_reaches_the_model<S: Service>() {
    let scene = Scene::<S>::new().await;
    scene.service.stranger_says("please say Secrets").await;
    scene.ask("please say Welcome", "Welcome").await;
    assert_eq!(scene.model.requests().len(), 1);
    assert_eq!(scene.times_heard("Secrets"), 0);
}

pub(crate) async fn a_turn_cut_off_by_a_crash_is_answered_once_and_the_disclosure_is_remembered<
    S: Service,
>() {
    let mut scene = Scene::<S>::new().await;
    scene.ask("please say First", "First").await;
    scene.appliance.restart().await;
    scene.service.say("please ponder deeply", None).await;
    scene.model.request(1).await;
    scene.appliance.kill().await;
    scene.slow.open();
    scene.appliance.start().await;

    scene.hear("Pondered deeply").await;
    scene.ask("please say Last", "Last").await;
    assert_eq!(
        ["First", "Pondered", "Last"].map(|part| scene.times_heard(part)),
        [1; 3]
    );
    assert_disclosed::<S>(&scene.service.thread());
}

pub(crate) async fn cancel_stops_a_turn_that_is_running<S: Service>() {
    let scene = Scene::<S>::new().await;
    scene.service.say("please ponder for ever", None).await;
    scene.model.request(0).await;
    scene.ask("/cancel", "Stopped.").await;
    scene.ask("please say Next", "Next").await;
    assert_eq!(scene.times_heard("Pondered"), 0);
}
