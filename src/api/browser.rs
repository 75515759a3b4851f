//! What a browser's request must show before its cookie counts: that it was meant for this daemon
//! (against DNS rebinding), and that the console made it (against cross-site requests).
//! A request with a key needs neither, since no browser adds a key by itself.

use std::time::Duration;

use axum::http::{HeaderMap, Method, StatusCode, header};
use headers::{Cookie, HeaderMapExt};
use url::{Host, Url};

use super::ApiError;
use crate::config::Live;

pub struct Browser<'a> {
    headers: &'a HeaderMap,
    /// The `Host` header, as an `http` URL.
    asked_for: Url,
    public_url: Option<Url>,
}

impl<'a> Browser<'a> {
    /// Refuses a host name that someone else's DNS could point here.
    pub fn at_known_host(headers: &'a HeaderMap, live: &Live) -> Result<Self, ApiError> {
        let public_url = live.now().tree.settings.server.public_url.clone();
        let host = text(headers, header::HOST.as_str()).unwrap_or_default();
        let is_known = |url: &Url| match url.host() {
            Some(Host::Domain(name)) => {
                name == "localhost" || public_url.as_ref().and_then(Url::host_str) == Some(name)
            }
            address => address.is_some(),
        };
        let Some(asked_for) = Url::parse(&format!("http://{host}")).ok().filter(is_known) else {
            return Err(refusal(format!(
                "the console is not served as `{host}`: use an IP address or localhost, \
                 or name this address in server.public_url"
            )));
        };
        Ok(Self {
            headers,
            asked_for,
            public_url,
        })
    }

    /// SameSite does not cover another port of this host, or a sibling domain. This does.
    pub(super) fn require_own_page(&self, method: &Method) -> Result<(), ApiError> {
        let site = text(self.headers, "sec-fetch-site");
        let is_own = match self.origin() {
            Some(origin) => (self.public_url.iter().chain([&self.asked_for]))
                .any(|own| own.origin().ascii_serialization() == origin),
            None => method.is_safe(),
        };
        if is_own && matches!(site, None | Some("same-origin" | "none")) {
            return Ok(());
        }
        let message = "this request did not come from the console's own page; \
                       behind a proxy, set server.public_url";
        Err(refusal(message.into()))
    }

    /// Where the console's links start, for whoever made this request.
    pub(super) fn base(self) -> Url {
        self.public_url.unwrap_or(self.asked_for)
    }

    /// With no `Path`, it is sent only to the API, wherever a proxy has put that.
    pub(super) fn set_cookie(&self, token: &str, lifetime: Duration) -> String {
        let is_secure = self
            .origin()
            .is_some_and(|origin| origin.starts_with("https:"));
        format!(
            "{}={token}; Max-Age={}; HttpOnly; SameSite=Strict{}",
            cookie_name(self.headers),
            lifetime.as_secs(),
            if is_secure { "; Secure" } else { "" }
        )
    }

    fn origin(&self) -> Option<&str> {
        text(self.headers, header::ORIGIN.as_str())
    }
}

pub(super) fn session_token(headers: &HeaderMap) -> Option<String> {
    Some(
        headers
            .typed_get::<Cookie>()?
            .get(&cookie_name(headers))?
            .into(),
    )
}

/// Cookies know no ports, and two daemons may be tunnelled to one `localhost`.
fn cookie_name(headers: &HeaderMap) -> String {
    match headers
        .typed_get::<headers::Host>()
        .and_then(|host| host.port())
    {
        Some(port) => format!("vornik_session_{port}"),
        None => "vornik_session".into(),
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

fn refusal(message: String) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, message)
}
