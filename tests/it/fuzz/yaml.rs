//! The YAML reader under every file of the tree.

use proptest::prelude::*;
use serde_json::Value;
use vornik::{
    config::{Files, Trust, load},
    syntax::{Report, parse_yaml},
};

use super::{jumble, seeded};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "runtime", "memory", "chat", "turn_timeout", "displayName", "schedules", "cron", ": ", ": ", "\n",
    "\n", "\n  ", "\n    ", "- ", "? ", "[", "]", "{", "}", ", ", "\"", "'", "|", ">-", "&a ", "*a",
    "<<", "!!str ", "# ", "---", "...", "%YAML 1.2", "\t", "\r", "\u{85}", "\u{2028}", "\u{feff}",
    "\0", "é👍", "~", "/", "\\", "-1", "1e999", "99999999999999999999", "GiB", "h",
];

fn value() -> impl Strategy<Value = Value> {
    let text = || "[a-c01 :#&*!|>'\"~/é👍\n\t.-]{0,8}";
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_value_is_read_back_from_block_style_and_from_json(value in value()) {
        for text in [serde_yaml::to_string(&value).unwrap(), format!("{value:#}")] {
            let report = Report::new("a.yaml", &text);
            prop_assert_eq!(parse_yaml(&text, &[], &report), Some(value.clone()), "{}", text);
            prop_assert!(!report.has_errors());
        }
    }

    #[test]
    fn any_jumble_loads_or_gets_findings_that_can_be_shown(text in jumble(TOKENS, 24)) {
        for path in ["vornik.yaml", "projects/a.yaml"] {
            let files = Files::from_iter([(path.into(), text.as_str().into())]);
            if let Err(findings) = load(&files, &Trust::Local) {
                prop_assert!(!findings.is_empty());
                for finding in findings {
                    prop_assert!(finding.to_string().contains("hint: "));
                }
            }
        }
    }
}
