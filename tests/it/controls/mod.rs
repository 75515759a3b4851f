//! The intent judge, approvals and the output guard.

mod approvals;
mod guard;
mod judge;
mod screening;

use serde_json::{Deserializer, Value};

use crate::harness::Appliance;

/// One chat turn in the project `a` with [`crate::tools::obedient`]: each call's result, and what
/// the daemon added to the reply.
pub async fn turn(
    appliance: &Appliance,
    conversation: &str,
    calls: Value,
) -> (Vec<String>, String) {
    let exchange = appliance
        .ctl_json(&["chat", "-p", "a", "-c", conversation, &calls.to_string()])
        .await;
    let reply = exchange["replies"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .as_str()
        .unwrap();
    let mut values = Deserializer::from_str(reply).into_iter();
    (
        values.next().unwrap().unwrap(),
        reply[values.byte_offset()..].trim().into(),
    )
}

/// The oldest first.
pub async fn audit(appliance: &Appliance, filter: &[&str]) -> Vec<Value> {
    let page = appliance.ctl_json(&[&["audit"], filter].concat()).await;
    page["items"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .cloned()
        .collect()
}

/// Looks generated, and is made here so that no scanner takes this file for a leak.
pub fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length)
        .map(|at| {
            if at % 3 == 1 {
                random.digit(10)
            } else {
                random.alphabetic()
            }
        })
        .collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
