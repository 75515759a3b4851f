//! SMTP sessions, through lettre. Mails that wait share them, and none stays open for later ones.

use std::sync::{Arc, Weak};

use lettre::{
    Message,
    transport::smtp::{
        Error,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, TlsParameters},
        commands::Ehlo,
        extension::ClientId,
    },
};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::server::{COMMAND_TIMEOUT, Server, TRANSFER_TIMEOUT};
use crate::{channel::ChannelError, config::MailTls};

const LOGIN_REQUIRED: u16 = 530;
/// By default, Exim leaves any more for its next queue run.
const MOST_MAILS_IN_A_SESSION: u32 = 10;

pub(super) struct Smtp {
    server: Server,
    tls: TlsParameters,
    greeting: ClientId,
    spares: Mutex<Weak<Spares>>,
}

/// Sessions between two mails. They are closed when the last mail under way lets go of this.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<Session>>);

pub(super) struct Session {
    connection: AsyncSmtpConnection,
    mails_sent: u32,
    /// The largest message that the server says it takes, as encoded.
    pub(super) size_limit: Option<u64>,
}

impl Smtp {
    pub(super) fn new(server: Server) -> Result<Self, ChannelError> {
        let tls =
            TlsParameters::new(server.host.clone()).map_err(|error| server.unreachable(error))?;
        Ok(Self {
            server,
            tls,
            greeting: ClientId::default(),
            spares: Mutex::default(),
        })
    }

    pub(super) fn spares(&self) -> Arc<Spares> {
        let mut shared = self.spares.lock();
        let spares = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&spares);
        spares
    }

    /// A spare session that still answers, or else a new one.
    pub(super) async fn session(&self, spares: &Spares) -> Result<Session, ChannelError> {
        let spare = spares.0.lock().pop();
        if let Some(mut session) = spare {
            let answers = timeout(COMMAND_TIMEOUT, session.connection.test_connected());
            if answers.await == Ok(true) {
                return Ok(session);
            }
        }
        self.open().await
    }

    pub(super) async fn open(&self) -> Result<Session, ChannelError> {
        let server = &self.server;
        let opened = async {
            // No message is at fault yet, so even a lasting refusal keeps the outbox as it is.
            self.log_in()
                .await
                .map_err(|error| match error.is_permanent() || error.is_client() {
                    true => ChannelError::Unauthorised(
                        server.says(format_args!("refused the login: {error}")),
                    ),
                    false => server.unreachable(error),
                })
        };
        server.within(COMMAND_TIMEOUT, opened).await
    }

    async fn log_in(&self) -> Result<Session, Error> {
        let server = &self.server;
        let implicit = (server.tls == MailTls::Implicit).then(|| self.tls.clone());
        let address = (server.host.as_str(), server.port);
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(address, None, &self.greeting, implicit, None)
                .await?;
        if server.tls == MailTls::Starttls {
            connection
                .starttls(self.tls.clone(), &self.greeting)
                .await?;
        }
        // lettre does not keep SIZE (RFC 1870) from its own greeting. Zero means no limit.
        let extensions = connection.command(Ehlo::new(self.greeting.clone())).await?;
        let size_limit = extensions.message().find_map(|line| {
            let limit = line
                .to_ascii_uppercase()
                .strip_prefix("SIZE ")?
                .trim()
                .parse()
                .ok()?;
            (limit > 0).then_some(limit)
        });
        if let Some(password) = &server.password {
            let credentials = Credentials::new(server.username.clone(), password.clone());
            connection.auth(DEFAULT_MECHANISMS, &credentials).await?;
        }
        Ok(Session {
            connection,
            mails_sent: 0,
            size_limit,
        })
    }

    pub(super) async fn send(
        &self,
        mut session: Session,
        mail: Message,
        spares: &Spares,
    ) -> Result<(), ChannelError> {
        let server = &self.server;
        let (envelope, bytes) = (mail.envelope().clone(), mail.formatted());
        drop(mail);
        let sent = async {
            let outcome = session.connection.send(&envelope, &bytes).await;
            outcome.map_err(|error| match error.status().map(u16::from) {
                Some(LOGIN_REQUIRED) => {
                    ChannelError::Unauthorised(server.says(format_args!("wants a login: {error}")))
                }
                _ if error.is_permanent() || error.is_client() => {
                    ChannelError::Rejected(server.says(format_args!("refused the mail: {error}")))
                }
                _ => server.unreachable(error),
            })
        };
        server.within(TRANSFER_TIMEOUT, sent).await?;
        session.mails_sent += 1;
        match session.mails_sent < MOST_MAILS_IN_A_SESSION {
            true => spares.0.lock().push(session),
            false => session.close(),
        }
        Ok(())
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.0.get_mut().drain(..).for_each(Session::close);
    }
}

impl Session {
    /// Does not wait: until a send is on record, a crash would repeat it.
    pub(super) fn close(mut self) {
        tokio::spawn(async move {
            let _ = timeout(COMMAND_TIMEOUT, self.connection.abort()).await;
        });
    }
}
