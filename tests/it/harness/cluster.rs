//! Several daemons on one database and one bucket.

use futures_util::future::join_all;
use serde_json::Value;

use super::{Appliance, Bucket, Database, FakeModel, Request, eventually};

const KEY: &str = "model-key-of-node-";

/// The nodes are named `n0`, `n1` and so on. All follow the tree of the first.
pub struct Cluster {
    pub nodes: Vec<Appliance>,
    pub database: Database,
    _bucket: Bucket,
}

/// Which node made a request.
pub fn node_of(request: &Request) -> usize {
    let key = request.bearer_key().unwrap();
    key.strip_prefix(KEY).unwrap().parse().unwrap()
}

impl Cluster {
    /// None is started yet.
    pub async fn new(model: &FakeModel, count: usize, database: Database) -> Self {
        let bucket = Bucket::start().await;
        let mut nodes: Vec<Appliance> = Vec::new();
        for index in 0..count {
            let mut node = Appliance::new(model);
            node.settings("chat: {api_key_env: NODE_KEY}");
            node.env("NODE_KEY", format!("{KEY}{index}"));
            node.env("VORNIK_NODE_NAME", format!("n{index}"));
            node.use_database(&database);
            node.use_bucket(&bucket);
            node.args[1] = nodes.first().unwrap_or(&node).tree().into();
            nodes.push(node);
        }
        Self {
            nodes,
            database,
            _bucket: bucket,
        }
    }

    /// All at once.
    pub async fn start(&mut self) {
        join_all(self.nodes.iter_mut().map(Appliance::start)).await;
    }

    /// Waits until the node that is asked sees an owner of `what` other than `not`.
    pub async fn owner(&self, asked: usize, what: &str, not: Option<usize>) -> usize {
        let owner = |status: &Value| {
            let owns = |node: &Value| node["owns"].as_array().unwrap().contains(&what.into());
            let nodes = status["nodes"].as_array().unwrap();
            let name = nodes.iter().find(|node| owns(node))?["name"].as_str()?;
            Some(name[1..].parse().unwrap()).filter(|owner| Some(*owner) != not)
        };
        let status = self.nodes[asked].status_where(what, |status| owner(status).is_some());
        owner(&status.await).unwrap()
    }

    /// Waits until a query gives `expected`.
    pub async fn until_sql(&self, sql: &str, expected: impl ToString) {
        let expected = expected.to_string();
        let what = format!("{sql} to give {expected}");
        eventually(&what, async || self.database.sql(sql) == expected).await;
    }
}
