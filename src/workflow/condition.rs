//! A gate's condition, in CEL.

use std::{
    collections::HashMap,
    panic,
    sync::{Arc, LazyLock},
    thread,
};

use cel::{Context, Env, Program, RuntimeOptions};
use regex::Regex;
use serde_json::{Map, Value};

const MAX_CHARACTERS: usize = 500;
const MAX_NESTING: u16 = 16;
const MAX_ITERATIONS: u64 = 100_000;
const STACK_BYTES: usize = 64 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

#[derive(Debug, Clone, PartialEq)]
pub struct Condition {
    pub source: String,
}

/// What is known of a condition before any step has run.
pub(super) struct Analysis {
    program: Program,
    /// Its value, if no variable can change it.
    pub constant: Option<bool>,
}

/// An occurrence of `steps.<id>` or `steps['<id>']`.
pub(super) struct StepReference<'a> {
    pub id: &'a str,
    pub is_dotted: bool,
}

impl Condition {
    /// The scope's keys are the variables. A condition that cannot be evaluated, as when a key
    /// is missing or has another type, does not hold.
    pub fn holds(&self, scope: &Map<String, Value>) -> bool {
        with_deep_stack(|| {
            let value = self.compile().map(|program| evaluate(&program, scope));
            matches!(value, Ok(Ok(cel::Value::Bool(true))))
        })
    }

    /// The ids of the steps whose results it reads. None if it may read any, as `size(steps)` does.
    pub fn list_referenced_steps(&self) -> Option<Vec<&str>> {
        let ids = Vec::from_iter(self.find_step_references().map(|reference| reference.id));
        (ids.len() == self.source.matches("steps").count()).then_some(ids)
    }

    pub(super) fn find_step_references(&self) -> impl Iterator<Item = StepReference<'_>> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r#"(?:^|[^.A-Za-z0-9_"'])steps(?:\.([A-Za-z0-9_-]+)(\()?|\[["']([^"']*)["']\])"#,
            )
            .expect("a constant pattern")
        });
        REFERENCE
            .captures_iter(&self.source)
            .filter_map(|captures| {
                let (dotted, is_method) = (captures.get(1), captures.get(2).is_some());
                let id = dotted.or(captures.get(3)).filter(|_| !is_method)?.as_str();
                let is_dotted = dotted.is_some();
                Some(StepReference { id, is_dotted })
            })
    }

    pub(super) fn analyse(&self) -> Result<Analysis, String> {
        with_deep_stack(|| self.analyse_here())
    }

    fn analyse_here(&self) -> Result<Analysis, String> {
        let program = self.compile()?;
        let references = program.references();
        let is_unknown = |name: &&str| {
            name.chars().all(char::is_alphanumeric) && ENVIRONMENT.function(name).is_none()
        };
        if let Some(name) = references.functions().into_iter().filter(is_unknown).min() {
            return Err(format!("there is no function `{name}`"));
        }
        let constant = match evaluate(&program, &Map::new()) {
            Ok(cel::Value::Bool(value)) => Some(value),
            Ok(_) => return Err("its value is not true or false".into()),
            Err(error) if references.variables().is_empty() => return Err(error.to_string()),
            Err(_) => None,
        };
        Ok(Analysis { program, constant })
    }

    fn compile(&self) -> Result<Program, String> {
        if self.source.chars().count() > MAX_CHARACTERS {
            return Err(format!(
                "it is longer than the limit of {MAX_CHARACTERS} characters"
            ));
        }
        let parser = ENVIRONMENT.parser().max_recursion_depth(MAX_NESTING);
        (parser.parse(&self.source))
            .and_then(|_| ENVIRONMENT.compile(&self.source))
            .map_err(|errors| {
                let first = errors.errors.first().map_or("", |error| error.msg.as_str());
                if first.contains("Recursion limit") {
                    return format!("it nests deeper than the limit of {MAX_NESTING} levels");
                }
                let first = first.trim_start_matches("Syntax error: ");
                first.split(" expecting ").next().unwrap_or(first).into()
            })
    }
}

