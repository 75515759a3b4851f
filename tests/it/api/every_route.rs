//! Tests that walk the OpenAPI document, so that they cover each new route by themselves.

use std::{env, fs, path::PathBuf, time::Duration};

use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use super::{
    key,
    stocked::{PRIVATE, Stocked, text},
};
use crate::harness::*;

const OPEN: &[&str] = &[
    "GET /healthz",
    "GET /readyz",
    "POST /slack/{project}",
    "POST /api/v1/session",
];
/// Any key may send these, which change nothing of a project's by themselves.
const FOR_ANY_KEY: &[&str] = &[
    "POST /mcp",
    "POST /api/v1/logins",
    "DELETE /api/v1/session",
    "POST /api/v1/markdown",
];
const FOR_ADMINS: &[&str] = &[
    "POST /api/v1/doctor",
    "POST /api/v1/config/reload",
    "POST /api/v1/config/generations/{number}/rollback",
    "DELETE /api/v1/projects/{project}/data",
    "POST /api/v1/backup",
    "POST /api/v1/retention",
    "GET /api/v1/keys",
    "POST /api/v1/keys",
    "DELETE /api/v1/keys/{id}",
    "DELETE /api/v1/logins",
    "DELETE /api/v1/projects/{project}/artifacts/{id}",
    "DELETE /api/v1/projects/{project}/agents/{agent}/artifacts/content",
    "POST /api/v1/memory/reindex",
];

struct Route<'a> {
    method: Method,
    path: &'a str,
    operation: &'a Value,
}

fn routes(document: &Value) -> impl Iterator<Item = Route<'_>> {
    let paths = document["paths"].as_object().unwrap();
    paths.iter().flat_map(|(path, methods)| {
        let methods = methods.as_object().unwrap().iter();
        methods.map(move |(method, operation)| Route {
            method: method.to_uppercase().parse().unwrap(),
            path,
            operation,
        })
    })
}

/// The least that a schema accepts, aimed at project `a` where it can be.
fn least(schema: &Value) -> Value {
    let first = [
        &schema["const"],
        &schema["enum"][0],
        &schema["oneOf"][0]["const"],
    ];
    if let Some(choice) = first.into_iter().find(|choice| !choice.is_null()) {
        return choice.clone();
    }
    match schema["type"].as_str() {
        Some("object") => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .map(text);
            let mut object: Map<_, _> = required
                .map(|name| (name.clone(), least(&schema["properties"][name])))
                .collect();
            if schema["properties"]["project"].is_object() {
                object.insert("project".into(), "a".into());
            }
            object.into()
        }
        Some("array") => json!([]),
        Some("integer" | "number") => 1.into(),
        Some("boolean") => true.into(),
        _ => "x".into(),
    }
}

impl Route<'_> {
    fn parameters(&self) -> impl Iterator<Item = &Value> {
        self.operation["parameters"]
            .as_array()
            .into_iter()
            .flatten()
    }

    /// A well-formed request, so that only its key can be at fault.
    fn request(&self, stocked: &Stocked, key: &str) -> RequestBuilder {
        let (mut path, mut query) = (self.path.to_owned(), Map::new());
        for parameter in self.parameters() {
            let name = text(&parameter["name"]);
            if parameter["in"] == "path" {
                // Under a project, the refusal must not depend on what follows.
                let value = (stocked.real(self.path, &name))
                    .or_else(|| self.path.contains("{project}").then(|| "1".into()))
                    .unwrap_or_else(|| panic!("`Stocked::real` needs a `{name}` for {path}"));
                path = path.replace(&format!("{{{name}}}"), &value);
            } else if parameter["required"] == true {
                query.insert(name, least(&parameter["schema"]));
            }
        }
        let request = stocked
            .request(key, self.method.clone(), &path)
            .query(&query);
        match &self.operation["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null => request,
            schema => request.json(&least(schema)),
        }
    }
}

