//! Nodes that each have a folder of their own converge on one generation.

use super::*;

async fn until_live(nodes: &[Appliance], name: &str, generation: i64) {
    for node in nodes {
        assert_eq!(node.until_named("p", name).await["generation"], generation);
    }
}

#[tokio::test]
async fn a_node_publishes_only_when_its_own_source_changes_and_rollback_works_from_any() {
    let model = FakeModel::echo();
    let mut cluster = Cluster::new(&model, 3, Database::fresh()).await;
    for node in &mut cluster.nodes {
        node.args[1] = node.tree().into();
        node.project("p", "displayName: one");
    }
    let nodes = &mut cluster.nodes[..];
    let [first, second, _] = nodes else {
        unreachable!()
    };
    tokio::join!(first.start(), second.start());
    until_live(&nodes[..2], "one", 1).await;
    nodes[0].project("p", "displayName: two");
    until_live(&nodes[..2], "two", 2).await;

    // Neither a restart with the old tree, nor a new node with it, takes the others back.
    nodes[1].restart().await;
    nodes[2].start().await;
    for node in &nodes[1..] {
        node.reload().await;
        node.ctl(&["status"])
            .await
            .says("This node's source holds another tree");
    }
    until_live(nodes, "two", 2).await;
    // Nor does the node that published, back from an old disk.
    nodes[0].kill().await;
    nodes[0].project("p", "displayName: one");
    nodes[0].start().await;
    until_live(nodes, "two", 2).await;

    nodes[1].project("p", "displayName: three");
    until_live(nodes, "three", 3).await;
    nodes[2].ctl(&["config", "rollback", "2"]).await.success();
    until_live(nodes, "two", 4).await;
    // A source that only catches up with what was rolled back leaves the rollback in place.
    nodes[0].project("p", "displayName: three");
    nodes[0].reload().await;
    assert_eq!(nodes[0].ctl_json(&["status"]).await["rollback_of"], 2);

    // A secret that one node lacks holds up a wait on any other.
    nodes[0].env("LATER_KEY", "a-key-that-one-node-lacks");
    nodes[1].env("LATER_KEY", "a-key-that-one-node-lacks");
    nodes[0].restart().await;
    nodes[1].restart().await;
    nodes[0].use_agent_image();
    nodes[0].settings("chat: {api_key_env: LATER_KEY}");
    nodes[0]
        .ctl(&["wait"])
        .await
        .exits(1)
        .says("n2: model: SecretUnavailable");
    nodes[2].stop().await;
    let waited = nodes[0].ctl_json(&["wait"]).await;
    assert_eq!(of_nodes(&waited, "ready"), json!([true, true, false]));
    assert_eq!(of_nodes(&waited, "generation")[1], waited["generation"]);
}

#[tokio::test]
async fn a_node_that_is_behind_drops_no_message_that_the_newest_generation_admits() {
    const NEWCOMER: i64 = 43;
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("p_bot");
    let mut cluster = Cluster::new(&model, 1, Database::fresh()).await;
    cluster.nodes[0].connect("p", &bot, &[PERSON, NEWCOMER]);
    cluster.start().await;
    bot.say(NEWCOMER, "apple");
    bot.text_containing(NEWCOMER, "apple").await;
    cluster.nodes[0].project("p", json!({"telegram": {"sender_allowlist": [PERSON]}}));
    cluster.nodes[0].reload().await;

    // Another node admits the sender again and takes a message. This one hears only of the message.
    cluster.database.sql(
        "INSERT INTO generations (number, hash, source_hash, created_at, changes, files)
         SELECT 3, hash, source_hash, created_at, changes, files FROM generations WHERE number = 1;
         INSERT INTO inbox (conversation_id, track, sender, event, created_at)
         SELECT conversation_id, track, sender, replace(event, 'apple', 'pear'), created_at FROM inbox;
         NOTIFY vornik, 'test inbox'",
    );
    bot.say(PERSON, "plum");
    bot.text_containing(PERSON, "plum").await;
    cluster.database.sql("NOTIFY vornik, 'test generations'");
    bot.text_containing(NEWCOMER, "pear").await;
}
