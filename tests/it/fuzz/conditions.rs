//! Gates' conditions.

use proptest::{prelude::*, sample::select};
use serde_json::json;
use vornik::workflow::{Condition, parse};

use super::{jumble, seeded};

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "n", "text", "list", "map", "absent", "0", "-1", "1u", "0.0", "1e308", "null", "true", "''",
    "'é👍'", "'('", "b'\\xff'", "[]", "{}", "9223372036854775807", "-9223372036854775808",
    "18446744073709551615u", "duration('2562047h')", "timestamp('9999-12-31T23:59:59Z')",
    "timestamp('0001-01-01T00:00:00Z')", "'+99:99'",
];
/// Each `A` and `B` stands for an expression.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "(A + B)", "(A - B)", "(A * B)", "(A / B)", "(A % B)", "-(A)", "!(A)", "(A < B)", "(A == B)",
    "(A in B)", "(A || B)", "(A)[B]", "[A, B]", "{A: B}", "(A ? B : A)", "size(A)", "int(A)",
    "uint(A)", "double(A)", "string(A)", "bytes(A)", "duration(A)", "timestamp(A)", "has((A).key)",
    "(A).matches(B)", "(A).contains(B)", "(A).getHours(B)", "(A).getDayOfYear()",
    "(A).map(n, B)", "(A).exists(n, B)",
];
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "n", ".", "(", ")", "[", "]", "{", "}", "'", "\"", "'''", "\\", "\\u", "\\U0011", "\\x", "0x", "9",
    "e", "u", "r", "b", "é", "`", "?", ":", ",", "-", "!", "&&", "==", " ", "\n", "//", "has", "all",
];

fn holds(source: &str) -> bool {
    let scope = json!({"n": 3, "text": "é", "list": [1, "a", null], "map": {"key": 0.5}});
    let source = source.into();
    Condition { source }.holds(scope.as_object().unwrap())
}

fn expression() -> impl Strategy<Value = String> {
    let value = select(VALUES).prop_map(String::from);
    value.prop_recursive(3, 8, 2, |inner| {
        (select(FORMS), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    })
}

/// With its value.
fn formula() -> impl Strategy<Value = (String, bool)> {
    let comparison = (0..6, 0..3_usize).prop_map(|(number, kind)| match kind {
        0 => (format!("n < {number}"), 3 < number),
        1 => (format!("n >= {number}.0"), 3 >= number),
        _ => (format!("{number} in list"), number == 1),
    });
    comparison.prop_recursive(3, 8, 2, |inner| {
        (inner.clone(), inner, 0..3).prop_map(|((a, x), (b, y), kind)| match kind {
            0 => (format!("({a} && {b})"), x && y),
            1 => (format!("({a} || {b})"), x || y),
            _ => (format!("!({a})"), !x),
        })
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_condition_holds_when_its_logic_says_so((source, value) in formula()) {
        prop_assert_eq!(holds(&source), value);
    }

    #[test]
    fn no_condition_holds_along_with_its_opposite(source in expression()) {
        let opposite = format!("!({source})");
        prop_assert!(!(holds(&source) && holds(&opposite)));
    }

    #[test]
    fn any_condition_is_kept_as_written_or_refused_at_its_line(
        source in prop_oneof![expression(), jumble(TOKENS, 12)]
    ) {
        let file = format!(
            "---\nname: a\ndescription: d\nversion: 1.0\nterminals: {{end: {{status: COMPLETED}}}}\n\
             steps: {{one: {{prompt: p, gates: [{{target: end, condition: {}}}]}}}}\n---\n",
            json!(source)
        );
        match parse("a.md", &file) {
            (Some(read), _) => prop_assert_eq!(&read.steps["one"].gates[0].condition.source, &source),
            (None, findings) => prop_assert!(findings.iter().any(|it| it.line == 6), "{findings:?}"),
        }
    }
}
