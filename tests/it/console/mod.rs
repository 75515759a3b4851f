//! The console: its access over HTTP, and its pages in Chromium.

mod access;
mod pages;
mod reading;

use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use crate::harness::*;

/// A daemon with the projects `a` and `b`, and its listener's URL.
async fn started(model: &FakeModel) -> (Appliance, String) {
    let mut appliance = Appliance::new(model);
    appliance.project("a", "permissions: {allowedTools: [send_artifact]}");
    appliance.project("b", "{}");
    appliance.start().await;
    let base = appliance.until_resource("listener", "Ready").await;
    (appliance, base)
}

async fn new_key(appliance: &Appliance, options: &[&str]) -> (String, String) {
    let created = appliance
        .ctl_json(&[&["key", "create", "test"], options].concat())
        .await;
    let field = |name: &str| created[name].as_str().unwrap().to_owned();
    (field("id"), field("key"))
}

/// `route` is a method and a path under `/api/v1/`.
fn request(base: &str, route: &str) -> RequestBuilder {
    let (method, path) = route.split_once(' ').unwrap();
    http_client().request(
        method.parse::<Method>().unwrap(),
        format!("{base}/api/v1/{path}"),
    )
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

async fn answer(request: RequestBuilder) -> Value {
    request.send().await.unwrap().json().await.unwrap()
}
