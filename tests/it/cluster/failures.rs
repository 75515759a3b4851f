//! Three nodes under load, while one is killed, one is frozen, and PostgreSQL restarts.

use std::sync::Arc;

use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};

use super::*;
use crate::harness::{FakeBot, Postgres, Signal};

const CHATTER: i64 = 43;
const ROUNDS: usize = 3;
/// Fills the two slots of each node.
const TASKS: usize = 6;
const CHATTER_MESSAGES: usize = 6;

/// Each step writes a file. The second step of a round's tasks, and its turn, wait at its gate.
fn script(request: &Request, gates: &[Gate]) -> Reply {
    let results = request.tool_results();
    let gate = |text: &str| &gates[text[5..6].parse::<usize>().unwrap()];
    let Some(step) = briefed(request, "## YOUR STEP: ") else {
        let said = request.user_text();
        let said = said.lines().next().unwrap();
        return match &results[..] {
            _ if !said.starts_with("round") => Reply::text(format!("re {said}")),
            [] => Reply::call(
                "create_task",
                json!({"prompt": said, "await_completion": true}),
            )
            .behind(gate(said)),
            [task] => Reply::call("send_artifact", json!({"task_id": task.json()["task_id"]})),
            _ => Reply::text(format!("Sent for {said}.")),
        };
    };
    let prompt = briefed(request, "## TASK\n").unwrap();
    let file = json!({"path": format!("artifacts/out/{step}.txt"), "content": prompt});
    match results.is_empty() {
        true if step == "two" && prompt.starts_with("round") => {
            Reply::call("file_write", file).behind(gate(&prompt))
        }
        true => Reply::call("file_write", file),
        false => Reply::text(format!("By n{}.", node_of(request))),
    }
}

struct Load {
    cluster: Cluster,
    model: FakeModel,
    bot: FakeBot,
    gates: Arc<[Gate; ROUNDS]>,
}

impl Load {
    /// Returns with work in hand on every node, and chat in full flow.
    async fn begin(&self, round: usize) {
        for task in 0..TASKS {
            submit(
                &self.cluster.nodes[task % 3],
                "p",
                &format!("round{round} task{task}"),
            )
            .await;
        }
        let mut message = self.bot.empty_message(PERSON, PERSON);
        message["caption"] = format!("round{round} chat").into();
        message["document"] = self.bot.host_file(format!("input{round}").into_bytes());
        message["document"]["file_name"] = format!("input{round}.bin").into();
        self.bot.push(json!({"message": message}));
        let at_the_gate = (0..TASKS).map(|task| format!("round{round} task{task}"));
        for prompt in at_the_gate {
            let waits = |it: &Request| {
                briefed(it, "## YOUR STEP: ").is_some_and(|step| step == "two")
                    && it.user_text().contains(&prompt)
            };
            self.model.request_where(waits).await;
        }
        let turn = format!("round{round} chat");
        self.model
            .request_where(|it| it.user_text().starts_with(&turn))
            .await;
        self.chatter(2 * round);
    }

    fn chatter(&self, burst: usize) {
        for number in burst * CHATTER_MESSAGES..(burst + 1) * CHATTER_MESSAGES {
            self.bot.say(CHATTER, &format!("line {number}."));
        }
    }

    /// Lets the work go on, and waits for all of it, a run of the schedule included.
    async fn finish(&self, round: usize) {
        let overdue = format!(
            "UPDATE schedules SET next_at = {}; NOTIFY vornik, 'test *'",
            1000 * (round + 1)
        );
        self.cluster.database.sql(&overdue);
        self.chatter(2 * round + 1);
        self.gates[round].open();
        let completed = "SELECT COUNT(*) FROM tasks WHERE status = 'COMPLETED'";
        self.cluster
            .until_sql(completed, (TASKS + 2) * (round + 1))
            .await;
        self.bot
            .text_containing(PERSON, &format!("Sent for round{round}"))
            .await;
        let last = 2 * CHATTER_MESSAGES * (round + 1) - 1;
        self.bot
            .text_containing(CHATTER, &format!("re line {last}."))
            .await;
    }
}

/// What a node leaves if it freezes in the middle of a transaction.
async fn hold_locks_as(cluster: &Cluster, node: usize) -> PgConnection {
    let session = cluster
        .database
        .sql(&format!("SELECT session FROM nodes WHERE name = 'n{node}'"));
    let options: PgConnectOptions = cluster.database.url().parse().unwrap();
    let mut connection = options.application_name(&session).connect().await.unwrap();
    let lock =
        sqlx::raw_sql("BEGIN; SELECT 1 FROM tasks WHERE status = 'RUNNING' FOR UPDATE SKIP LOCKED");
    lock.execute(&mut connection).await.unwrap();
    connection
}

