//! The loader, through `vornikctl init`, `config validate` and `config schema`.

mod changes;
pub mod generated;
mod limits;
mod properties;

use std::{fs, os::unix::fs::symlink, path::Path};

use tempfile::TempDir;
use vornik::config::{Files, ToolName, Tree, Trust, load};

use crate::harness::{Output, run, vornikctl};

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

pub async fn ctl(folder: impl AsRef<Path>, args: &[&str]) -> Output {
    let mut command = vornikctl();
    command.current_dir(folder).args(args);
    run(command).await
}

pub fn transcript(output: Output) -> String {
    format!(
        "{}{}exit status: {}",
        output.stdout,
        output.stderr,
        output.status.unwrap()
    )
}

async fn validate(folder: impl AsRef<Path>) -> Output {
    ctl(folder, &["config", "validate", "."]).await
}

fn files(files: &[(&str, &str)]) -> Files {
    files
        .iter()
        .map(|&(path, text)| (path.into(), text.into()))
        .collect()
}

#[track_caller]
fn tree(texts: &[(&str, &str)]) -> Tree {
    load(&files(texts), &Trust::Local).unwrap().tree
}

#[tokio::test]
async fn init_writes_a_valid_tree_and_never_overwrites() {
    let root = folder(&[]);
    let init = [
        "init",
        ".",
        "--endpoint",
        "http://127.0.0.1:1/v1",
        "--model",
        "a: #b",
        "--api-key-env",
        "KEY",
    ];
    ctl(&root, &init).await.success();
    validate(&root).await.success().says(". is valid.");
    let written = Files::read(root.path(), false).unwrap();
    let tree = load(&written, &Trust::Local).unwrap().tree;
    assert_eq!(tree.settings.chat.model.as_deref(), Some("a: #b"));
    assert_eq!(tree.secrets().len(), 1);
    let lead = tree.agent("assistant", None).unwrap();
    assert!(lead.may_call(ToolName::SendArtifact) && lead.may_call(ToolName::RunShell));

    ctl(&root, &["init", "."])
        .await
        .exits(1)
        .says("already exists");
    assert_eq!(Files::read(root.path(), false).unwrap(), written);
    ctl(
        &root,
        &["init", "other", "--endpoint", "ftp://a", "--model", "m"],
    )
    .await
    .exits(2);
    assert!(!root.path().join("other").exists());
}

#[tokio::test]
async fn the_starter_trees_examples_are_valid_once_uncommented() {
    let root = folder(&[]);
    ctl(&root, &["init", "."]).await.success();
    let example = regex::Regex::new(r"(?m)^# (  |[a-z]+:$)").unwrap();
    let written = Files::read(root.path(), false).unwrap();
    let uncommented = written
        .iter()
        .map(|(path, text)| (path.into(), example.replace_all(text, "$1").into()));
    let tree = load(&uncommented.collect(), &Trust::Local).unwrap().tree;
    assert_eq!(tree.secrets().len(), 2);
    assert_eq!(tree.projects["assistant"].schedules.len(), 1);
}

