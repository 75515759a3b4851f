//! Real mail servers for one test: Exim for SMTP and Dovecot for the bot's mailbox, both with TLS.

mod message;
mod servers;

use std::{fs, path::PathBuf};

use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    address::Envelope,
    transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters},
};
use serde_json::json;

pub use self::message::{Draft, Received};
use self::servers::{Ports, Process, Site};
use super::{Appliance, eventually};

pub const BOT: &str = "bot@example.test";
/// Every account's.
pub const PASSWORD: &str = "correct-horse-7391";

pub struct MailServers {
    pub smtp: Ports,
    pub imap: Ports,
    _exim: Process,
    dovecot: Option<Process>,
    site: Site,
}

/// A way in which the SMTP server misbehaves until it is told to stop.
#[derive(Clone, Copy)]
pub enum Trouble {
    /// 451 to every recipient.
    Busy,
    /// 550 to every recipient.
    Refusing,
    /// 550 to a mail with a file.
    NoAttachments,
}

impl MailServers {
    pub async fn start() -> Self {
        let site = Site::new().await;
        fs::write(site.path("size-limit"), "0").unwrap();
        let smtp = Ports::free();
        let _exim = site.exim(smtp).await;
        let imap = Ports::free();
        let dovecot = Some(site.dovecot(imap, "").await);
        Self {
            smtp,
            imap,
            _exim,
            dovecot,
            site,
        }
    }

    /// Makes the daemon trust these servers from its next start.
    pub fn trust(&self, appliance: &mut Appliance) {
        appliance.env("SSL_CERT_FILE", self.site.path("ca.pem"));
    }

    /// Gives a project the bot's account, and admits `people`.
    pub fn connect(&self, appliance: &mut Appliance, project: &str, people: &[&str]) {
        self.trust(appliance);
        let email = json!({
            "smtp_host": "localhost",
            "smtp_port": self.smtp.starttls,
            "smtp_password_file": appliance.secret("mail-password", PASSWORD),
            "from_address": format!("The Assistant <{BOT}>"),
            "imap_host": "localhost",
            "imap_port": self.imap.implicit,
            "authserv_id": "mx.example.test",
            "sender_allowlist": people,
        });
        appliance.project(project, json!({"email": email}));
    }

    pub fn stop_imap(&mut self) {
        self.dovecot = None;
    }

    pub async fn start_imap(&mut self, more_settings: &str) {
        self.dovecot = Some(self.site.dovecot(self.imap, more_settings).await);
    }

    /// As a migration does: the same mail under a new UIDVALIDITY. IMAP must be stopped.
    pub fn renumber_mailbox(&self) {
        for entry in fs::read_dir(self.site.path("bot")).unwrap() {
            let entry = entry.unwrap();
            if entry.file_name().to_string_lossy().starts_with("dovecot") {
                fs::remove_file(entry.path()).unwrap();
            }
        }
        let list = self.site.path("bot/dovecot-uidlist");
        fs::write(&list, "3 V1234 N1\n").unwrap();
        fs::set_permissions(list, std::os::unix::fs::PermissionsExt::from_mode(0o666)).unwrap();
    }

    pub fn limit_size(&self, bytes: u64) {
        fs::write(self.site.path("size-limit"), bytes.to_string()).unwrap();
    }

    pub fn trouble(&self, trouble: Trouble, is_on: bool) {
        let flag = self.site.path(match trouble {
            Trouble::Busy => "busy",
            Trouble::Refusing => "refusing",
            Trouble::NoAttachments => "no-attachments",
        });
        if is_on {
            fs::write(flag, "")
        } else {
            fs::remove_file(flag)
        }
        .unwrap();
    }

    /// Dates the bot's new mails `interval` apart, ending now. Dovecot reports a file's
    /// modification time as the time of receipt.
    pub fn backdate_new_mail(&self, interval: std::time::Duration) {
        let mut received_at = std::time::SystemTime::now();
        for entry in fs::read_dir(self.site.path("bot/new")).unwrap() {
            let file = fs::File::open(entry.unwrap().path()).unwrap();
            file.set_modified(received_at).unwrap();
            received_at -= interval;
        }
    }

    /// From its real sender. Returns once it is in the bot's mailbox.
    pub async fn send(&self, mail: &Draft) {
        self.submit(mail, Some(&mail.from), true).await;
    }

    /// From someone who cannot log in as the sender, so the server reports a DMARC failure.
    pub async fn send_forged(&self, mail: &Draft) {
        self.submit(mail, Some(&mail.from), false).await;
    }

    /// With the empty return path of a bounce.
    pub async fn send_as_bounce(&self, mail: &Draft) {
        self.submit(mail, None, true).await;
    }

    async fn submit(&self, mail: &Draft, return_path: Option<&str>, logs_in: bool) {
        let authority = Certificate::from_pem(&fs::read(self.site.path("ca.pem")).unwrap());
        let tls = TlsParameters::builder("localhost".into())
            .certificate_store(CertificateStore::None)
            .add_root_certificate(authority.unwrap());
        let mut client = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous("127.0.0.1")
            .port(self.smtp.implicit)
            .tls(Tls::Wrapper(tls.build().unwrap()));
        if logs_in {
            client = client.credentials((&mail.from, PASSWORD).into());
        }
        let return_path = return_path.map(|address| address.parse().unwrap());
        let envelope = Envelope::new(return_path, vec![BOT.parse().unwrap()]).unwrap();
        let client = client.build::<Tokio1Executor>();
        let accepted = client.send_raw(&envelope, &mail.bytes()).await.unwrap();
        let id = accepted.first_line().unwrap().rsplit('=').next().unwrap();
        let completed = format!("{id} Completed");
        eventually("the mail's delivery", async || {
            self.site.logs().contains(&completed)
        })
        .await;
    }

    /// All that the bot has sent, in the order in which the server accepted it.
    pub fn received(&self) -> Vec<Received> {
        let files = self.files_in("people/new").into_iter();
        let mut mails = Vec::from_iter(files.map(|file| Received::parse(&fs::read(file).unwrap())));
        mails.sort_by_cached_key(|mail| mail.header("X-Accepted"));
        mails
    }

    /// Waits for the first mail from the bot, past or future, that `matches`.
    pub async fn received_where(
        &self,
        what: &str,
        matches: impl Fn(&Received) -> bool,
    ) -> Received {
        eventually(what, async || self.received().iter().any(&matches)).await;
        self.received().into_iter().find(matches).unwrap()
    }

    pub async fn containing(&self, text: &str) -> Received {
        let what = format!("a mail with {text:?}");
        self.received_where(&what, |mail| mail.text().contains(text))
            .await
    }

    pub async fn reply_to(&self, mail: &Draft) -> Received {
        let parent = format!("<{}>", mail.id);
        self.received_where("a reply", |reply| reply.header("In-Reply-To") == parent)
            .await
    }

    /// Whether any mail in the bot's mailbox has the `\Seen` flag.
    pub fn has_read_mail(&self) -> bool {
        (self.files_in("bot/cur").iter()).any(|file| file.to_string_lossy().ends_with(",S"))
    }

    fn files_in(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.site.path(folder)).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }
}
