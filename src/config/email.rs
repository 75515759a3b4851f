//! A project's `email` block, and the rules between its keys.

use std::path::PathBuf;

use lettre::{Address, message::Mailbox};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Host;

use super::{SecretRef, Trust, check};
use crate::syntax::{At, Period, Report, Size};

const SMTP_OVER_TLS: u16 = 465;
const IMAP_IN_CLEAR: u16 = 143;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Email {
    /// The server that sends. Without it and `from_address`, email is off.
    pub smtp_host: Option<String>,
    /// The SMTP server's port.
    #[schemars(range(min = 1))]
    pub smtp_port: u16,
    /// How SMTP is encrypted. Unset, `implicit` on port 465 and `starttls` on any other.
    pub smtp_tls: Option<MailTls>,
    /// The SMTP login. Unset, the address in `from_address`.
    pub smtp_username: Option<String>,
    /// The environment variable, or systemd credential, that holds the SMTP password.
    pub smtp_password_env: Option<String>,
    /// The file that holds the SMTP password.
    pub smtp_password_file: Option<PathBuf>,
    /// The project's own address, alone or as `Name <address>`.
    pub from_address: Option<String>,
    /// The most bytes of files in one outgoing mail; 0 is unlimited. Files past it are skipped.
    pub attachment_size_cap_bytes: u64,
    /// The server that holds the mailbox. Unset, nothing is received.
    pub imap_host: Option<String>,
    /// The IMAP server's port.
    #[schemars(range(min = 1))]
    pub imap_port: u16,
    /// How IMAP is encrypted. Unset, `starttls` on port 143 and `implicit` on any other.
    pub imap_tls: Option<MailTls>,
    /// The IMAP login. Unset, the SMTP login.
    pub imap_username: Option<String>,
    /// The environment variable, or systemd credential, that holds the IMAP password. Unset, the SMTP password is used.
    pub imap_password_env: Option<String>,
    /// The file that holds the IMAP password.
    pub imap_password_file: Option<PathBuf>,
    /// The folder that is watched.
    #[schemars(regex(pattern = r"^[ -~]+$"))]
    pub imap_mailbox: String,
    /// How often to look for mail on a server that lacks IDLE.
    pub imap_poll_interval: Period,
    /// The name with which your mail server opens its `Authentication-Results` header. Mail is accepted only if that header reports a DMARC pass.
    #[schemars(regex(pattern = r"^[^\s;]+$"))]
    pub authserv_id: Option<String>,
    /// Believes `From:` without proof, so that whoever can reach the mailbox can act as any allowed sender.
    pub allow_unauthenticated_senders: bool,
    /// The addresses that may write to the project. Empty admits nobody.
    pub sender_allowlist: Vec<String>,
    /// The addresses that `send_email` may write to. Unset, those in `sender_allowlist`.
    pub recipient_allowlist: Option<Vec<String>>,
    /// The largest mail that is read, as encoded. The sender of a larger one is told.
    pub max_incoming_size: Size,
    /// How many mails from one sender are answered in an hour, which ends a loop with a robot that does not declare itself.
    #[schemars(range(min = 1))]
    pub max_replies_per_hour: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MailTls {
    Implicit,
    Starttls,
    None,
}

impl Default for Email {
    fn default() -> Self {
        Self {
            smtp_host: None,
            smtp_port: 587,
            smtp_tls: None,
            smtp_username: None,
            smtp_password_env: None,
            smtp_password_file: None,
            from_address: None,
            attachment_size_cap_bytes: Size::mib(25).0,
            imap_host: None,
            imap_port: 993,
            imap_tls: None,
            imap_username: None,
            imap_password_env: None,
            imap_password_file: None,
            imap_mailbox: "INBOX".into(),
            imap_poll_interval: Period::seconds(60),
            authserv_id: None,
            allow_unauthenticated_senders: false,
            sender_allowlist: Vec::new(),
            recipient_allowlist: None,
            max_incoming_size: Size::mib(50),
            max_replies_per_hour: 60,
        }
    }
}

impl Email {
    pub fn is_on(&self) -> bool {
        self.smtp_host.is_some() && self.from_address.is_some()
    }

    pub fn smtp_tls(&self) -> MailTls {
        self.smtp_tls.unwrap_or(match self.smtp_port {
            SMTP_OVER_TLS => MailTls::Implicit,
            _ => MailTls::Starttls,
        })
    }

    pub fn imap_tls(&self) -> MailTls {
        self.imap_tls.unwrap_or(match self.imap_port {
            IMAP_IN_CLEAR => MailTls::Starttls,
            _ => MailTls::Implicit,
        })
    }

    pub fn smtp_password(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.smtp_password_env, &self.smtp_password_file)
    }

    pub fn imap_password(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.imap_password_env, &self.imap_password_file)
            .or_else(|| self.smtp_password())
    }

    pub fn secrets(&self) -> impl Iterator<Item = SecretRef> + use<> {
        self.smtp_password().into_iter().chain(self.imap_password())
    }

    pub fn admits(&self, sender: &str) -> bool {
        is_listed(&self.sender_allowlist, sender)
    }

    pub fn recipients(&self) -> &[String] {
        (self.recipient_allowlist.as_ref()).unwrap_or(&self.sender_allowlist)
    }

    pub fn may_write_to(&self, recipient: &str) -> bool {
        is_listed(self.recipients(), recipient)
    }

    /// Whether the change of `key` from `old` lets more people write or be written to.
    pub(super) fn widens(&self, old: &Self, key: &str) -> bool {
        let gains_sender = || self.sender_allowlist.iter().any(|new| !old.admits(new));
        let gains_recipient = || self.recipients().iter().any(|new| !old.may_write_to(new));
        match key {
            "sender_allowlist" => gains_sender(),
            "recipient_allowlist" => gains_recipient(),
            "allow_unauthenticated_senders" => self.allow_unauthenticated_senders,
            "authserv_id" => self.authserv_id.is_some() && old.authserv_id.is_some(),
            _ => false,
        }
    }

    pub(super) fn check(&self, trust: &Trust, report: &Report) {
        // A key with a bad value has been dropped, and would now seem to be missing.
        if !report.has_errors_under("/email") {
            self.check_sending(report);
            self.check_receiving(report);
        }
        let (smtp, imap) = ("/email/smtp_password", "/email/imap_password");
        check::secret(
            smtp,
            &self.smtp_password_env,
            &self.smtp_password_file,
            trust,
            report,
        );
        check::secret(
            imap,
            &self.imap_password_env,
            &self.imap_password_file,
            trust,
            report,
        );
        check_server("smtp", self.smtp_host.as_deref(), self.smtp_tls(), report);
        check_server("imap", self.imap_host.as_deref(), self.imap_tls(), report);
        if let Some(from) = &self.from_address
            && from.parse::<Mailbox>().is_err()
        {
            not_an_address("/email/from_address", from, report);
        }
        for (key, list) in [
            ("sender_allowlist", Some(&self.sender_allowlist)),
            ("recipient_allowlist", self.recipient_allowlist.as_ref()),
        ] {
            for (index, entry) in list.into_iter().flatten().enumerate() {
                check_address(&format!("/email/{key}/{index}"), entry, report);
            }
        }
    }

    fn check_sending(&self, report: &Report) {
        if !self.is_on() {
            let message = "email is off, since it needs both `smtp_host` and `from_address`";
            let hint = "add them, or remove the block";
            report.warning("email-off", At::Key("/email"), message, hint);
        }
        if self.smtp_username.is_some() && self.smtp_password().is_none() {
            let hint = "add `smtp_password_env` or `smtp_password_file`";
            let at = At::Key("/email/smtp_username");
            report.error("missing-key", at, "`smtp_username` has no password", hint);
        }
    }

    fn check_receiving(&self, report: &Report) {
        if self.imap_host.is_none() {
            if let Some(key) = self.receiving_key() {
                let message = format!("`{key}` has no effect without `imap_host`");
                let at = At::Key(&format!("/email/{key}"));
                report.error(
                    "missing-key",
                    at,
                    message,
                    "add `imap_host`, or remove this key",
                );
            }
            return;
        }
        if self.imap_password().is_none() {
            let hint = "add `imap_password_env` or `imap_password_file`";
            report.error(
                "missing-key",
                At::Key("/email"),
                "`imap_host` has no password",
                hint,
            );
        }
        match (&self.authserv_id, self.allow_unauthenticated_senders) {
            (None, false) => report.error(
                "unauthenticated-senders",
                At::Key("/email/imap_host"),
                "`From:` can be forged, and nothing here says how to authenticate a sender",
                "set `authserv_id` to the first word of your server's Authentication-Results \
                 header, such as mx.google.com; if only trusted people can reach the mailbox, \
                 set `allow_unauthenticated_senders: true`",
            ),
            (Some(_), true) => report.error(
                "key-conflict",
                At::Key("/email/allow_unauthenticated_senders"),
                "`allow_unauthenticated_senders` would switch off `authserv_id`",
                "keep one",
            ),
            _ => return,
        };
    }

    /// A key that is set and matters only to receiving.
    fn receiving_key(&self) -> Option<String> {
        let (given, defaults) = (serde_json::json!(self), serde_json::json!(Self::default()));
        let others = [
            "authserv_id",
            "allow_unauthenticated_senders",
            "max_incoming_size",
            "max_replies_per_hour",
        ];
        (given.as_object()?.keys())
            .filter(|key| key.starts_with("imap_") || others.contains(&key.as_str()))
            .find(|&key| given[key] != defaults[key])
            .cloned()
    }
}