#[tokio::test]
async fn nothing_is_lost_or_done_twice_when_a_node_is_killed_or_frozen_or_postgres_restarts() {
    let gates = Arc::new([(); ROUNDS].map(|()| Gate::default()));
    let scripted = gates.clone();
    let model = FakeModel::start(move |request| script(request, &*scripted));
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    let server = Postgres::start();
    let mut cluster = Cluster::new(&model, 3, server.database()).await;
    let tree = &cluster.nodes[0];
    tree.settings("tasks: {max_concurrent: 2}");
    tree.connect("p", &bot, &[PERSON, CHATTER]);
    tree.project(
        "p",
        "{maxConcurrentTasks: 100, defaultWorkflowId: three, permissions: {allowedTools: [send_artifact]},
          schedules: [{name: digest, cron: 0 0 29 2 *, prompt: Digest}]}",
    );
    workflow(
        tree,
        "three",
        "steps: {one: {prompt: A.}, two: {prompt: B.}, three: {prompt: C.}}",
    );
    cluster.start().await;
    cluster.until_sql("SELECT COUNT(*) FROM schedules", 1).await;
    let mut load = Load {
        cluster,
        model,
        bot,
        gates,
    };

    let killed = load.cluster.owner(0, "telegram/p", None).await;
    load.begin(0).await;
    load.cluster.nodes[killed].kill().await;
    load.finish(0).await;
    let status = load.cluster.nodes[(killed + 1) % 3]
        .ctl_json(&["status"])
        .await;
    assert_eq!(of_nodes(&status, "state")[killed], "lost");
    load.cluster.nodes[killed].start().await;

    let frozen = load.cluster.owner(0, "telegram/p", None).await;
    load.begin(1).await;
    load.cluster.nodes[frozen].signal(Signal::STOP);
    let mut stale = hold_locks_as(&load.cluster, frozen).await;
    load.finish(1).await;
    assert!(sqlx::raw_sql("COMMIT").execute(&mut stale).await.is_err());
    let asked = load.model.requests().len();
    let said = load.bot.sent(PERSON).len();
    load.cluster.nodes[frozen].signal(Signal::CONT);
    let up = "SELECT COUNT(*) FROM nodes WHERE state = 'up' AND report ->> 'generation' = '1'";
    load.cluster.until_sql(up, 3).await;
    let thawed = &load.cluster.nodes[frozen];
    eventually("the thawed node", async || {
        thawed.ctl(&["status"]).await.status == Some(0)
    })
    .await;
    assert!(
        load.model.requests()[asked..]
            .iter()
            .all(|it| node_of(it) != frozen)
    );
    assert_eq!(load.bot.sent(PERSON).len(), said);

    let sessions = || {
        load.cluster
            .database
            .sql("SELECT session FROM nodes ORDER BY name")
    };
    load.begin(2).await;
    let before = sessions();
    server.stop();
    // So that the models answer while nothing can be recorded.
    load.gates[2].open();
    server.resume();
    load.finish(2).await;
    assert_eq!(sessions(), before);

    check_tasks(&load).await;
    check_chats(&load).await;
}

async fn check_tasks(load: &Load) {
    let (database, node) = (&load.cluster.database, &load.cluster.nodes[0]);
    let runs = database.sql(
        "SELECT DISTINCT string_agg(step || ' ' || status, ',' ORDER BY seq) FROM step_runs GROUP BY task_id",
    );
    assert_eq!(runs, "one SUCCEEDED,two SUCCEEDED,three SUCCEEDED");
    let scheduled = database.sql("SELECT COUNT(*) FROM tasks WHERE origin = 'schedule'");
    assert_eq!(scheduled, ROUNDS.to_string());
    let outputs = database.sql(
        "SELECT DISTINCT string_agg(original_name || ' ' || (size = length(prompt)), ',' ORDER BY original_name)
         FROM tasks LEFT JOIN artifacts ON task_id = tasks.id AND class = 'output' GROUP BY tasks.id",
    );
    assert_eq!(outputs, "one.txt true,three.txt true,two.txt true");

    let requests = load.model.requests();
    for round in 0..ROUNDS {
        for task in 0..TASKS {
            // It had ended before the failure, and so is not begun again.
            let first_steps = requests.iter().filter(|it| {
                briefed(it, "## TASK\n") == Some(format!("round{round} task{task}"))
                    && briefed(it, "## YOUR STEP: ").unwrap() == "one"
                    && it.tool_results().is_empty()
            });
            assert_eq!(first_steps.count(), 1, "round {round}, task {task}");
        }
        let id = database.sql(&format!(
            "SELECT id FROM artifacts WHERE original_name = 'input{round}.bin'"
        ));
        let input = node
            .ctl(&["artifact", "get", "-p", "p", &id, "-o", "-"])
            .await;
        assert_eq!(input.success().stdout, format!("input{round}"));
    }
}

async fn check_chats(load: &Load) {
    let files = (load.bot.sent(PERSON).into_iter()).filter_map(|sent| sent.file);
    let files = Vec::from_iter(files.map(|file| String::from_utf8(file.bytes.to_vec()).unwrap()));
    let expected = (0..ROUNDS).map(|round| format!("round{round} chat"));
    assert_eq!(files, Vec::from_iter(expected));

    let count = 2 * CHATTER_MESSAGES * ROUNDS;
    let mut replies = load.bot.texts(CHATTER);
    replies.retain(|text| text.starts_with("re "));
    // A send that was in flight at a failure is made again.
    replies.dedup();
    assert_eq!(
        replies,
        Vec::from_iter((0..count).map(|number| format!("re line {number}.")))
    );
    let answers = "SELECT COUNT(*) FROM outbox WHERE content LIKE '%re line%'";
    assert_eq!(load.cluster.database.sql(answers), count.to_string());
}
