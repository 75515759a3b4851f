//! A workflow drawn as a Mermaid flowchart.

use super::{Action, Workflow};

impl Workflow {
    pub fn mermaid(&self) -> String {
        // Nodes are numbered because Mermaid reserves words such as `end`.
        let node = |id: &str| match self.steps.get_index_of(id) {
            Some(index) => format!("s{index}"),
            None => format!("t{}", self.terminals.get_index_of(id).unwrap_or_default()),
        };
        let mut lines = vec![format!("start((start)) --> {}", node(&self.entrypoint))];
        for (id, step) in &self.steps {
            let from = node(id);
            let label = match &step.role {
                Some(role) => quoted(&format!("{id} ({role})")),
                None => quoted(id),
            };
            lines.push(match step.action {
                Action::Agent { .. } => format!("{from}[{label}]"),
                Action::Gate => format!("{from}{{{label}}}"),
                Action::Approval { .. } => format!("{from}[/{label}/]"),
                Action::Parallel { .. } => format!("{from}[[{label}]]"),
                Action::Tool { .. } => format!("{from}({label})"),
            });
            lines.extend(
                step.branches()
                    .iter()
                    .map(|to| format!("{from} === {}", node(to))),
            );
            lines.extend(step.gates.iter().map(|gate| {
                format!(
                    "{from} -->|{}| {}",
                    quoted(&gate.condition.source),
                    node(&gate.target)
                )
            }));
            lines.extend(
                step.on_success
                    .iter()
                    .map(|to| format!("{from} --> {}", node(to))),
            );
            lines.extend(
                step.on_fail
                    .iter()
                    .map(|to| format!("{from} -.->|fails| {}", node(to))),
            );
        }
        lines.extend(
            self.terminals
                .keys()
                .map(|id| format!("{}([{}])", node(id), quoted(id))),
        );
        format!("flowchart TD\n    {}\n", lines.join("\n    "))
    }
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '#' | '&' | '<' | '>' | '|' | '`' => format!("#{};", u32::from(c)),
        '\n' => " ".into(),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