fn is_listed(list: &[String], address: &str) -> bool {
    list.iter().any(|entry| entry.eq_ignore_ascii_case(address))
}

fn check_address(pointer: &str, text: &str, report: &Report) {
    if text.contains('*') || text.parse::<Address>().is_err() {
        not_an_address(pointer, text, report);
    }
}

fn not_an_address(pointer: &str, text: &str, report: &Report) {
    let message = format!("`{text}` is not an email address");
    let hint = "write one whole address, such as pat@example.com";
    report.error("bad-value", At::Value(pointer), message, hint);
}

fn check_server(protocol: &str, host: Option<&str>, tls: MailTls, report: &Report) {
    let Some(host) = host else { return };
    let is_loopback = match host.parse::<std::net::IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) if matches!(Host::parse(host), Ok(Host::Domain(_))) => host == "localhost",
        Err(_) => {
            let hint = format!("write the name alone, and the port in `{protocol}_port`");
            let at = At::Value(&format!("/email/{protocol}_host"));
            report.error(
                "bad-value",
                at,
                format!("`{host}` is not a host name"),
                hint,
            );
            return;
        }
    };
    if tls == MailTls::None && !is_loopback {
        let message = format!("mail and passwords travel to {host} unencrypted");
        let at = At::Value(&format!("/email/{protocol}_tls"));
        report.warning("no-tls", at, message, "use `starttls` or `implicit`");
    }
}
