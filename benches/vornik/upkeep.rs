//! Backup, restore and retention of a year of a small team's work, and of ten times as much.

use std::{fs, io::Write, time::Instant};

use crate::{
    harness::{Appliance, FakeBot, FakeModel, FakeTelegram, run as run_program},
    measure::{Run, Samples, figure, peak_memory_mib, time, timed},
};

const PERSON: i64 = 42;
const FILE_SIZE: usize = 32 << 10;

/// Each makes one kind of row for every number in `copies`, all from 1970. A tenth has a file.
const FILL: [&str; 8] = [
    "INSERT INTO tasks (id, project, execution, status, priority, origin, workflow, prompt, depth, input_ids,
                        result, created_at, started_at, finished_at, workflow_source)
     SELECT 'task_' || n, 'p', 'run_' || n, 'COMPLETED', 50, 'api', 'quick-task', 'Stored', 0, '[]',
            'Done.', n, n, n, hex(randomblob(300)) FROM copies",
    "INSERT INTO step_runs (seq, task_id, execution, visit, step, attempt, status, text, started_at, finished_at)
     SELECT n, 'task_' || n, 'run_' || n, 1, 'work', 1, 'SUCCEEDED', 'Done.', n, n FROM copies",
    "INSERT INTO messages (project, thread, turn, body)
     SELECT 'p', 'run_' || n || '/' || n, 0, hex(randomblob(500)) FROM copies",
    "INSERT INTO artifacts (id, project, task_id, class, name, original_name, size, created_at, blob)
     SELECT 'art_' || n, 'p', 'task_' || n, 'output', 'out.md', 'out.md', 32768, n, 'p/blob_' || n
     FROM copies WHERE n % 10 = 0",
    "INSERT INTO audit (call_key, project, role, task_id, tool, outcome, started_at, arguments, risk, recommendation, reason)
     SELECT 'call_' || n, 'p', 'lead', 'task_' || n, 'file_write', 'ok', n, hex(randomblob(100)), 'low', 'allow', ''
     FROM copies",
    "INSERT INTO model_calls (project, purpose, model, input_tokens, cache_read_tokens, cache_write_tokens,
                              output_tokens, estimated, ended_at)
     SELECT 'p', 'step', 'fake', 100, 0, 0, 10, 0, n FROM copies",
    "INSERT INTO conversations (id, project, channel, address, active_at)
     SELECT 'chat_' || n, 'p', 'api', 'chat ' || n, n FROM copies WHERE n % 10 = 0",
    "INSERT INTO inbox (conversation_id, dedupe_key, track, event, done, created_at)
     SELECT 'chat_' || ((n + 9) / 10 * 10), 'key ' || n, 'turns', hex(randomblob(100)), 1, n FROM copies",
];

pub async fn run(run: &Run) {
    let (tasks, large_file_mib) = (run.size(10_000, 100), run.size(100, 1));
    for times in [1, 10] {
        let (tasks, large_file_mib) = (tasks * times, large_file_mib * times);
        println!("-- with {tasks} tasks and messages, and a file of {large_file_mib} MiB");
        workload(tasks, large_file_mib).await;
    }
}

async fn workload(tasks: usize, large_file_mib: usize) {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("upkeep_bot");
    let mut appliance = Appliance::new(&model);
    appliance.stay_local();
    appliance.connect("p", &bot, &[PERSON]);
    appliance.start().await;
    fill(&appliance, tasks, large_file_mib).await;
    turn(&bot).await;
    let before = peak_memory_mib(appliance.pid());

    let backup = async { _ = appliance.ctl(&["backup", "all.tar"]).await.success() };
    while_chatting("backup", &bot, backup).await;
    let file = appliance.work().join("all.tar");
    let size = fs::metadata(&file).unwrap().len() >> 20;
    figure("  its size", format_args!("{size} MiB"));
    let growth = peak_memory_mib(appliance.pid()) - before;
    figure(
        "  growth of the daemon's peak memory",
        format_args!("{growth:.1} MiB"),
    );

    let fresh = Appliance::new(&model);
    let restore = fresh.ctl_command(&["restore", file.to_str().unwrap()]);
    time(
        "restore",
        timed(async { run_program(restore).await.success() }).await,
    );

    let ages = "retention: {tasks: 30d, conversations: 30d, audit: 30d, usage: 60d}";
    fresh.project("p", ages);
    let tree = fresh.tree().display().to_string();
    let count = async {
        let count = ["retention", "--dry-run", "--tree", &tree];
        assert_eq!(appliance.ctl_json(&count).await["tasks"], tasks);
    };
    while_chatting("retention, dry run", &bot, count).await;
    let delete = async {
        appliance.project("p", ages);
        appliance.reload().await;
        appliance.ctl(&["retention"]).await.success();
    };
    while_chatting("retention, deleting all of it", &bot, delete).await;
    assert_eq!(appliance.number("SELECT COUNT(*) FROM tasks").await, 0);
}

async fn fill(appliance: &Appliance, tasks: usize, large_file_mib: usize) {
    let copies = format!(
        "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {tasks})"
    );
    for statement in FILL {
        appliance.execute(&format!("{copies} {statement}")).await;
    }
    let blobs = appliance.state().join("blobs/p");
    fs::create_dir_all(&blobs).unwrap();
    for number in (10..=tasks).step_by(10) {
        fs::write(blobs.join(format!("blob_{number}")), [7; FILE_SIZE]).unwrap();
    }
    let mut large = fs::File::create(blobs.join("blob_10")).unwrap();
    for _ in 0..large_file_mib {
        large.write_all(&vec![7; 1 << 20]).unwrap();
    }
}

async fn turn(bot: &FakeBot) {
    let said = format!("turn {}.", fastrand::u64(..));
    bot.say(PERSON, &said);
    bot.text_containing(PERSON, &said).await;
}

async fn while_chatting(name: &str, bot: &FakeBot, work: impl Future<Output = ()>) {
    let (began, mut turns) = (Instant::now(), Samples::default());
    let chat = async {
        loop {
            turns.0.push(timed(turn(bot)).await);
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        () = work => time(name, began.elapsed()),
        () = chat => {}
    }
    if !turns.0.is_empty() {
        time("  a chat turn meanwhile, median", turns.median());
        time("  a chat turn meanwhile, slowest", turns.percentile(100));
    }
}
