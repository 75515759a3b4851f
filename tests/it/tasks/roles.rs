//! What a role brings to its steps.

use super::*;
use crate::harness::AGENT_IMAGE;

#[tokio::test]
async fn a_role_has_its_own_prompt_model_and_tools_and_one_chance_to_meet_its_schema() {
    let model = FakeModel::start(|request| {
        match request.user_text().contains("does not meet") && prompt(request) == "Learn" {
            true => Reply::text(r#"{"approved": true}"#),
            false => Reply::text(r#"{"approved": "yes"}"#),
        }
    });
    let mut appliance = appliance(&model, "swarmId: team");
    appliance.write(
        "swarms/team.md",
        "---
rolePrelude: Be fair.
roles:
  - name: lead
  - name: judge
    model: small
    permissions: {allowedTools: [file_read]}
    outputSchema: {type: object, required: [approved], properties: {approved: {type: boolean}}}
---
## Role prompts
### judge
You weigh evidence.
",
    );
    appliance.workflow("verdict", "steps: {decide: {role: judge, prompt: Decide.}}");
    appliance.start().await;

    let report = appliance.run_to("COMPLETED", "verdict", "Learn").await;
    assert_eq!(report["result"], r#"{"approved": true}"#);
    let request = model.request(0).await;
    assert_eq!(
        (request.model(), request.tools()),
        ("small", vec!["file_read"])
    );
    assert!(request.system().contains("Be fair.\n\nYou weigh evidence."));

    let report = appliance.run_to("FAILED", "verdict", "Insist").await;
    assert!(
        text(&report["error"]).contains("outputSchema: /approved"),
        "{report:#}"
    );
    assert_eq!(model.requests().len(), 4);
}

#[tokio::test]
async fn a_role_has_its_own_image_and_limits_and_no_network() {
    let model = FakeModel::start(|request| match request.tool_results().pop() {
        Some(result) => Reply::text(result.content),
        None => Reply::call("run_shell", json!({"command": prompt(request)})),
    });
    let mut appliance = appliance(
        &model,
        "{swarmId: team, permissions: {allowedTools: [run_shell]}, runtime: {memory: 200MiB, cpus: 0.5}}",
    );
    let roles = json!([
        {"name": "lead"},
        {"name": "coder", "runtime": {"image": AGENT_IMAGE}},
        {"name": "frugal", "runtime": {"image": AGENT_IMAGE, "memory": "96MiB", "cpus": 0.25}},
        {"name": "hasty", "runtime": {"image": AGENT_IMAGE, "command_timeout": "1s"}},
    ]);
    appliance.write("swarms/team.md", format!("---\nroles: {roles}\n---\n"));
    appliance.workflow("code", "steps: {run: {role: coder, prompt: Run it.}}");
    appliance.workflow("save", "steps: {run: {role: frugal, prompt: Run it.}}");
    appliance.workflow("rush", "steps: {run: {role: hasty, prompt: Run it.}}");
    appliance.start().await;
    eventually("the roles' image", async || {
        let status = appliance.ctl(&["status", "--json"]).await.json();
        status["resources"][format!("image/{AGENT_IMAGE}")]["condition"] == "Ready"
    })
    .await;
    let result = async |workflow, command| {
        text(&appliance.run_to("COMPLETED", workflow, command).await["result"])
    };

    let interfaces = result("code", "grep -o '[a-z0-9]*:' /proc/net/dev").await;
    assert!(interfaces.contains(r#""stdout":"lo:\n""#), "{interfaces}");
    // Bytes of memory, then microseconds in each 100,000, under cgroup v2 or v1.
    let limits = "cd /sys/fs/cgroup; echo $(cut -d' ' -f1 memory.max cpu.max \
        memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us 2>/dev/null)";
    for (workflow, expected) in [("save", "100663296 25000"), ("code", "209715200 50000")] {
        let seen = result(workflow, limits).await;
        assert!(seen.contains(expected), "{seen}");
    }
    assert!(
        result("rush", "sleep 600")
            .await
            .contains("timed out after 1s")
    );
    assert!(
        result("quick-task", "true").await.contains("not available"),
        "the lead's image is absent"
    );
}
