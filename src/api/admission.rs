//! Letting a request in, and ending its wait or event stream once its key or login no longer holds.

use axum::{
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode, header::CONTENT_TYPE},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;

use super::{
    ApiError, Principal, Shared,
    access::{Via, identify},
    companion,
};
use crate::{http::server::Connection, store::woken};

/// Admits a request on the control socket, as an admin's.
pub(super) async fn admit_local(request: Request) -> Request {
    attach_principal(request, Principal::local())
}

fn attach_principal(mut request: Request, principal: Principal) -> Request {
    if let Some(connection) = request.extensions().get::<Connection>() {
        connection.mark_authenticated(principal.key_id.as_deref());
    }
    request.extensions_mut().insert(principal);
    request
}

pub(super) async fn admit(
    State(api): Shared,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let mut changes = api.store.wakeups.keys.subscribe();
    let (parts, body) = request.into_parts();
    let principal = identify(&api, &parts).await?;
    let (shown, projects) = (parts.clone(), principal.projects.clone());
    let mut via = principal.via;
    let revoked = async move {
        loop {
            tokio::select! {
                () = woken(&mut changes, |()| true) => {}
                () = expiry(via) => {}
            }
            match identify(&api, &shown).await {
                Ok(now) if now.projects == projects => via = now.via,
                Ok(_) => {
                    let message = "the key lost a project while this request waited";
                    return ApiError::new(StatusCode::FORBIDDEN, message);
                }
                Err(error) => return error,
            }
        }
    };
    let request = attach_principal(Request::from_parts(parts, body), principal);
    Ok(answer_until(revoked, request, next).await)
}

async fn expiry(via: Via) {
    match via {
        Via::Session { expires_at } => tokio::time::sleep(expires_at.remaining()).await,
        Via::Key | Via::ControlSocket => std::future::pending().await,
    }
}

async fn answer_until(
    revoked: impl Future<Output = ApiError> + Send + 'static,
    request: Request,
    next: Next,
) -> Response {
    let mut revoked = Box::pin(revoked);
    // A change is never cut off half-way. The companion's tools run on when their request ends.
    let may_be_cut = request.method() == Method::GET || request.uri().path() == companion::PATH;
    let response = tokio::select! {
        biased;
        error = &mut revoked, if may_be_cut => return error.into_response(),
        response = next.run(request) => response,
    };
    match response.headers().get(CONTENT_TYPE) {
        Some(kind) if kind == "text/event-stream" => {
            response.map(|body| Body::from_stream(body.into_data_stream().take_until(revoked)))
        }
        _ => response,
    }
}
