//! Workflow files, through `vornikctl workflow`.

use std::fs;

use vornik::workflow::{Action, Workflow, parse};

use crate::config::{ctl, folder, transcript};

const HEAD: &str = "name: a\ndescription: d\nversion: 1.0\nauthor: a\nlicense: MIT\n";

const SEQUENTIAL: &str = "\
---
name: my-workflow
description: Researches a topic and writes it up.
version: 1.0.0
author: [email protected]
license: MIT
---

## Prompts

### research-step
Gather sources on the topic.

### write-step
Draft a report from the research above.
";

fn file(front: &str, body: &str) -> String {
    format!("---\n{HEAD}{front}\n---\n{body}")
}

fn workflow(text: &str) -> Workflow {
    let (workflow, findings) = parse("a.md", text);
    assert_eq!(findings, []);
    workflow.unwrap()
}

fn codes(text: &str) -> Vec<String> {
    parse("a.md", text)
        .1
        .into_iter()
        .map(|finding| finding.code)
        .collect()
}

#[tokio::test]
async fn a_file_with_no_steps_runs_its_prompts_in_order() {
    let root = folder(&[("my-workflow.md", SEQUENTIAL)]);
    ctl(&root, &["workflow", "validate", "my-workflow.md"])
        .await
        .success()
        .says("is valid.");
    let workflow = workflow(SEQUENTIAL);
    assert_eq!(workflow.entrypoint, "research-step");
    assert_eq!(workflow.steps[0].on_success.as_deref(), Some("write-step"));
    assert_eq!(workflow.steps[1].on_success, None);
}

#[test]
fn steps_with_no_edges_run_in_order_with_prompts_inline_or_in_the_body() {
    let workflow = workflow(&file(
        "steps:\n  a: { prompt: Short. }\n  b:",
        "## Prompts\n### b\nLong.",
    ));
    assert_eq!(workflow.steps["a"].on_success.as_deref(), Some("b"));
    assert_eq!(
        workflow.steps["b"].action,
        Action::Agent {
            prompt: "Long.".into()
        }
    );
}

#[test]
fn a_heading_in_a_code_fence_or_a_quote_stays_part_of_its_prompt() {
    let prompt = "Use:\n```\n### not-a-step\n## Prompts\n```\n> ### nor-this\n\nRuled\n---\n#### Notes\nEnd.";
    let workflow = workflow(&file(
        "",
        &format!("## Prompts\n### a\n{prompt}\n## About\nText."),
    ));
    assert_eq!(workflow.steps.len(), 1);
    assert_eq!(
        workflow.steps["a"].action,
        Action::Agent {
            prompt: prompt.into()
        }
    );
}

#[test]
fn a_version_is_kept_as_it_was_written() {
    for version in ["1.0", "1.10", "2.0.1-rc.1"] {
        assert_eq!(
            workflow(&SEQUENTIAL.replace("1.0.0", version)).version,
            version
        );
    }
}

#[test]
fn each_rule_for_the_front_matter_and_size_has_its_own_code() {
    let line = |key: &str| {
        SEQUENTIAL
            .lines()
            .find(|line| line.starts_with(key))
            .unwrap()
    };
    for (key, replacement, expected) in [
        ("name", String::new(), &["name-missing"][..]),
        ("name", "workflowId: other".into(), &[]),
        ("name", "name: a\nworkflowId: b".into(), &["name-conflict"]),
        ("name", "name: My_Flow".into(), &["name-invalid"]),
        ("name", format!("name: {}", "a".repeat(64)), &[]),
        (
            "name",
            format!("name: {}", "a".repeat(65)),
            &["name-too-long"],
        ),
        (
            "description",
            "description:".into(),
            &["description-missing"],
        ),
        (
            "description",
            format!("description: {}", "é".repeat(1024)),
            &[],
        ),
        (
            "description",
            format!("description: {}", "é".repeat(1025)),
            &["description-too-long"],
        ),
        ("version", "version:".into(), &["version-missing"]),
        ("version", "version: 1".into(), &["version-invalid"]),
        ("author", String::new(), &["author-missing"]),
        ("license", String::new(), &["license-missing"]),
        ("Draft", "é".repeat(14_000), &[]),
        ("Draft", "é".repeat(15_000), &["file-large"]),
        ("Draft", "é".repeat(100_000), &["file-too-large"]),
        ("Draft", String::new(), &["prompt-missing"]),
        ("## Prompts", String::new(), &["prompts-missing"]),
        (
            "### write",
            "### research-step".into(),
            &["duplicate-section"],
        ),
        ("### write", "### Output format".into(), &["id-invalid"]),
        ("Gather", "Gather.\n## Format".into(), &["section-ignored"]),
        ("---", "# Title".into(), &["front-matter-missing"]),
    ] {
        assert_eq!(
            codes(&SEQUENTIAL.replacen(line(key), &replacement, 1)),
            expected,
            "{key}"
        );
    }
}

