//! A mail server's address and login, and what SMTP and IMAP have in common.

use std::{fmt::Display, time::Duration};

use crate::{channel::ChannelError, config::MailTls};

/// For connecting and logging in, and for commands that carry no mail.
pub(super) const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// RFC 5321 gives a server this long to accept a message. Giving up sooner sends it twice.
pub(super) const TRANSFER_TIMEOUT: Duration = Duration::from_mins(10);

#[derive(Clone, PartialEq)]
pub(super) struct Server {
    pub(super) protocol: &'static str,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) tls: MailTls,
    pub(super) username: String,
    pub(super) password: Option<String>,
}

impl Server {
    /// A sentence about this server. What a server says may repeat what it was sent.
    pub(super) fn says(&self, what: impl Display) -> String {
        let mut what = what.to_string();
        if let Some(password) = &self.password {
            what = what.replace(password, "[REDACTED:credential]");
        }
        format!(
            "the {} server {}:{} {what}",
            self.protocol, self.host, self.port
        )
    }

    pub(super) fn unreachable(&self, cause: impl Display) -> ChannelError {
        ChannelError::Unreachable(self.says(format_args!("failed: {cause}")))
    }

    pub(super) async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, ChannelError>>,
    ) -> Result<T, ChannelError> {
        tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let silence = format!("did not answer within {limit:?}; check its port and TLS mode");
            Err(ChannelError::Unreachable(self.says(silence)))
        })
    }
}
