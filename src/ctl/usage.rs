//! `usage`.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    client::Client,
    output::{Output, table},
};
use crate::{
    api::usage::{UsageReport, UsageRequest},
    model::Standing,
    store::UsageTotal,
};

pub(super) async fn show(request: UsageRequest, client: &Client, out: Output) -> Result<ExitCode> {
    let report: UsageReport = client.get(&["usage"]).query(&request).answer().await?;
    out.report(
        &report,
        |UsageReport {
             since,
             totals,
             budgets,
         }| {
            let header = [
                "PROJECT", "MODEL", "FOR", "CALLS", "INPUT", "CACHED", "OUTPUT", "COST",
            ];
            let estimates = match totals.iter().any(|total| total.estimated_calls > 0) {
                true => "~ includes estimates, where the provider reported nothing\n",
                false => "",
            };
            let totals = table(header, totals.iter().map(row));
            format!(
                "Since {since}:\n{totals}{estimates}{}",
                budgets_text(budgets)
            )
        },
    )
}

fn row(total: &UsageTotal) -> [String; 8] {
    let about = if total.estimated_calls > 0 { "~" } else { "" };
    [
        total.project.clone(),
        total.model.clone(),
        total.purpose.clone(),
        total.calls.to_string(),
        format!("{about}{}", total.input_tokens),
        total.cache_read_tokens.to_string(),
        format!("{about}{}", total.output_tokens),
        (total.cost).map_or("no price".into(), |cost| {
            format!("{about}{:.4}", f64::from(cost))
        }),
    ]
}

/// With a blank line before it, unless there are none.
pub(super) fn budgets_text(budgets: &[Standing]) -> String {
    if budgets.is_empty() {
        return String::new();
    }
    let rows = budgets.iter().map(|one| {
        [
            one.project.clone(),
            one.limit.key(),
            format!("{} of {}", one.spent, one.limit.amount),
            if one.reached { "reached" } else { "open" }.into(),
            one.renews_at.to_string(),
        ]
    });
    format!(
        "\n{}",
        table(["PROJECT", "BUDGET", "SPENT", "STATE", "RENEWS"], rows)
    )
}
