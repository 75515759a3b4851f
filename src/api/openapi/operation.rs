//! One route's entry in the OpenAPI document.

use axum::http::StatusCode;
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{api::route::Route, syntax::schema_of};

pub(in crate::api) struct Operation<'a> {
    path: &'static str,
    /// Collects the named schemas that answers share.
    answers: &'a mut SchemaGenerator,
    parameters: Vec<Value>,
    entry: Value,
}

impl<'a> Operation<'a> {
    pub(super) fn new(route: &Route, tag: &str, answers: &'a mut SchemaGenerator) -> Self {
        let id = format!("{}{}", route.method, route.path.replace("/api/v1", ""))
            .to_lowercase()
            .replace('{', "by_")
            .replace('}', "")
            .replace(['/', '-', '.'], "_");
        let mut entry = json!({"operationId": id, "summary": route.summary, "tags": [tag]});
        if route.is_open {
            entry["security"] = json!([]);
        }
        Self {
            path: route.path,
            answers,
            parameters: Vec::new(),
            entry,
        }
    }

    /// `T` is one value, a tuple in the path's order, or a struct with the path's names.
    pub(in crate::api) fn path<T: JsonSchema>(&mut self) {
        let whole = plain_schema::<T>();
        let names =
            (self.path.split('/')).filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        for (place, name) in names.enumerate() {
            let parts = [&whole["prefixItems"][place], &whole["properties"][name]];
            let schema = parts.into_iter().find(|part| !part.is_null());
            self.parameter("path", name, true, schema.unwrap_or(&whole).clone());
        }
    }

    pub(in crate::api) fn query<T: JsonSchema>(&mut self) {
        let whole = plain_schema::<T>();
        for (name, schema) in whole["properties"].as_object().into_iter().flatten() {
            let is_required = (whole["required"].as_array())
                .is_some_and(|required| required.iter().any(|it| it == name));
            self.parameter("query", name, is_required, schema.clone());
        }
    }

    pub(in crate::api) fn header(&mut self, name: &str, meaning: &str) {
        let schema = json!({"type": "string", "description": meaning});
        self.parameter("header", name, false, schema);
    }

    pub(in crate::api) fn body<T: JsonSchema>(&mut self, media_type: &str) {
        let schema = SchemaSettings::draft2020_12()
            .with(|settings| settings.inline_subschemas = true)
            .into_generator()
            .subschema_for::<T>();
        self.entry["requestBody"]["required"] = true.into();
        self.entry["requestBody"]["content"][media_type] = json!({"schema": schema});
    }

    pub(in crate::api) fn answers<T: JsonSchema>(&mut self, status: StatusCode, media_type: &str) {
        let schema = self.answers.subschema_for::<T>();
        self.response(status)["content"][media_type] = json!({"schema": schema});
    }

    pub(in crate::api) fn answers_bytes(&mut self, status: StatusCode, media_type: &str) {
        self.response(status)["content"][media_type] = json!({});
    }

    pub(in crate::api) fn answers_empty(&mut self, status: StatusCode) {
        self.response(status);
    }

    /// OpenAPI 3.1 has no word for the items of a stream, so this borrows 3.2's as an extension.
    pub(in crate::api) fn answers_events<T: JsonSchema>(&mut self) {
        let data = json!({
            "type": "string",
            "contentMediaType": "application/json",
            "contentSchema": self.answers.subschema_for::<T>(),
        });
        self.response(StatusCode::OK)["content"]["text/event-stream"] =
            json!({"x-itemSchema": {"type": "object", "properties": {"data": data}}});
    }

    pub(super) fn finish(mut self) -> Value {
        assert!(
            self.entry["responses"].is_object(),
            "{} gives a bare `Response`, so its route needs `described_by`",
            self.path
        );
        for class in ["4XX", "5XX"] {
            self.entry["responses"][class] = json!({"$ref": "#/components/responses/Error"});
        }
        if !self.parameters.is_empty() {
            self.entry["parameters"] = self.parameters.into();
        }
        self.entry
    }

    fn parameter(&mut self, place: &str, name: &str, is_required: bool, mut schema: Value) {
        let mut parameter = json!({"name": name, "in": place, "required": is_required});
        if let Some(meaning) =
            (schema.as_object_mut()).and_then(|it| it.shift_remove("description"))
        {
            parameter["description"] = meaning;
        }
        parameter["schema"] = schema;
        self.parameters.push(parameter);
    }

    fn response(&mut self, status: StatusCode) -> &mut Value {
        let response = &mut self.entry["responses"][status.as_str()];
        response["description"] = status.canonical_reason().into();
        response
    }
}

/// A URL cannot hold `null`, so the schemas of parameters leave it out.
fn plain_schema<T: JsonSchema>() -> Value {
    let mut schema = schema_of::<T>();
    if let Some(keys) = schema.as_object_mut() {
        keys.retain(|key, _| key != "$schema" && key != "title");
    }
    for (_, property) in (schema.get_mut("properties").and_then(Value::as_object_mut))
        .into_iter()
        .flatten()
    {
        if let Some(Value::Array(choices)) = property.get_mut("anyOf") {
            choices.retain(|choice| choice["type"] != "null");
        }
    }
    schema
}