#[test]
fn a_graph_that_cannot_run_as_written_is_refused() {
    for (steps, expected) in [
        (
            "a: { prompt: p, on_success: b }, b: { prompt: p }, c: { prompt: p }",
            "unreachable-step",
        ),
        ("a: { prompt: p, on_success: a }", "never-completes"),
        ("a: { prompt: p, on_fail: nowhere }", "unknown-target"),
        ("a: { role: writer }", "prompts-missing"),
        ("a: { type: gate }", "missing-key"),
        ("a: { type: tool }", "missing-key"),
        ("a: { prompt: p, tool: file_read }", "key-without-effect"),
        ("a: { prompt: p, produces: [../out.md] }", "path-invalid"),
        ("a: { prompt: p, produces: ['*.md'] }", "path-invalid"),
        (
            "a: { type: approval, gates: [{ condition: approved, target: b }] }, b: { prompt: p }",
            "gate-never-fires",
        ),
        (
            "a: { type: parallel, branches: [b], gates: [{ condition: b.ok, target: b }, { condition: ok, target: b }] }, b: { prompt: p }",
            "gate-never-fires",
        ),
        ("a: { type: parallel, branches: [a] }", "branch-invalid"),
        (
            "a: { type: parallel, branches: [b] }, b: { prompt: p, on_success: a }",
            "branch-invalid",
        ),
    ] {
        assert_eq!(
            codes(&file(&format!("steps: {{ {steps} }}"), "")),
            [expected],
            "{steps}"
        );
    }
}

#[test]
fn a_cleanup_pattern_that_can_match_no_output_is_warned_of() {
    let front =
        "cleanup_artifacts: [notes.md, '*.tmp', ./artifacts/out/tmp/]\nsteps: { a: { prompt: p } }";
    assert_eq!(codes(&file(front, "")), ["pattern-unused"]);
}

#[test]
fn a_gate_that_is_malformed_or_can_never_fire_is_refused() {
    let (malformed, never) = (&["gate-malformed"][..], &["gate-never-fires"][..]);
    for (conditions, expected) in [
        (
            &[
                "ok == true",
                "steps['my-step'].ok",
                "steps.size() > 1",
                "true",
            ][..],
            &[][..],
        ),
        (&["ok = true"], malformed),
        (&["ok and fine"], malformed),
        (&[""], malformed),
        (&["1 + 1"], malformed),
        (&["length(tags) > 1"], malformed),
        (&["false"], never),
        (&["ok && 1 > 2"], never),
        (&["ok == true", "ok==true"], never),
        (&["ok || true", "fine"], never),
        (&["size(inputArtifactsSummary) > 0"], never),
        (&["steps.absent.ok"], never),
        (&["steps.my-step.ok"], never),
    ] {
        let gates: String = conditions
            .iter()
            .map(|it| format!("{{ condition: {it:?}, target: z }}, "))
            .collect();
        let front =
            format!("steps: {{ my-step: {{ prompt: p, gates: [{gates}] }}, z: {{ prompt: p }} }}");
        assert_eq!(codes(&file(&front, "")), expected, "{conditions:?}");
    }
}

