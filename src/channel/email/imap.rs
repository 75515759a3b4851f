//! One mailbox over IMAP, through async-imap. It is opened read-only, and nothing in it changes.

use std::{
    fmt::Debug,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_imap::{
    Client, Session,
    error::Error,
    types::{Fetch, UnsolicitedResponse},
};
use futures_util::TryStreamExt;
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite, BufWriter},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

use super::server::{COMMAND_TIMEOUT, Server, TRANSFER_TIMEOUT};
use crate::{channel::ChannelError, config::MailTls, store::Time};

/// RFC 2177 allows 29 minutes, but routers forget a silent connection sooner.
const IDLE_RENEWAL: Duration = Duration::from_mins(4);

static TLS: LazyLock<TlsConnector> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let provider = CryptoProvider::get_default().expect("installed at start-up");
    let config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions")
        .with_root_certificates(roots);
    Arc::new(config.with_no_client_auth()).into()
});

trait Transport: AsyncRead + AsyncWrite + Unpin + Send + Sync + Debug {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync + Debug> Transport for T {}
type Stream = Box<dyn Transport>;

pub(super) struct Mailbox {
    server: Server,
    session: Session<Stream>,
    pub(super) can_idle: bool,
    /// UIDs mean something only while this stays the same.
    pub(super) validity: u32,
    /// No mail that was there at opening has a higher UID.
    pub(super) last_uid_at_opening: u32,
}

pub(super) struct MailSummary {
    pub headers: Vec<u8>,
    pub size: u64,
    /// By the server's clock. A sender can forge the `Date` header, but not this.
    pub received_at: Time,
}

impl Mailbox {
    pub(super) async fn open(server: &Server, name: &str) -> Result<Self, ChannelError> {
        server
            .within(COMMAND_TIMEOUT, Self::examine(server, name))
            .await
    }

    async fn examine(server: &Server, name: &str) -> Result<Self, ChannelError> {
        let failed = |error| server.unreachable(error);
        let refused = |what: &str, error| match error {
            // RFC 5530's codes for trouble that passes.
            Error::No(reason)
                if !["[UNAVAILABLE]", "[INUSE]", "[LIMIT]"]
                    .iter()
                    .any(|code| reason.contains(code)) =>
            {
                ChannelError::Unauthorised(
                    server.says(format_args!("refused {what}: {}", wording(&reason))),
                )
            }
            error => failed(error),
        };
        let password = server.password.as_deref().unwrap_or_default();
        let mut session = (greet(server).await.map_err(failed)?)
            .login(&server.username, password)
            .await
            .map_err(|(error, _)| refused("the login", error))?;
        let can_idle = session
            .capabilities()
            .await
            .map_err(failed)?
            .has_str("IDLE");
        let state = (session.examine(name).await)
            .map_err(|error| refused(&format!("the mailbox `{name}`"), error))?;
        let validity =
            (state.uid_validity).ok_or_else(|| server.unreachable("it gave no UIDVALIDITY"))?;
        let last_uid_at_opening = match state.uid_next {
            Some(next) => next.saturating_sub(1),
            None if state.exists == 0 => 0,
            None => (session
                .uid_search("*")
                .await
                .map_err(failed)?
                .into_iter()
                .max())
            .ok_or_else(|| server.unreachable("it gave no UIDNEXT"))?,
        };
        Ok(Self {
            server: server.clone(),
            session,
            can_idle,
            validity,
            last_uid_at_opening,
        })
    }

    /// In order of arrival.
    pub(super) async fn uids_after(&mut self, last: u32) -> Result<Vec<u32>, ChannelError> {
        while self.session.unsolicited_responses.try_recv().is_ok() {}
        let search = async {
            // Some servers search only the mail that they have announced.
            self.session.noop().await?;
            self.session
                .uid_search(format!("UID {}:*", last.saturating_add(1)))
                .await
        };
        let found = command(&self.server, COMMAND_TIMEOUT, search).await?;
        // `n:*` also matches the newest mail when that is below n.
        let mut uids = Vec::from_iter(found.into_iter().filter(|&uid| uid > last));
        uids.sort_unstable();
        Ok(uids)
    }

