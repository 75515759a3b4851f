//! One row of the table of routes. What it takes and gives is read from its handler's signature.

use std::sync::Arc;

use axum::{
    handler::Handler,
    http::Method,
    routing::{MethodFilter, MethodRouter, on},
};

use super::{
    Api,
    openapi::{Operation, Signature},
};

/// Runs only when the OpenAPI document is asked for.
pub(super) type Describe = fn(&mut Operation);

pub(super) struct Route {
    pub(super) method: Method,
    pub(super) path: &'static str,
    pub(super) summary: &'static str,
    pub(super) handler: MethodRouter<Arc<Api>>,
    pub(super) signature: Describe,
    pub(super) remainder: Describe,
    pub(super) is_open: bool,
}

impl Route {
    pub(super) fn new<H, T, Arguments>(
        method: Method,
        path: &'static str,
        handler: H,
        summary: &'static str,
    ) -> Self
    where
        H: Handler<T, Arc<Api>> + Signature<Arguments>,
        T: 'static,
    {
        let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
        Self {
            method,
            path,
            summary,
            handler: on(filter, handler),
            signature: H::describe,
            remainder: |_| {},
            is_open: false,
        }
    }

    /// Needs no key.
    pub(super) fn open(self) -> Self {
        Self {
            is_open: true,
            ..self
        }
    }

    /// For a handler that takes a bare `Request` or gives a bare `Response`.
    pub(super) fn described_by(self, remainder: Describe) -> Self {
        Self { remainder, ..self }
    }
}