#[tokio::test]
async fn findings_have_a_place_a_hint_and_on_request_a_fix_that_is_not_applied() {
    let text = "\
---
name: My Report
version: v1.2
author: a
steps:
  draft:
    on_success: reveiw
  review:
    type: tool
    tool: read_file
    gates:
      - { condition: \"approved = true\", target: done }
terminals:
  done: { status: completed }
---
## Prompts
### drfat
Write.
";
    let root = folder(&[("report.md", text)]);
    let plain = ctl(&root, &["workflow", "validate", "report.md"])
        .await
        .exits(1);
    assert!(!plain.stdout.contains("suggested fix"));
    let fixes = ctl(&root, &["workflow", "validate", "--fix", "report.md"]).await;
    insta::assert_snapshot!("fixes", transcript(fixes));
    assert_eq!(
        fs::read_to_string(root.path().join("report.md")).unwrap(),
        text
    );
}

#[tokio::test]
async fn a_folder_fails_for_an_error_in_any_file_but_not_for_warnings() {
    let root = folder(&[
        ("a.md", &SEQUENTIAL.replace("license: MIT\n", "")),
        ("README.md", "Notes."),
    ]);
    let validate = async || ctl(&root, &["workflow", "validate", "--json", "."]).await;
    assert_eq!(validate().await.success().json()["warnings"], 1);
    fs::write(root.path().join("b.md"), SEQUENTIAL).unwrap();
    assert_eq!(
        validate().await.exits(1).json()["findings"][1]["code"],
        "duplicate-name"
    );
    ctl(&root, &["workflow", "validate", "absent.md"])
        .await
        .exits(1)
        .says("cannot read");
    ctl(&root, &["workflow", "validate"]).await.exits(2);
}

#[tokio::test]
async fn the_bundled_workflows_can_be_listed_shown_and_drawn() {
    let root = folder(&[]);
    let listed = ctl(&root, &["workflow", "list"]).await.success().stdout;
    for name in [
        "adaptive",
        "dev-pipeline",
        "plan-and-write",
        "quick-task",
        "research",
    ] {
        assert!(listed.contains(name), "{listed}");
        let shown = ctl(&root, &["workflow", "show", name])
            .await
            .success()
            .stdout;
        assert_eq!(workflow(&shown).name, name);
    }
    let loud = "---\nname: loud\ndescription: \"Rings\\e[2J\\a\"\nversion: 1.0.0\n\
                entrypoint: a\nsteps: {a: {prompt: Go.}}\n---\n";
    let tree = folder(&[("workflows/loud.md", loud)]);
    let listed = ctl(&tree, &["workflow", "list", "--config", "."]).await;
    listed.success().says("Rings[2J\n");
    ctl(&root, &["workflow", "show", "reserch"])
        .await
        .exits(1)
        .says("did you mean `research`?");
    let drawn = ctl(&root, &["workflow", "show", "dev-pipeline", "--graph"]).await;
    insta::assert_snapshot!("graph", transcript(drawn));
}

#[tokio::test]
async fn the_manuals_examples_are_valid() {
    let examples = include_str!("../../docs/workflows.md")
        .split("```markdown\n")
        .skip(1);
    let paths = ["workflows/a.md", "workflows/b.md", "swarms/newsroom.md"];
    let files: Vec<_> = paths
        .into_iter()
        .zip(examples.map(|it| it.split("```").next().unwrap()))
        .collect();
    assert_eq!(files.len(), paths.len());
    ctl(&folder(&files), &["config", "validate", "."])
        .await
        .success()
        .says(". is valid.");
}

#[tokio::test]
async fn a_tool_step_that_names_a_tool_of_chats_is_refused() {
    let appliance = crate::harness::Appliance::without_model();
    let steps = "steps: {send: {type: tool, tool: send_artifact}}";
    let file = format!("---\nname: a\ndescription: d\nversion: 1.0\n{steps}\n---\n");
    appliance.write("workflows/a.md", file);
    for [noun, path] in [
        ["config", "../tree"],
        ["workflow", "../tree/workflows/a.md"],
    ] {
        let checked = appliance.ctl(&[noun, "validate", path]).await;
        checked
            .exits(1)
            .says("`send_artifact` works only in a chat");
    }
}