#[tokio::test]
async fn every_error_of_every_file_comes_in_one_run_with_its_place_and_a_hint() {
    let settings = "\
server: { address: localhost }
chat:
  provider: OpenAI
  max_tokens: \"100\"
runtime:
  memory: 512
  idle_timeout: soon
  pids: 1
reconcile:
  notify: { project: asistant, destination: { telegram: 1 } }
";
    let project = "\
projectId: other
defaultWorkflowId: reserch
swarmId: crew
timezone: Mars/Olympus
deniedTools: [file_write]
permissions:
  alowedTools: [run_shell]
  deniedTools: [file_raed, \"mcp__*\"]
schedules:
  - { name: daily, cron: \"0 9 * * *\", prompt: Hi, destination: { telegram: 1 } }
  - { name: daily, cron: \"0 9 * * *\", prompt: Hi }
web_fetch:
  allowed_domains: [\"https://example.com\"]
";
    let root = folder(&[
        ("vornik.yaml", settings),
        ("projects/assistant.yaml", project),
        (
            "projects/Big Name.yaml",
            "telegram: { sender_allowlist: [1] }",
        ),
        (
            "projects/clock.yaml",
            "schedules:\n  - name: never\n    cron: 0 0 30 2 *\n",
        ),
        ("projects/tabs.yaml", "chat:\n\tmodel: a\n"),
        (
            "projects/twice.yaml",
            "chat: {}\ndisplayName: 2024\nchat: {}\n",
        ),
    ]);
    insta::assert_snapshot!("errors", transcript(validate(&root).await));
}

#[tokio::test]
async fn names_that_lead_nowhere_across_files_are_refused() {
    let swarm = "---\nleadRole: cheif\nroles:\n  - name: chief\n    outputSchema: { type: objet }\n    \
                 permissions: { allowedTools: [bash] }\n---\n## Role prompts\n### scribe\nWrite.\n";
    let workflow = "---\nname: memo\ndescription: d\nversion: 1.0\nauthor: a\nlicense: MIT\n\
                    steps: { a: { role: writer, prompt: p } }\n---\n";
    let root = folder(&[
        ("vornik.yaml", "chat: { model: qwen3 }"),
        ("swarms/crew.md", swarm),
        ("workflows/any-name.md", workflow),
        (
            "projects/a.yaml",
            "swarmId: crew\nadaptiveCandidateWorkflows: [research, memo]\ntelegram: { bot_token_env: BOT }",
        ),
        ("projects/a.yml", ""),
        ("projects/b.yaml", "telegram: { bot_token_env: BOT }"),
    ]);
    insta::assert_snapshot!("references", transcript(validate(&root).await));
}

#[tokio::test]
async fn a_secret_pasted_into_the_tree_is_refused_and_never_echoed() {
    const SECRET: &str = "AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw";
    let root = folder(&[
        (
            "vornik.yaml",
            "chat:\n  endpoint: https://pat:hunter2@example.com/v1\n  api_key: hunter2\n",
        ),
        (
            "projects/a.yaml",
            &format!("telegram:\n  bot_token: \"110201543:{SECRET}\"\n"),
        ),
        (
            "projects/b.yaml",
            &format!("telegram:\n  bot_token_env: 110201543:{SECRET}\n"),
        ),
        (
            "projects/c.yaml",
            &format!("telegram:\n  bot_token_file: 110201543:{SECRET}\n"),
        ),
        ("projects/d.yaml", "telegram: { token: hunter2, oops\n"),
        (
            "projects/e.yaml",
            "telegram: { bot_token_env: BOT, bot_token_file: /run/bot }\n",
        ),
        (
            "projects/f.yaml",
            &format!("telegram:\n  bot_token_env: gsk_{SECRET}\n"),
        ),
    ]);
    let text = transcript(validate(&root).await);
    let json = ctl(&root, &["config", "validate", ".", "--json"])
        .await
        .exits(1)
        .stdout;
    for output in [&text, &json] {
        assert!(
            !output.contains(SECRET) && !output.contains("hunter2"),
            "{output}"
        );
    }
    insta::assert_snapshot!("secrets", text);
}

#[tokio::test]
async fn warnings_alone_are_a_success_and_misuse_is_told_from_failure() {
    let root = folder(&[(
        "projects/a.yaml",
        "permissions:\n  allowedTools: [\"shell_*\"]\n",
    )]);
    let report = ctl(&root, &["--json", "config", "validate", "."])
        .await
        .success()
        .json();
    let finding = &report["findings"][0];
    assert_eq!(
        (&report["valid"], &finding["code"]),
        (&true.into(), &"pattern-unused".into())
    );
    assert_eq!(
        (&finding["line"], &finding["column"]),
        (&2.into(), &18.into())
    );
    ctl(&root, &["config", "validate", "absent"])
        .await
        .exits(1)
        .says("tree-missing");
    ctl(&root, &["config", "validate"]).await.exits(2);
    ctl(&root, &["config", "schema", "projet"]).await.exits(2);
}

#[tokio::test]
async fn an_emptied_folder_is_refused_and_stray_files_are_ignored() {
    let strays = [
        "README.md",
        "workflows/README.md",
        "projects/.a.yaml.swp",
        "projects/a.yaml~",
        "projects/.#a.yaml",
        "projects/a.yaml.bak",
    ];
    let root = folder(&strays.map(|path| (path, "{{ not yaml")));
    validate(&root).await.exits(1).says("tree-empty");
    fs::write(root.path().join("projects/a.YML"), "").unwrap();
    fs::write(root.path().join("Vornik.yml"), "tasks: { max_children: 2 }").unwrap();
    let tree = load(&Files::read(root.path(), false).unwrap(), &Trust::Local)
        .unwrap()
        .tree;
    assert_eq!(Vec::from_iter(tree.projects.keys()), ["a"]);
    assert_eq!(tree.settings.tasks.max_children, 2);
}

#[tokio::test]
async fn a_file_that_is_not_text_is_named_and_a_fifo_does_not_block() {
    let root = folder(&[("projects/huge.yaml", &"#".repeat(600_000))]);
    fs::write(root.path().join("projects/wide.yaml"), b"\xff\xfea\0:\0").unwrap();
    symlink("nowhere", root.path().join("projects/dangling.yaml")).unwrap();
    rustix::fs::mkfifoat(
        rustix::fs::CWD,
        root.path().join("vornik.yaml"),
        rustix::fs::Mode::RWXU,
    )
    .unwrap();
    insta::assert_snapshot!("unreadable", transcript(validate(&root).await));
}

#[tokio::test]
async fn an_unreadable_file_hides_no_error_in_another_and_causes_none() {
    let root = folder(&[
        ("workflows/wide.md", "-\0-\0"),
        (
            "projects/a.yaml",
            "defaultWorkflowId: wide\npermissions: {allowedTols: []}\n",
        ),
    ]);
    validate(&root)
        .await
        .exits(1)
        .says("not UTF-8")
        .says("allowedTools")
        .says("2 errors");
}

#[tokio::test]
async fn a_tree_from_git_reaches_nothing_outside_its_checkout() {
    let outer = folder(&[
        ("outside.yaml", ""),
        ("tree/shared/inside.yaml", ""),
        ("tree/projects/.keep", ""),
    ]);
    let root = outer.path().join("tree");
    let as_git = async |extra: &[&str]| {
        ctl(
            &root,
            &[&["config", "validate", ".", "--git"], extra].concat(),
        )
        .await
    };
    symlink("../shared/inside.yaml", root.join("projects/a.yaml")).unwrap();
    as_git(&[]).await.success();

    for (path, status) in [
        ("/run/bots/a", 0),
        ("/run/bots/../a", 1),
        ("/run/bots-2/a", 1),
    ] {
        fs::write(
            root.join("vornik.yaml"),
            format!("chat: {{ api_key_file: {path} }}"),
        )
        .unwrap();
        validate(&root).await.success();
        as_git(&[]).await.exits(1).says("--secrets-dir");
        as_git(&["--secrets-dir", "/run/bots"]).await.exits(status);
    }
    symlink("../../outside.yaml", root.join("projects/b.yaml")).unwrap();
    symlink("..", root.join("swarms")).unwrap();
    let refused = as_git(&[]).await.exits(1);
    assert_eq!(
        refused.stdout.matches("symlink-escapes").count(),
        2,
        "{refused}"
    );
    validate(&root).await.success();
}

#[test]
fn what_is_left_empty_means_the_default_but_an_empty_allow_list_allows_nothing() {
    let project = |text| tree(&[("projects/a.yaml", text)]).projects["a"].clone();
    for text in [
        "",
        "# nothing yet\n",
        "---\n",
        "{}",
        "permissions:\ntelegram:\n",
        "permissions:\n  allowedTools:\n",
    ] {
        assert_eq!(*project(text), Default::default(), "{text:?}");
    }
    assert!(
        !project("web_fetch:\n  allowed_domains:\n  # - example.com\n")
            .web_fetch
            .allows_domain("example.com")
    );
    let swarm = "---\nroles:\n  - name: lead\n    permissions:\n      allowedTools:\n---\n";
    let narrowed = tree(&[("projects/a.yaml", ""), ("swarms/default.md", swarm)]);
    assert!(
        !narrowed
            .agent("a", None)
            .unwrap()
            .may_call(ToolName::FileRead)
    );
    assert_eq!(tree(&[]).settings, Default::default());
}

#[test]
fn merge_keys_are_applied_and_a_mappings_own_keys_win() {
    let text = "schedules:\n  - &daily { name: a, cron: 0 9 * * *, prompt: Hi }\n  - { name: b, <<: *daily }\n";
    let tree = tree(&[("projects/a.yaml", text)]);
    let second = &tree.projects["a"].schedules[1];
    assert_eq!((second.name.as_str(), second.prompt.as_str()), ("b", "Hi"));
}

#[test]
fn a_roles_answer_is_checked_against_its_output_schema() {
    let swarm = "---\nroles:\n  - name: judge\n    outputSchema:\n      required: [ok]\n      \
                 properties: { ok: { type: boolean }, none: { const: null } }\n---\n";
    let tree = tree(&[("swarms/bench.md", swarm)]);
    let check = |answer: &str| {
        tree.swarms["bench"]
            .lead()
            .check_output(&answer.parse().unwrap())
    };
    assert_eq!(check(r#"{"ok": true, "none": null}"#), Ok(()));
    assert!(
        check("{}")
            .unwrap_err()
            .contains("\"ok\" is a required property")
    );
    assert!(
        check(r#"{"ok": true, "none": 1}"#)
            .unwrap_err()
            .starts_with("/none")
    );
}

#[test]
fn positions_hold_after_a_list_whose_lines_stand_far_to_the_left() {
    let text = "permissions:\n  deniedTools: [\n  nope\n]\n  allowedTools: [\n    run_shell\n  ]\ntimezone: nope\n";
    let findings = load(&files(&[("projects/a.yaml", text)]), &Trust::Local).unwrap_err();
    let places = Vec::from_iter(findings.iter().map(|found| (found.line, found.column)));
    assert_eq!(places, [(3, 3), (8, 11)]);
}

#[tokio::test]
async fn a_tree_from_git_cannot_name_the_daemons_own_credentials() {
    for name in [
        "git-ssh-key",
        "VORNIK_GIT",
        "VORNIK_DATABASE_URL",
        "database-url-file",
        "AWS_SECRET_ACCESS_KEY",
        "blobs-credentials-file",
    ] {
        let project = format!("telegram: {{ bot_token_env: {name} }}");
        let tree = folder(&[("projects/a.yaml", &project)]);
        validate(&tree).await.success();
        let from_git = ctl(&tree, &["config", "validate", "--git", "."]).await;
        from_git.exits(1).says("may not name");
    }
}

#[tokio::test]
async fn a_no_break_space_after_a_colon_is_named() {
    let tree = folder(&[("vornik.yaml", "runtime:\n  memory:\u{a0}1GiB\n")]);
    validate(&tree).await.exits(1).says("no-break space");
}
