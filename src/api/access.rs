//! Who is asking, and what they may reach.

use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, Method, StatusCode, header::AUTHORIZATION, request::Parts},
};

use super::{
    Api, ApiError,
    browser::{Browser, session_token},
};
use crate::{
    refusal::Refusal,
    store::{Access, ApiKey, Scope, Sponsor, Time},
};

#[derive(Debug, Clone, Copy)]
pub(super) enum Via {
    ControlSocket,
    Key,
    Session { expires_at: Time },
}

/// For a route that a read-only key may use, whatever its method.
pub(super) struct Reader(pub Principal);

#[derive(Debug, Clone)]
pub struct Principal {
    pub(super) name: String,
    pub(super) access: Access,
    /// Empty means every project.
    pub(super) projects: Vec<String>,
    /// The key that it has its scope from.
    pub(super) key_id: Option<String>,
    pub(super) via: Via,
}

impl Principal {
    pub(super) fn local() -> Self {
        Self {
            name: "an admin".into(),
            access: Access::Admin,
            projects: Vec::new(),
            key_id: None,
            via: Via::ControlSocket,
        }
    }

    fn of_key(key: ApiKey) -> Self {
        Self {
            name: format!("the key {}", key.name),
            access: key.access,
            projects: key.projects,
            key_id: Some(key.id),
            via: Via::Key,
        }
    }

    pub(super) fn reaches(&self, project: &str) -> bool {
        self.projects.is_empty() || self.projects.iter().any(|own| own == project)
    }

    pub(super) fn require(&self, access: Access, project: &str) -> Result<(), ApiError> {
        if !self.reaches(project) {
            return Err(forbidden(format!(
                "this key does not reach the project `{project}`"
            )));
        }
        self.require_level(access)
    }

    /// For what was asked for by its id alone: in a project out of reach, it is `missing`.
    pub(super) fn require_owner(
        &self,
        access: Access,
        project: &str,
        missing: Refusal,
    ) -> Result<(), ApiError> {
        if !self.reaches(project) {
            return Err(missing.into());
        }
        self.require_level(access)
    }

    /// For what concerns the whole daemon.
    pub(super) fn require_everywhere(&self, access: Access) -> Result<(), ApiError> {
        if !self.projects.is_empty() {
            return Err(forbidden(
                "this needs a key that is not limited to projects".into(),
            ));
        }
        self.require_level(access)
    }

    /// The projects that a listing covers: the one asked for, or all that the key reaches.
    pub(super) fn scope(&self, project: Option<String>) -> Result<Scope, ApiError> {
        match project {
            Some(project) => self
                .require(Access::Read, &project)
                .map(|()| Scope::Projects(vec![project])),
            None if self.projects.is_empty() => Ok(Scope::Everything),
            None => Ok(Scope::Projects(self.projects.clone())),
        }
    }

    fn require_level(&self, access: Access) -> Result<(), ApiError> {
        if self.access < access {
            return Err(forbidden(format!(
                "this needs {access} access, and the key has {}",
                self.access
            )));
        }
        Ok(())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Principal {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let principal: &Self = parts.extensions.get().ok_or_else(unauthorised)?;
        // Refuses a read-only key before a body is read. Each route then checks its own need.
        if !matches!(parts.method, Method::GET | Method::HEAD) {
            principal.require_level(Access::Write)?;
        }
        Ok(principal.clone())
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Reader {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let principal = parts.extensions.get().cloned();
        principal.map(Self).ok_or_else(unauthorised)
    }
}

pub(super) async fn identify(api: &Api, parts: &Parts) -> Result<Principal, ApiError> {
    let principal = match parts.headers.get(AUTHORIZATION).and_then(bearer) {
        Some(secret) => api.store.valid_key(secret).await?.map(Principal::of_key),
        None => of_session(api, parts).await?,
    };
    principal.ok_or_else(unauthorised)
}

fn bearer(header: &HeaderValue) -> Option<&str> {
    let (scheme, secret) = header.to_str().ok()?.split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(secret.trim())
}

async fn of_session(api: &Api, parts: &Parts) -> Result<Option<Principal>, ApiError> {
    let Some(token) = session_token(&parts.headers) else {
        return Ok(None);
    };
    Browser::at_known_host(&parts.headers, &api.live)?.require_own_page(&parts.method)?;
    let session = api.store.valid_session(&token).await?;
    Ok(session.map(|(sponsor, expires_at)| Principal {
        via: Via::Session { expires_at },
        ..match sponsor {
            Sponsor::ControlSocket => Principal::local(),
            Sponsor::Key(key) => Principal::of_key(key),
        }
    }))
}

fn unauthorised() -> ApiError {
    ApiError::new(
        StatusCode::UNAUTHORIZED,
        "this needs a valid API key, sent as `Authorization: Bearer KEY`",
    )
}

fn forbidden(message: String) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, message)
}
