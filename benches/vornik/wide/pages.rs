//! The console in Chromium, from a change of address until the page is drawn with its data.

use std::time::Duration;

use serde_json::json;

use super::{Install, REPEATS, Times};
use crate::{harness::Browser, measure::Samples};

/// Each page, with an element that it has only once its data has come.
const PAGES: [(&str, &str); 16] = [
    ("overview", "td"),
    ("overview/history", "td"),
    ("overview/history/1", ".diff"),
    ("overview/tree", "h1"),
    ("overview/doctor", ".empty button"),
    ("projects", ".cards"),
    ("projects/p", "a.card"),
    ("projects/p/files", ".file-name"),
    ("projects/p/agents/lead", ".file-name"),
    ("tasks", ".row-link"),
    ("tasks/TASK", "summary"),
    ("chat?project=p&chat=console-long", ".reply strong"),
    ("memory?project=p", "summary"),
    ("memory?project=p&q=warehouse", "h1"),
    ("audit", "summary"),
    ("spend", ".chart"),
];

const VISIT: &str = "
    const [address, sign, done] = arguments;
    const frame = () => new Promise(requestAnimationFrame);
    const until = async (selector) => { while (!document.querySelector(selector)) await frame(); };
    location.hash = '#/nowhere';
    until('main:not([aria-busy]) > .empty').then(async () => {
        const start = performance.now();
        location.hash = '#/' + address;
        await until('main:not([aria-busy]) ' + sign);
        await frame();
        done(performance.now() - start);
    });";

pub async fn time(install: &Install, times: &mut Times) {
    let browser = Browser::start().await;
    browser.sign_in(&install.appliance).await;
    for (page, sign) in PAGES {
        let arguments = vec![json!(page.replace("TASK", &install.task)), json!(sign)];
        let mut samples = Samples::default();
        for _ in 0..REPEATS {
            let taken = browser.client.execute_async(VISIT, arguments.clone()).await;
            let taken = taken.unwrap_or_else(|error| panic!("no {sign} on {page}: {error}"));
            samples
                .0
                .push(Duration::from_secs_f64(taken.as_f64().unwrap() / 1000.0));
        }
        times.insert(format!("page {page}"), samples.median());
    }
}
