//! Signing in to the console, with a one-time link or a key, and out again.

use std::time::Duration;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, Method, StatusCode, header::SET_COOKIE},
    response::{IntoResponse, NoContent, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    access::{Reader, Via},
    answer::Created,
    browser::{Browser, session_token},
    extract::Body,
    openapi::{Operation, Output},
};
use crate::{
    refusal::Refusal,
    store::{Access, LoginKind, Sponsor, Time},
};

const LINK_LASTS: Duration = Duration::from_mins(5);
const SESSION_LASTS: Duration = Duration::from_hours(168);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LoginLink {
    /// The token is in the fragment, which a browser sends to no server.
    pub url: String,
    pub expires_at: Time,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Proof {
    /// From a login link
    Token(String),
    /// An API key
    Key(String),
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Identity {
    name: String,
    access: Access,
    /// Empty means every project.
    projects: Vec<String>,
    /// The daemon's.
    version: &'static str,
}

pub(super) struct SetCookie(String);

pub(super) async fn link(
    State(api): Shared,
    Reader(principal): Reader,
    headers: HeaderMap,
) -> Result<Created<LoginLink>, ApiError> {
    let public_url = api.live.now().tree.settings.server.public_url.clone();
    let mut url = match (principal.via, public_url) {
        (Via::Session { .. }, _) => {
            let message =
                "a session cannot prolong itself: ask with a key or on the control socket";
            return Err(ApiError::new(StatusCode::FORBIDDEN, message));
        }
        (_, Some(url)) => url,
        (Via::Key, None) => Browser::at_known_host(&headers, &api.live)?.base(),
        (Via::ControlSocket, None) => api.reconciler.status().listener_url().ok_or_else(|| {
            Refusal::Conflict("the listener is not ready; see `vornikctl status`".into())
        })?,
    };
    let expires_at = Time::now() + LINK_LASTS;
    let token = api
        .store
        .add_login(LoginKind::Link, principal.key_id.as_deref(), expires_at)
        .await?;
    api.store.flush().await?;
    url.set_path(&format!("{}/ui/", url.path().trim_end_matches('/')));
    url.set_fragment(Some(&format!("token={token}")));
    Ok(Created(LoginLink {
        url: url.into(),
        expires_at,
    }))
}

pub(super) async fn sign_in(
    State(api): Shared,
    headers: HeaderMap,
    Body(proof): Body<Proof>,
) -> Result<SetCookie, ApiError> {
    let browser = Browser::at_known_host(&headers, &api.live)?;
    browser.require_own_page(&Method::POST)?;
    let sponsor = match proof {
        Proof::Token(token) => (api.store.spend_link(&token).await?)
            .ok_or("this link was used already, or has expired; `vornikctl ui` prints a new one"),
        Proof::Key(key) => (api.store.valid_key(key.trim()).await?.map(Sponsor::Key))
            .ok_or("this key is not known, or was revoked"),
    };
    let key_id = match sponsor.map_err(|why| ApiError::new(StatusCode::UNAUTHORIZED, why))? {
        Sponsor::ControlSocket => None,
        Sponsor::Key(key) => Some(key.id),
    };
    let expires_at = Time::now() + SESSION_LASTS;
    let token = api
        .store
        .add_login(LoginKind::Session, key_id.as_deref(), expires_at)
        .await?;
    api.store.flush().await?;
    Ok(SetCookie(browser.set_cookie(&token, SESSION_LASTS)))
}

pub(super) async fn identify(principal: Principal) -> Json<Identity> {
    Json(Identity {
        name: principal.name,
        access: principal.access,
        projects: principal.projects,
        version: env!("CARGO_PKG_VERSION"),
    })
}

pub(super) async fn sign_out(
    State(api): Shared,
    _: Reader,
    headers: HeaderMap,
) -> Result<SetCookie, ApiError> {
    let browser = Browser::at_known_host(&headers, &api.live)?;
    if let Some(token) = session_token(&headers) {
        api.store.end_session(&token).await?;
        api.store.flush().await?;
    }
    Ok(SetCookie(browser.set_cookie("", Duration::ZERO)))
}

pub(super) async fn sign_out_all(
    State(api): Shared,
    principal: Principal,
) -> Result<NoContent, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    api.store.end_all_logins().await?;
    api.store.flush().await?;
    Ok(NoContent)
}

impl IntoResponse for SetCookie {
    fn into_response(self) -> Response {
        ([(SET_COOKIE, self.0)], NoContent).into_response()
    }
}

impl Output for SetCookie {
    fn describe(operation: &mut Operation) {
        operation.answers_empty(StatusCode::NO_CONTENT);
    }
}
