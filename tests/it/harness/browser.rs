//! A real, headless Chromium, driven through chromedriver.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Appliance, eventually};

pub struct Browser {
    pub client: Client,
    _driver: Driver,
    /// Its profile, temporary files and downloads.
    home: TempDir,
}

/// Leads a process group of its own, which the browser joins.
struct Driver(Child);

impl Browser {
    pub async fn start() -> Self {
        let home = TempDir::with_prefix_in("vornik-", "/tmp").unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").process_group(0);
        command.env("TMPDIR", home.path()).env("HOME", home.path());
        command.stdout(Stdio::piped()).stderr(Stdio::null());
        let mut driver = Driver(
            command
                .spawn()
                .expect("chromedriver; run checks/setup --tests"),
        );
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines();
        let port = lines.find_map(|line| {
            let line = line.unwrap();
            Some(
                line.split_once("successfully on port ")?
                    .1
                    .trim_end_matches('.')
                    .to_owned(),
            )
        });
        let options = json!({
            "args": [
                "--headless",
                // Its own sandbox refuses to run as root, as CI does.
                "--no-sandbox",
                "--disable-gpu",
                "--disable-dev-shm-usage",
                "--disable-background-networking",
                "--disable-component-update",
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                "--window-size=1280,900",
            ],
            "prefs": {"download.default_directory": home.path().join("downloads")},
        });
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(
                [("goog:chromeOptions".to_owned(), options)]
                    .into_iter()
                    .collect(),
            )
            .connect(&format!(
                "http://127.0.0.1:{}",
                port.expect("the driver's port")
            ))
            .await
            .unwrap();
        Self {
            client,
            _driver: driver,
            home,
        }
    }

    /// Opens the link that `vornikctl ui` prints.
    pub async fn sign_in(&self, appliance: &Appliance) {
        appliance.until_resource("listener", "Ready").await;
        let link = appliance.ctl(&["ui"]).await.success().stdout;
        self.client.goto(link.trim()).await.unwrap();
        self.sees("h1", "Overview").await;
    }

    /// Goes to a page of the console, such as `tasks`.
    pub async fn visit(&self, page: &str) {
        self.run(&format!("location.hash = {}", json!(format!("#/{page}"))))
            .await;
    }

    pub async fn run(&self, script: &str) -> Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    /// The text of each element that a CSS selector finds.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let script = format!(
            "return [...document.querySelectorAll({})].map(it => it.textContent)",
            json!(selector)
        );
        serde_json::from_value(self.run(&script).await).unwrap()
    }

    pub async fn sees(&self, selector: &str, text: &str) {
        eventually(&format!("{text:?} in {selector}"), async || {
            (self.texts(selector).await.iter()).any(|seen| seen.contains(text))
        })
        .await;
    }

    pub async fn sees_no(&self, selector: &str) {
        eventually(&format!("no {selector}"), async || {
            self.texts(selector).await.is_empty()
        })
        .await;
    }

    /// Clicks the first that holds the text, trying again if the page has drawn it anew.
    pub async fn click(&self, selector: &str, text: &str) {
        eventually(&format!("a click on {text:?} in {selector}"), async || {
            for element in self.client.find_all(Locator::Css(selector)).await.unwrap() {
                if element.text().await.is_ok_and(|seen| seen.contains(text)) {
                    return element.click().await.is_ok();
                }
            }
            false
        })
        .await;
    }

    pub async fn type_in(&self, selector: &str, keys: &str) {
        self.sees(selector, "").await;
        let field = self.client.find(Locator::Css(selector)).await.unwrap();
        field.send_keys(keys).await.unwrap();
    }

    pub async fn downloaded(&self, name: &str) -> String {
        let path = self.home.path().join("downloads").join(name);
        let has_come = async || fs::metadata(&path).is_ok_and(|file| file.len() > 0);
        eventually(&format!("the download of {name}"), has_come).await;
        fs::read_to_string(path).unwrap()
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}
