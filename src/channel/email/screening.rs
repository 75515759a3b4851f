//! Decides from a mail's headers alone whether it is answered, so that the rest is never downloaded.

use lettre::Address;
use mail_parser::{Message, PartFlags};

use super::authentication::{self, Unproved};
use crate::config::Email;

/// Completes "ignored a mail: …" in the log.
#[derive(Debug, thiserror::Error)]
pub(super) enum Ignored {
    #[error("it does not have exactly one From address")]
    NoSingleSender,
    #[error("it is from our own address")]
    Own,
    #[error("it is {0}")]
    Automatic(&'static str),
    #[error("its sender is not in sender_allowlist")]
    Stranger,
    #[error("neither To nor Cc has our address")]
    ForSomeoneElse,
    #[error(transparent)]
    Unproved(#[from] Unproved),
    #[error("its sender is past max_replies_per_hour")]
    TooMany,
}

/// The one address in the one `From` header, in lower case. With two, a verdict could be about either.
pub(super) fn sender(mail: &Message) -> Option<Address> {
    // The parser skips the headers past its limits, and a second `From` could be among them.
    if mail.root_part().flags().contains(PartFlags::HEADER_LIMIT) {
        return None;
    }
    let mut headers = mail.headers().all("From");
    let list = headers.next()?.value().as_address()?;
    let mut mailboxes = list.mailboxes();
    let address = mailboxes.next()?.address()?;
    let is_alone = headers.next().is_none() && mailboxes.next().is_none() && !list.has_groups();
    is_alone.then(|| address.to_ascii_lowercase().parse().ok())?
}

/// Returns the sender of a mail that is to be answered. `own` are the project's addresses.
pub(super) fn screen(mail: &Message, config: &Email, own: &[String]) -> Result<Address, Ignored> {
    let sender = sender(mail).ok_or(Ignored::NoSingleSender)?;
    let is_own = |address: &str| own.iter().any(|own| own.eq_ignore_ascii_case(address));
    if is_own(sender.as_ref()) {
        return Err(Ignored::Own);
    }
    if let Some(kind) = automatic_kind(mail, &sender) {
        return Err(Ignored::Automatic(kind));
    }
    if !config.admits(sender.as_ref()) {
        return Err(Ignored::Stranger);
    }
    // A signed mail to someone else still passes DMARC when that someone sends it on to us.
    let is_for_us = (mail.all_to().chain(mail.all_cc()))
        .flat_map(|list| list.mailboxes().filter_map(|entry| entry.address()))
        .any(|address| is_own(address) || is_own(&without_tag(address)));
    if !is_for_us {
        return Err(Ignored::ForSomeoneElse);
    }
    if !config.allow_unauthenticated_senders {
        let verdicts = values(mail, "Authentication-Results");
        let server = config.authserv_id.as_deref().unwrap_or_default();
        authentication::verify(verdicts.iter().map(String::as_str), server, sender.domain())?;
    }
    Ok(sender)
}

/// `bot+tag@example.com` as `bot@example.com`.
fn without_tag(address: &str) -> String {
    let (user, domain) = address.rsplit_once('@').unwrap_or_default();
    format!("{}@{domain}", user.split('+').next().unwrap_or(user))
}

/// Undecoded, and with none left out for its bytes: a lower header must not take a higher one's place.
fn values(mail: &Message, name: &str) -> Vec<String> {
    (mail.headers().all(name))
        .map(|header| {
            String::from_utf8_lossy(header.raw_value())
                .trim()
                .to_ascii_lowercase()
        })
        .collect()
}

/// RFC 3834, and the marks of software that predates it.
fn automatic_kind(mail: &Message, sender: &Address) -> Option<&'static str> {
    let any = |name, matches: fn(&str) -> bool| {
        (values(mail, name).iter())
            .any(|value| matches(value.split([';', '(']).next().unwrap_or_default().trim()))
    };
    let has = |name| any(name, |_| true);
    if any("Return-Path", |path| {
        path.trim_matches(['<', '>', ' ']).is_empty()
    }) || mail.is_content_type("multipart", "report")
        || sender.user() == "mailer-daemon"
    {
        Some("a bounce or a receipt")
    } else if any("Auto-Submitted", |kind| kind != "no")
        || any("Precedence", |kind| kind == "auto_reply")
        || has("X-Autoreply")
        || has("X-Autorespond")
    {
        Some("an automatic message")
    } else if any("Precedence", |kind| {
        matches!(kind, "bulk" | "list" | "junk")
    }) || has("List-Id")
        || has("List-Unsubscribe")
    {
        Some("from a mailing list")
    } else {
        None
    }
}
