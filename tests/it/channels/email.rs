//! Email's side of the suite that every channel passes.

use serde_json::{Value, json};

use super::conformance::{Got, PROJECT, Service, conformance};
use crate::harness::{Appliance, Draft, MailServers, Received, Upload};

const PAT: &str = "pat@people.test";
/// Writes nothing, and gets the scheduled updates.
const READER: &str = "reader@people.test";

struct Email {
    servers: MailServers,
    /// The mail with which Pat began the thread.
    root: std::sync::OnceLock<Draft>,
}

impl Email {
    fn got(&self, matches: impl Fn(&Received) -> bool) -> Vec<Got> {
        let upload = |(name, bytes): (&str, Vec<u8>)| Upload {
            name: name.into(),
            bytes: bytes.into(),
        };
        (self.servers.received().into_iter().filter(matches))
            .map(|mail| Got {
                text: mail.text(),
                files: mail.files().into_iter().map(upload).collect(),
            })
            .collect()
    }
}

impl Service for Email {
    const DISCLOSES_EACH_TIME: bool = true;

    async fn start(appliance: &mut Appliance) -> Self {
        let servers = MailServers::start().await;
        servers.connect(appliance, PROJECT, &[PAT]);
        Self {
            servers,
            root: Default::default(),
        }
    }

    async fn say(&self, text: &str, file: Option<(&str, &[u8])>) {
        let mut mail = Draft::new(PAT, "Work", text);
        let root = &self.root.get_or_init(|| mail.clone()).id;
        if *root != mail.id {
            mail = mail.header("References", &format!("<{root}>"));
        }
        if let Some((name, bytes)) = file {
            mail = mail.attach(name, bytes);
        }
        self.servers.send(&mail).await;
    }

    async fn stranger_says(&self, text: &str) {
        self.servers
            .send(&Draft::new("stranger@people.test", "Work", text))
            .await;
    }

    fn thread(&self) -> Vec<Got> {
        let root = self.root.get().unwrap();
        self.got(|mail| mail.recipient() == PAT && mail.is_in_thread_of(root))
    }

    fn destination(&self) -> Value {
        json!({"email": READER})
    }

    fn at_destination(&self) -> Vec<Got> {
        self.got(|mail| {
            assert_eq!(mail.subject(), "Update from assistant");
            assert_eq!(mail.header("Auto-Submitted"), "auto-generated");
            mail.recipient() == READER
        })
    }
}

conformance!(Email);
