//! What a step's prompt holds of the results of earlier steps.

use super::*;

const PROSE_WITH_JSON: &str =
    "Use a retry.\n```json\n{\"attempts\": 3}\n```\nNever retry a payment.";

/// Declares the workflow `long`, with the steps `s0`, `s1` and so on.
fn declare_sequence(appliance: &Appliance, step_count: usize) {
    let steps: String = (0..step_count)
        .map(|index| format!("\n  s{index}: {{prompt: Go.}}"))
        .collect();
    appliance.workflow("long", &format!("steps:{steps}"));
}

fn build_answer(step_id: &str, size_bytes: usize) -> String {
    format!("Answer of {step_id}: {}", "x".repeat(size_bytes))
}

#[tokio::test]
async fn a_later_step_sees_a_branchs_whole_answer_and_a_gate_sees_its_json() {
    let model = FakeModel::start(|_| Reply::text(PROSE_WITH_JSON));
    let mut appliance = appliance(&model, "{}");
    appliance.workflow(
        "fan",
        "steps:
  both:
    type: parallel
    branches: [left, right]
    gates: [{condition: left.attempts == 3 && steps.right.attempts == 3, target: last}]
  left: {prompt: Advise.}
  right: {prompt: Advise.}
  last: {prompt: Sum up.}",
    );
    appliance.start().await;
    appliance.run_to("COMPLETED", "fan", "Go").await;
    let briefing = model.request(2).await.user_text();
    assert_eq!(briefing.matches(PROSE_WITH_JSON).count(), 2, "{briefing}");
}

#[tokio::test]
async fn a_task_that_ends_with_a_parallel_step_has_a_whole_answer_as_its_result() {
    let model = FakeModel::start(|_| Reply::text(PROSE_WITH_JSON));
    let mut appliance = appliance(&model, "{}");
    appliance.workflow(
        "fan",
        "steps: {both: {type: parallel, branches: [a, b]}, a: {prompt: Go.}, b: {prompt: Go.}}",
    );
    appliance.start().await;
    let report = appliance.run_to("COMPLETED", "fan", "Go").await;
    assert_eq!(report["result"], PROSE_WITH_JSON);
}

#[tokio::test]
async fn the_prompts_of_a_200_step_workflow_stop_growing() {
    let model = FakeModel::start(|request| Reply::text(build_answer(&step(request), 1000)));
    let mut appliance = appliance(&model, "{}");
    declare_sequence(&appliance, 200);
    appliance.start().await;
    appliance.run_to("COMPLETED", "long", "Go").await;
    let requests = model.requests();
    let total_bytes: usize = (requests.iter().map(|it| it.body.to_string().len())).sum();
    println!("{total_bytes} bytes were sent to the model");
    let largest_bytes = requests
        .iter()
        .map(|it| it.user_text().len())
        .max()
        .unwrap();
    assert!(largest_bytes < 17 << 10, "{largest_bytes}");
}

#[tokio::test]
async fn a_role_with_other_tools_can_list_and_read_the_omitted_results() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "s10" => {
            let calls = [json!({}), json!({"step": "s0"})].map(|it| ("read_step_result", it));
            act(request, &calls, "Done.")
        }
        other => Reply::text(build_answer(other, 5000)),
    });
    let mut appliance = appliance(&model, "swarmId: team");
    let roles = "[{name: lead, permissions: {allowedTools: [current_time]}}]";
    appliance.write("swarms/team.md", format!("---\nroles: {roles}\n---\n"));
    declare_sequence(&appliance, 11);
    appliance.start().await;
    appliance.run_to("COMPLETED", "long", "Go").await;
    let last = model.requests().pop().unwrap();
    assert!((last.user_text()).contains("the steps from `s0` to `s1` are left out"));
    assert_eq!(last.tools().len(), 2);
    assert!(last.offers("read_step_result"));
    let results = last.tool_results();
    assert_eq!(results[0].content, "s0\ns1\ns2\ns3\ns4\ns5\ns6\ns7\ns8\ns9");
    assert_eq!(results[1].content, build_answer("s0", 5000));
}

#[tokio::test]
async fn no_result_is_omitted_if_the_project_denies_the_tool_that_reads_them() {
    let model = FakeModel::start(|request| Reply::text(build_answer(&step(request), 5000)));
    let mut appliance = appliance(&model, "permissions: {deniedTools: ['*']}");
    declare_sequence(&appliance, 11);
    appliance.start().await;
    appliance.run_to("COMPLETED", "long", "Go").await;
    assert!(model.request(10).await.user_text().contains("Answer of s0"));
}
