//! Workflow files.

use proptest::{option, prelude::*, sample::select};
use serde_json::{Value, json};
use vornik::workflow::{Action, parse};

use super::{jumble, seeded};

const HEAD: &str = "---\nname: a\ndescription: d\nversion: 1.0\n";
const STEPS: [&str; 3] = ["a", "b", "c"];
const TARGETS: &[&str] = &["a", "b", "b", "c", "c", "end", "end", "end", "nowhere"];
/// Lines that end no prompt, each block being closed.
#[rustfmt::skip]
const PROSE: &[&str] = &[
    "\nword é👍\n", "\n```\n### b\n---\n```\n", "\n> ### b\n", "\n#### deeper\n", "\n- item\n  ### b\n",
    "\n~~~~\n```\n## Prompts\n~~~~\n", "\n| a |\n|---|\n", "\n\\### b\n", "\n\n***\n", "\nkey: value\n",
];

fn step() -> impl Strategy<Value = Value> {
    let kind = prop_oneof![
        6 => Just(json!({"prompt": "p"})),
        1 => Just(json!({"type": "gate"})),
        1 => Just(json!({"type": "approval", "prompt": "p"})),
        1 => Just(json!({"type": "tool", "tool": "current_time"})),
        1 => prop::collection::vec(select(TARGETS), 0..3)
            .prop_map(|branches| json!({"type": "parallel", "branches": branches})),
    ];
    let edge = || option::weighted(0.4, select(TARGETS));
    (kind, edge(), edge(), edge()).prop_map(|(mut step, success, fail, gate)| {
        let gates = gate.map(|target| json!([{"condition": "result == 'x'", "target": target}]));
        let edges = [
            ("on_success", success.map(Value::from)),
            ("on_fail", fail.map(Value::from)),
            ("gates", gates),
        ];
        for (key, edge) in edges {
            if let Some(edge) = edge {
                step[key] = edge;
            }
        }
        step
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_accepted_graph_leads_only_to_what_exists(steps in prop::collection::vec(step(), 1..=3)) {
        let steps: Value = STEPS.into_iter().zip(steps).collect();
        let file = format!("{HEAD}terminals: {{end: {{status: COMPLETED}}}}\nsteps: {steps}\n---\n");
        let (workflow, findings) = parse("a.md", &file);
        let Some(workflow) = workflow else {
            prop_assert!(findings.iter().any(|it| it.line >= 5), "{findings:?}");
            return Ok(());
        };
        prop_assert!(workflow.steps.contains_key(&workflow.entrypoint));
        for step in workflow.steps.values() {
            let gated = step.gates.iter().map(|gate| &gate.target);
            for target in gated.chain(&step.on_success).chain(&step.on_fail) {
                prop_assert!(workflow.steps.contains_key(target) || target == "end");
            }
            for branch in step.branches() {
                let action = &workflow.steps[branch].action;
                let is_work = matches!(action, Action::Agent { .. } | Action::Tool { .. });
                prop_assert!(is_work);
            }
        }
    }

    #[test]
    fn each_prompt_is_read_whole_whatever_markdown_it_holds(
        prompts in prop::collection::vec(jumble(PROSE, 8), 1..=3),
        line_end in select(&["\n", "\r\n"][..]),
    ) {
        let prompts: Vec<String> = prompts.iter().map(|more| format!("Do it.\n{more}")).collect();
        let mut file = format!("{HEAD}---\n## Prompts\n");
        for (name, prompt) in STEPS.iter().zip(&prompts) {
            file += &format!("\n### {name}\n{prompt}");
        }
        let (workflow, findings) = parse("a.md", &file.replace('\n', line_end));
        prop_assert!(workflow.is_some(), "{findings:?}");
        let read: Vec<_> = workflow.unwrap().steps.into_values().map(|step| step.action).collect();
        let written = prompts.iter().map(|text| Action::Agent { prompt: text.trim_end().into() });
        prop_assert_eq!(read, written.collect::<Vec<_>>());
    }
}
