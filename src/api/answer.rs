//! Answers whose status or form is in their type, so that the OpenAPI document can state it.

use std::marker::PhantomData;

use axum::{
    Json,
    http::StatusCode,
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures_util::{Stream, StreamExt};
use schemars::JsonSchema;
use serde::Serialize;

use super::openapi::{Operation, Output};

pub(super) struct Created<T>(pub T);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Output for Created<T> {
    fn describe(operation: &mut Operation) {
        operation.answers::<T>(StatusCode::CREATED, "application/json");
    }
}

pub(super) struct Accepted;

impl IntoResponse for Accepted {
    fn into_response(self) -> Response {
        StatusCode::ACCEPTED.into_response()
    }
}

impl Output for Accepted {
    fn describe(operation: &mut Operation) {
        operation.answers_empty(StatusCode::ACCEPTED);
    }
}

/// Server-sent events, each with one `T` as its data.
pub(super) struct Events<T>(Response, PhantomData<fn() -> T>);

impl<T: Serialize + 'static> Events<T> {
    pub(super) fn new(items: impl Stream<Item = anyhow::Result<T>> + Send + 'static) -> Self {
        Self::named(items, |_| None)
    }

    pub(super) fn named(
        items: impl Stream<Item = anyhow::Result<T>> + Send + 'static,
        name_of: fn(&T) -> Option<&'static str>,
    ) -> Self {
        let events = items.map(move |item| {
            let item = item?;
            let event = name_of(&item)
                .into_iter()
                .fold(Event::default(), Event::event);
            anyhow::Ok(event.json_data(item)?)
        });
        let events = Sse::new(events).keep_alive(KeepAlive::default());
        // Asks nginx to pass each event on at once.
        let response = ([("x-accel-buffering", "no")], events).into_response();
        Self(response, PhantomData)
    }
}

impl<T> IntoResponse for Events<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: JsonSchema> Output for Events<T> {
    fn describe(operation: &mut Operation) {
        operation.answers_events::<T>();
    }
}