impl Analysis {
    pub fn reads(&self, variable: &str) -> bool {
        self.program.references().has_variable(variable)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.program.expression() == other.program.expression()
    }
}

/// The cel crate recurses once for each operator in a chain, with frames so large that a condition
/// within the limits can overflow an ordinary thread's stack.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        (worker.expect("a thread").join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

fn evaluate(program: &Program, scope: &Map<String, Value>) -> cel::ResolveResult {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    for name in program.references().variables() {
        if let Some(value) = scope.get(name) {
            context.add_variable_from_value(name, to_cel(value));
        }
    }
    program.execute(&context)
}

/// serde would make a positive number unsigned, and CEL cannot add `1` to one of those.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64().unwrap_or(f64::NAN).into(),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(entries) => (entries.iter())
            .map(|(key, value)| (key.clone(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holds(source: &str) -> bool {
        let scope = json!({
            "count": 3, "score": 7.0, "tags": ["a", "b"], "result": "All PASSED",
            "review": { "approved": true }, "many": vec![1; 400],
        });
        let condition = Condition {
            source: source.into(),
        };
        assert!(condition.analyse().is_ok(), "{source}");
        condition.holds(scope.as_object().unwrap())
    }

    #[test]
    fn integers_and_floats_compare_as_numbers() {
        for source in [
            "count == 3.0",
            "count > 2.5",
            "score == 7",
            "score >= 7",
            "count + 1 == 4",
        ] {
            assert!(holds(source), "{source}");
        }
    }

    #[test]
    fn referenced_steps_are_listed_only_if_every_reference_is_static() {
        for (source, expected) in [
            ("approved", Some(vec![])),
            ("steps.a.ok && steps['b-c'].ok", Some(vec!["a", "b-c"])),
            ("steps.a.ok && size(steps) > 1", None),
            ("steps.all(id, id != '')", None),
            ("steps[result.next].ok", None),
        ] {
            let condition = Condition {
                source: source.into(),
            };
            assert_eq!(condition.list_referenced_steps(), expected, "{source}");
        }
    }

    #[test]
    fn the_standard_functions_are_there() {
        for source in [
            "size(tags) == 2 && 'a' in tags && tags.exists(tag, tag == 'b')",
            "result.contains('PASS') && result.matches('^All') && result.startsWith('A')",
            "has(review.approved) && !has(review.notes) && double(count) / 2.0 == 1.5",
            "type(result) == string && int(score) == 7 && string(count) == '3'",
        ] {
            assert!(holds(source), "{source}");
        }
    }

    #[test]
    fn a_missing_key_or_another_type_does_not_hold() {
        for source in [
            "absent == 1",
            "review.absent != 1",
            "!absent",
            "result > 1",
            "result",
        ] {
            assert!(!holds(source), "{source}");
        }
        assert!(holds("absent == 1 || review.approved"));
    }

    #[test]
    fn a_condition_past_its_iteration_budget_does_not_hold() {
        assert!(holds("many.all(a, a == 1)"));
        assert!(!holds("many.all(a, many.all(b, a == b))"));
    }

    #[test]
    fn a_condition_that_nests_too_deeply_is_told_the_limit() {
        let source = format!("{}a{}", "(".repeat(240), ")".repeat(240));
        let refusal = Condition { source }.analyse().err().unwrap();
        assert_eq!(refusal, "it nests deeper than the limit of 16 levels");
    }

    #[test]
    fn the_longest_and_deepest_conditions_do_not_overflow_the_stack() {
        let deep = format!("{}a{}", "(".repeat(240), ")".repeat(240));
        for source in [
            deep,
            "a+".repeat(248) + "a>1",
            "a.".repeat(248) + "a",
            "!".repeat(490) + "a",
        ] {
            assert!(!Condition { source }.holds(&Map::new()));
        }
    }
}
