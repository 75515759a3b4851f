//! Limits and budgets hold for all nodes together.

use std::time::Duration;

use futures_util::future::join_all;

use super::*;

const LATENCY: Duration = Duration::from_millis(100);

/// No call is answered sooner than `LATENCY`, so calls that begin closer than that overlap.
fn most_at_once(model: &FakeModel, marker: &str) -> usize {
    let requests = model.requests();
    let marked = requests.iter().filter(|it| it.user_text().contains(marker));
    let starts = Vec::from_iter(marked.map(|it| it.at));
    let beside = |start| {
        starts
            .iter()
            .filter(|it| (start..start + LATENCY).contains(*it))
            .count()
    };
    starts.iter().copied().map(beside).max().unwrap()
}

#[tokio::test]
async fn a_projects_limit_its_budget_and_a_providers_limit_hold_across_nodes() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("Done.").behind(&held).after(LATENCY));
    let mut cluster = Cluster::new(&model, 3, Database::fresh()).await;
    let tree = &cluster.nodes[0];
    tree.settings("tasks: {max_concurrent: 1}");
    tree.project("limited", "maxConcurrentTasks: 2");
    // A call reads 100 tokens and writes 10.
    tree.project("budgeted", "budget: {daily: {hard_tokens: 300}}");
    cluster.start().await;
    let (nodes, tree) = (&cluster.nodes, &cluster.nodes[0]);
    let twice_over = || nodes.iter().chain(nodes);
    let with_status = |status| format!("SELECT COUNT(*) FROM tasks WHERE status = '{status}'");

    join_all(twice_over().map(|node| submit(node, "limited", "Work"))).await;
    model.request(1).await;
    assert_eq!(cluster.database.sql(&with_status("RUNNING")), "2");
    // Each node has one slot, so this fills all three.
    tree.project("limited", "maxConcurrentTasks: 5");
    model.request(2).await;
    assert_eq!(cluster.database.sql(&with_status("RUNNING")), "3");
    let mut busy = Vec::from_iter(model.requests().iter().map(|it| node_of(it)));
    busy.sort();
    assert_eq!(busy, [0, 1, 2]);
    gate.open();
    cluster.until_sql(&with_status("COMPLETED"), 6).await;

    let chat =
        async |node: &Appliance, project, text| node.ctl(&["chat", "-p", project, text]).await;
    let answers = join_all(twice_over().map(|node| chat(node, "budgeted", "Spend"))).await;
    assert_eq!(
        answers
            .iter()
            .filter(|it| it.stdout.contains("Done."))
            .count(),
        3
    );
    assert_eq!(model.requests().len(), 6 + 3);

    tree.settings("chat: {max_concurrent: 1}");
    let is_everywhere = |status: &Value| of_nodes(status, "generation") == json!([3, 3, 3]);
    tree.status_where("the limit", is_everywhere).await;
    for answer in join_all(twice_over().map(|node| chat(node, "limited", "Queue"))).await {
        answer.success().says("Done.");
    }
    assert_eq!(most_at_once(&model, "Queue"), 1);
}
