//! The OpenAPI 3.1 document. It is built from the table of routes each time that it is asked for.

mod operation;
mod signature;

use axum::Json;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

pub(super) use self::{
    operation::Operation,
    signature::{Input, Output, Signature},
};
use super::{ErrorBody, Principal, routes};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut answers = settings.for_serialize().into_generator();
    let error = answers.subschema_for::<ErrorBody>();
    let mut paths = json!({});
    for (tag, routes) in routes::table() {
        for route in routes {
            let mut operation = Operation::new(&route, tag, &mut answers);
            (route.signature)(&mut operation);
            (route.remainder)(&mut operation);
            paths[route.path][route.method.as_str().to_lowercase()] = operation.finish();
        }
    }
    let mut schemas = answers.take_definitions(true);
    schemas.sort_keys();
    json!({
        "openapi": "3.1.0",
        "info": {"title": "vornik", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "key": {
                    "type": "http",
                    "scheme": "bearer",
                    "description": "From `vornikctl key create`",
                },
            },
            "responses": {
                "Error": {
                    "description": "Why the request was refused, or failed",
                    "content": {"application/json": {"schema": error}},
                },
            },
            "schemas": schemas,
        },
    })
}

pub(super) async fn serve(_: Principal) -> Json<Value> {
    Json(document())
}
