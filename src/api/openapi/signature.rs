//! Reading what a route takes and gives from the types of its handler.

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
    response::{NoContent, Response},
};
use schemars::JsonSchema;

use super::Operation;
use crate::api::{
    ApiError, Principal,
    extract::{Body, Path, Query, RawBody},
};

#[diagnostic::on_unimplemented(note = "use the extractors of `api::extract`, or implement `Input`")]
pub(in crate::api) trait Input {
    fn describe(_: &mut Operation) {}
}

#[diagnostic::on_unimplemented(note = "answer with `Json`, `NoContent` or a type of `api::answer`")]
pub(in crate::api) trait Output {
    fn describe(operation: &mut Operation);
}

pub(in crate::api) trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

macro_rules! signature {
    ($($argument:ident)*) => {
        impl<H, Answer, $($argument: Input),*> Signature<($($argument,)*)> for H
        where
            H: FnOnce($($argument),*) -> Answer,
            Answer: Future<Output: Output>,
        {
            fn describe(operation: &mut Operation) {
                $(<$argument as Input>::describe(operation);)*
                <Answer::Output as Output>::describe(operation);
            }
        }
    };
}

signature!();
signature!(A);
signature!(A B);
signature!(A B C);
signature!(A B C D);
signature!(A B C D E);
signature!(A B C D E F);

impl<S> Input for State<S> {}
impl Input for Principal {}
impl Input for crate::api::access::Reader {}
impl Input for HeaderMap {}
impl Input for Request {}
impl Input for RawBody {}

impl<T: JsonSchema> Input for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.path::<T>();
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl<T: JsonSchema> Input for Body<T> {
    fn describe(operation: &mut Operation) {
        operation.body::<T>("application/json");
    }
}

impl<T: Output> Output for Result<T, ApiError> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: JsonSchema> Output for Json<T> {
    fn describe(operation: &mut Operation) {
        operation.answers::<T>(StatusCode::OK, "application/json");
    }
}

impl Output for NoContent {
    fn describe(operation: &mut Operation) {
        operation.answers_empty(StatusCode::NO_CONTENT);
    }
}

impl Output for String {
    fn describe(operation: &mut Operation) {
        operation.answers::<Self>(StatusCode::OK, "text/plain");
    }
}

impl Output for &'static str {
    fn describe(operation: &mut Operation) {
        <String as Output>::describe(operation);
    }
}

impl Output for Response {
    fn describe(_: &mut Operation) {}
}
