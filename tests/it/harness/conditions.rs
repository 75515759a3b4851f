//! What the reconciler says of itself. Looking never makes it read the tree.

use std::{cell::RefCell, process::Command};

use serde_json::Value;

use super::{Appliance, eventually, run};

impl Appliance {
    /// Waits for a `vornikctl status` that satisfies `holds`.
    pub async fn status_where(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let status = RefCell::new(Value::Null);
        eventually(what, async || {
            status.replace(self.ctl_json(&["status"]).await);
            holds(&status.borrow())
        })
        .await;
        status.take()
    }

    /// Waits until a resource is `Ready`, `Reconciling` or `Stalled`, and returns its message.
    pub async fn until_resource(&self, name: &str, condition: &str) -> String {
        let is_so = |status: &Value| status["resources"][name]["condition"] == condition;
        let what = format!("{name} to be {condition}");
        let status = self.status_where(&what, is_so).await;
        let message = &status["resources"][name]["message"];
        message.as_str().unwrap().into()
    }

    /// Waits until a project's `displayName` is live, which shows which tree is.
    pub async fn until_named(&self, project: &str, name: &str) -> Value {
        let resource = format!("project/{project}");
        let is_so = |status: &Value| status["resources"][&resource]["message"] == name;
        self.status_where(&format!("{project} to be {name}"), is_so)
            .await
    }

    /// The IDs of the running containers that carry this daemon's label.
    pub async fn labelled_containers(&self) -> Vec<String> {
        let label = format!("label=io.vornik.state={}", self.state().display());
        let mut podman = Command::new("podman");
        podman.args(["ps", "--quiet", "--no-trunc", "--filter", &label]);
        let listed = run(podman).await.success().stdout;
        listed.lines().map(String::from).collect()
    }
}
