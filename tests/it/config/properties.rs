//! Seeded properties of the loader and of plans.

use proptest::{
    prelude::*,
    sample::{Index, select, subsequence},
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};
use strum::VariantArray;
use vornik::config::{Applied, Files, ToolName, Tree, Trust, changes, load};

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::with_cases(300)
    }
}

const ROLES: [&str; 3] = ["lead", "coder", "writer"];

fn tools() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(vec!["run_shell", "file_*", "file_read", "*"], 0..=2)
}

fn optional(
    key: &'static str,
    value: impl Strategy<Value = Value>,
) -> impl Strategy<Value = Value> {
    prop::option::of(value)
        .prop_map(move |value| value.map_or(json!({}), |value| json!({ key: value })))
}

fn runtime() -> impl Strategy<Value = Value> {
    optional("network", any::<bool>().prop_map(Value::from))
}

fn project() -> impl Strategy<Value = String> {
    let parts = (
        tools(),
        tools(),
        runtime(),
        select(&["one", "two"]),
        subsequence(vec![1, 2], 0..=2),
        select(&["A", "B"]),
    );
    parts.prop_map(|(allowed, denied, runtime, swarm, senders, token)| {
        format!(
            "{:#}",
            json!({
                "permissions": { "allowedTools": allowed, "deniedTools": denied },
                "runtime": runtime,
                "swarmId": swarm,
                "telegram": { "bot_token_env": token, "sender_allowlist": senders },
            })
        )
    })
}

fn swarm() -> impl Strategy<Value = String> {
    let names = subsequence(ROLES.to_vec(), 1..=3).prop_shuffle();
    let limits = prop::collection::vec(
        (
            optional("allowedTools", tools().prop_map(Value::from)),
            runtime(),
        ),
        3,
    );
    (names, limits).prop_map(|(names, limits)| {
        let roles = names.iter().zip(limits).map(|(name, (permissions, runtime))| {
            json!({ "name": name, "permissions": permissions, "runtime": runtime })
        });
        format!(
            "---\n{:#}\n---\n",
            json!({ "roles": roles.collect::<Value>() })
        )
    })
}

fn texts() -> impl Strategy<Value = [String; 3]> {
    (project(), swarm(), swarm()).prop_map(Into::into)
}

fn files(texts: [String; 3]) -> Files {
    ["projects/a.yaml", "swarms/one.md", "swarms/two.md"]
        .map(String::from)
        .into_iter()
        .zip(texts)
        .collect()
}

fn tree(texts: [String; 3]) -> Tree {
    load(&files(texts), &Trust::Local).unwrap().tree
}

/// Everything that can be done in the project, asked the way the daemon asks.
fn abilities(tree: &Tree) -> Vec<String> {
    let senders = &tree.projects["a"]
        .telegram
        .as_ref()
        .unwrap()
        .sender_allowlist;
    let mut abilities: Vec<String> = senders.iter().map(u64::to_string).collect();
    for role in ROLES.map(Some).into_iter().chain([None]) {
        let agent = tree
            .agent("a", role)
            .or_else(|_| tree.agent("a", None))
            .unwrap();
        let tools = ToolName::VARIANTS
            .iter()
            .filter(|&&tool| agent.may_call(tool));
        abilities.extend(tools.map(|tool| format!("{role:?} {tool}")));
        if tree
            .settings
            .runtime
            .shell_bounds(&agent.project.runtime, &agent.role.runtime)
            .container
            .network
        {
            abilities.push(format!("{role:?} network"));
        }
    }
    abilities
}

/// Text after a few slips of the hand.
fn mangled(text: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    let slips = [
        "", "\n", ": ", "- ", "[", "}", "\"", "\t", "*a", "&a ", "!x ", "é👍", "---\n", "### ",
        "```\n", "? ", "<<: ", "1e999",
    ];
    let edits = prop::collection::vec((any::<Index>(), 0..12usize, select(slips.to_vec())), 1..4);
    (text, edits).prop_map(|(text, edits)| {
        let mut characters: Vec<char> = text.chars().collect();
        for (index, length, slip) in edits {
            let start = index.index(characters.len() + 1);
            characters.splice(start..(start + length).min(characters.len()), slip.chars());
        }
        characters.into_iter().collect()
    })
}

fn any_file() -> impl Strategy<Value = (&'static str, String)> {
    let workflows = vornik::workflow::bundled()
        .values()
        .map(|workflow| workflow.source.clone());
    // Long prompts would draw most slips away from the front matter.
    let short = |source: String| {
        source
            .lines()
            .filter(|line| line.len() < 72)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let described = workflows
        .map(short)
        .map(|text| text.replacen("---\n", "---\ndescription: d\n", 1));
    prop_oneof![
        (Just("projects/a.yaml"), mangled(project())),
        (Just("swarms/one.md"), mangled(swarm())),
        (
            Just("workflows/a.md"),
            mangled(select(described.collect::<Vec<_>>()))
        ),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_gain_in_ability_goes_unmarked(old in texts(), other in texts(), edited in any::<[bool; 3]>()) {
        let new = [0, 1, 2].map(|n| if edited[n] { other[n].clone() } else { old[n].clone() });
        let (old, new) = (tree(old), tree(new));
        let before = abilities(&old);
        let gained = abilities(&new).into_iter().any(|ability| !before.contains(&ability));
        let plan = changes(&old, &new);
        prop_assert!(!gained || plan.iter().any(|change| change.widens), "{plan:#?}");
        let token = |tree: &Tree| tree.secrets();
        let reconnects = plan.iter().any(|change| change.applied == Applied::ReconnectsChannel);
        prop_assert_eq!(reconnects, token(&old) != token(&new));
        prop_assert_eq!(changes(&new, &old).len(), plan.len());
        prop_assert_eq!(changes(&new, &new), []);
    }

    #[test]
    fn a_mangled_file_loads_or_gets_findings_that_point_into_it((path, text) in any_file()) {
        let findings = |text: &str| {
            let files = Files::from_iter([(path.into(), text.into())]);
            load(&files, &Trust::Local).map_or_else(|findings| findings, |loaded| loaded.warnings)
        };
        let found = findings(&text);
        for finding in &found {
            prop_assert!((1..=text.lines().count() + 1).contains(&finding.line), "{finding:?}");
            prop_assert!(finding.to_string().contains("hint: "));
        }
        prop_assert_eq!(findings(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), found);
    }
}