    /// The headers, and the size of the whole mail.
    pub(super) async fn headers(&mut self, uid: u32) -> Result<MailSummary, ChannelError> {
        let read = |mail: &Fetch| {
            let received_at = mail.internal_date().map(|date| date.timestamp());
            let received_at = received_at.and_then(|it| jiff::Timestamp::from_second(it).ok());
            Some(MailSummary {
                headers: mail.header()?.to_vec(),
                size: mail.size?.into(),
                received_at: received_at.map_or_else(Time::now, Into::into),
            })
        };
        self.fetch(
            uid,
            "(RFC822.SIZE INTERNALDATE BODY.PEEK[HEADER])",
            COMMAND_TIMEOUT,
            read,
        )
        .await
    }

    pub(super) async fn whole(&mut self, uid: u32) -> Result<Vec<u8>, ChannelError> {
        let read = |mail: &Fetch| mail.body().map(<[u8]>::to_vec);
        self.fetch(uid, "BODY.PEEK[]", TRANSFER_TIMEOUT, read).await
    }

    async fn fetch<T>(
        &mut self,
        uid: u32,
        items: &str,
        limit: Duration,
        read: impl Fn(&Fetch) -> Option<T>,
    ) -> Result<T, ChannelError> {
        let fetch = async {
            self.session
                .uid_fetch(uid.to_string(), items)
                .await?
                .try_collect()
                .await
        };
        let answers: Vec<Fetch> = command(&self.server, limit, fetch).await?;
        // A deleted mail, a refusal and a lost connection all look like this. The next search tells.
        (answers
            .iter()
            .filter(|mail| mail.uid == Some(uid))
            .find_map(read))
        .ok_or_else(|| {
            self.server
                .unreachable(format_args!("it did not hand over the mail with UID {uid}"))
        })
    }

    /// Returns when there may be new mail.
    pub(super) async fn wait(mut self, poll_interval: Duration) -> Result<Self, ChannelError> {
        if !self.can_idle {
            tokio::time::sleep(poll_interval).await;
            return Ok(self);
        }
        let announcements = self.session.unsolicited_responses.clone();
        let mut idle = self.session.idle();
        command(&self.server, COMMAND_TIMEOUT, idle.init()).await?;
        // Mail that was announced since the search is not announced again.
        let has_news = std::iter::from_fn(|| announcements.try_recv().ok())
            .any(|news| matches!(news, UnsolicitedResponse::Exists(_)));
        if !has_news {
            // The library's own timer starts again at each keepalive.
            let (woken, _keeps_waiting) = idle.wait();
            if let Ok(Err(error)) = tokio::time::timeout(IDLE_RENEWAL, woken).await {
                return Err(self.server.unreachable(error));
            }
        }
        self.session = command(&self.server, COMMAND_TIMEOUT, idle.done()).await?;
        Ok(self)
    }
}

async fn command<T>(
    server: &Server,
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, ChannelError> {
    let work = async { work.await.map_err(|error| server.unreachable(error)) };
    server.within(limit, work).await
}

async fn greet(server: &Server) -> Result<Client<Stream>, Error> {
    let socket = TcpStream::connect((server.host.as_str(), server.port)).await?;
    // The library writes a command in pieces, and the later ones would wait for a delayed ACK.
    socket.set_nodelay(true)?;
    let mut stream: Stream = Box::new(socket);
    if server.tls == MailTls::Implicit {
        stream = encrypt(server, stream).await?;
    }
    let mut client = Client::new(stream);
    client.read_response().await?.ok_or(Error::ConnectionLost)?;
    if server.tls == MailTls::Starttls {
        client.run_command_and_check_ok("STARTTLS", None).await?;
        client = Client::new(encrypt(server, client.into_inner()).await?);
    }
    Ok(client)
}

async fn encrypt(server: &Server, stream: Stream) -> std::io::Result<Stream> {
    let name = ServerName::try_from(server.host.clone()).map_err(std::io::Error::other)?;
    // Buffered, so that a command is one record.
    Ok(Box::new(BufWriter::new(TLS.connect(name, stream).await?)))
}

/// The server's own words, out of the library's `code: None, info: Some("…")`.
fn wording(reason: &str) -> &str {
    (reason
        .split_once("Some(\"")
        .and_then(|(_, rest)| rest.strip_suffix("\")")))
    .unwrap_or(reason)
}