/// The status and the body, or a stream's first event. An error must have the documented shape.
async fn send(request: RequestBuilder) -> (u16, String) {
    let mut response = within("an answer", request.send()).await.unwrap();
    let (status, kind) = (response.status(), response.headers().get("content-type"));
    let body = match kind.is_some_and(|kind| kind == "text/event-stream") {
        true => response.chunk().await.unwrap().unwrap(),
        false => response.bytes().await.unwrap(),
    };
    let body = String::from_utf8_lossy(&body).into_owned();
    let has_shape = body.starts_with(r#"{"error":{"code":""#);
    assert!(status.as_u16() < 400 || has_shape, "{status}: {body}");
    (status.as_u16(), body)
}

#[tokio::test]
async fn no_route_serves_a_stranger_or_another_project_or_lets_a_reader_write() {
    let stocked = Stocked::start().await;
    let foreign = key(&stocked.appliance, &["--access", "admin", "-p", "b"]).await;
    let reader = key(&stocked.appliance, &[]).await;
    let writer = key(&stocked.appliance, &["--access", "write"]).await;
    let tasks_before = stocked.get("/tasks").await;
    assert!(routes(&stocked.document).count() > 40);

    for route in routes(&stocked.document) {
        let name = format!("{} {}", route.method, route.path);
        let with = |key| route.request(&stocked, key);
        let is_open = route.operation["security"] == json!([]);
        assert_eq!(is_open, OPEN.contains(&name.as_str()), "{name}");
        for stranger in ["", "vornik_guessed"] {
            let (status, body) = send(with(stranger)).await;
            assert!(is_open || status == 401, "{name}: {status} {body}");
            assert!(!body.contains(PRIVATE), "{name}: {body}");
        }
        if is_open || FOR_ANY_KEY.contains(&name.as_str()) {
            continue;
        }

        let (status, body) = send(with(&foreign)).await;
        let allowed: &[u16] = match (route.path, route.method == Method::GET) {
            (path, _) if path.contains("{project}") => &[403],
            (path, _) if path.contains('{') => &[403, 404],
            (_, true) => &[200, 403],
            (_, false) => &[403],
        };
        assert!(allowed.contains(&status), "{name}: {status} {body}");
        let leaks = [PRIVATE, r#""project":"a""#, r#""id":"a""#];
        assert!(!leaks.iter().any(|it| body.contains(it)), "{name}: {body}");
        if (route.parameters()).any(|it| it["in"] == "query" && it["name"] == "project") {
            let (status, body) = send(with(&foreign).query(&[("project", "a")])).await;
            assert_eq!(status, 403, "{name}?project=a: {body}");
        }

        if FOR_ADMINS.contains(&name.as_str()) {
            let (status, body) = send(with(&writer)).await;
            assert_eq!(status, 403, "{name} with a write key: {body}");
        }
        if route.method != Method::GET {
            let (status, body) = send(with(&reader)).await;
            assert_eq!(status, 403, "{name} with a read-only key: {body}");
        } else if status == 404 {
            // Shows that the thing is real, and was hidden.
            assert_eq!(send(with(&stocked.admin)).await.0, 200, "{name}");
        }
    }
    assert_eq!(stocked.get("/tasks").await, tasks_before);

    for (method, path, expected) in [
        (Method::GET, "/api/v1/nothing", 404),
        (Method::PUT, "/api/v1/tasks", 405),
        (Method::POST, "/healthz", 405),
        (Method::GET, "/mcp", 405),
        (Method::GET, "/api/v1/tasks?limit=many", 400),
        (Method::GET, "/api/v1/tasks/%FF", 400),
        (Method::POST, "/api/v1/keys", 415),
    ] {
        let (status, body) = send(stocked.request(&stocked.admin, method, path)).await;
        assert_eq!(status, expected, "{path}: {body}");
    }
}

/// Gives real values to the fields that a random one would never match.
fn narrow_body(stocked: &Stocked, operation: &mut Value) {
    for (field, real) in [
        ("workflowId", json!([null, "quick-task"])),
        ("priority", json!([null, 0, 100, 255])),
        ("attachments/items", json!([stocked.upload])),
        (
            "inputArtifacts/items/properties/content",
            json!(["", "AAEC"]),
        ),
    ] {
        let pointer = format!("/requestBody/content/application~1json/schema/properties/{field}");
        if let Some(schema) = operation.pointer_mut(&pointer) {
            schema["enum"] = real;
        }
    }
}

/// The document without its endless streams, and with real ids among the values to try.
fn for_fuzzing(stocked: &Stocked) -> Value {
    let mut document = stocked.document.clone();
    for (path, methods) in document["paths"].as_object_mut().unwrap() {
        let methods = methods.as_object_mut().unwrap();
        methods.retain(|_, it| it["responses"]["200"]["content"]["text/event-stream"].is_null());
        let has_body = (methods.values()).any(|it| it["requestBody"].is_object());
        (methods.values_mut()).for_each(|operation| narrow_body(stocked, operation));
        let parameters = (methods.values_mut())
            .filter_map(|operation| operation.get_mut("parameters")?.as_array_mut());
        for parameter in parameters.flatten() {
            if let Some(real) = stocked.real(path, &text(&parameter["name"])) {
                let real: Value = real.parse().unwrap_or_else(|_| real.as_str().into());
                let real = match parameter["schema"]["type"] == "string" && !real.is_string() {
                    true => real.to_string().into(),
                    false => real,
                };
                parameter["schema"] = match has_body {
                    // Or else few bodies would get past a wrong id.
                    true => json!({"type": "string", "enum": [real]}),
                    false => json!({"anyOf": [{"const": real}, parameter["schema"]]}),
                };
                parameter["example"] = real;
            }
        }
    }
    // With a commit that never comes, it would wait for as long as it is told to.
    document["paths"]["/api/v1/wait"]["get"]["parameters"] = json!([]);
    document
}

#[tokio::test]
async fn schemathesis_finds_no_server_error_and_no_answer_that_breaks_its_schema() {
    let stocked = Stocked::start().await;
    let folder = stocked.appliance.work();
    fs::write(
        folder.join("openapi.json"),
        for_fuzzing(&stocked).to_string(),
    )
    .unwrap();
    // Left alone, it would take the id of its own key from a listing, and revoke it.
    let spare = stocked.real("/keys/{id}", "id").unwrap();
    let settings = format!(
        "[[operations]]\ninclude-path = '/api/v1/keys/{{id}}'\nparameters = {{ id = '{spare}' }}\n"
    );
    fs::write(folder.join("schemathesis.toml"), settings).unwrap();

    let cache = env::var_os("XDG_CACHE_HOME")
        .map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,\
                  response_schema_conformance";
    let run = tokio::process::Command::new(cache.join("vornik-linters/bin/schemathesis"))
        .args([
            "run",
            "openapi.json",
            "--url",
            &stocked.url,
            "--checks",
            checks,
        ])
        .args([
            "--header",
            &format!("Authorization: Bearer {}", stocked.admin),
        ])
        .args(["--phases=examples,fuzzing", "--max-examples=15", "--seed=1"])
        .args(["--generation-database=none", "--suppress-health-check=all"])
        .args(["--request-timeout=90", "--max-redirects=0", "--no-color"])
        .env("NO_PROXY", "127.0.0.1")
        .current_dir(folder)
        .kill_on_drop(true)
        .output();
    let output = tokio::time::timeout(Duration::from_secs(600), run).await;
    let output = output
        .unwrap()
        .expect("schemathesis is missing: run checks/setup --tests");
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{said}");
    println!("{said}");
    // It got past the refusals, beyond the one example of each.
    for (list, least) in [
        ("/tasks", 4),
        ("/projects/a/chats/talk/messages", 5),
        ("/projects/a/memory/documents", 3),
    ] {
        let stored = stocked.get(list).await["items"].as_array().unwrap().len();
        assert!(stored >= least, "{list} has {stored}: {said}");
    }
}
