//! MCP servers on loopback: the protocol's own `server-everything`, and a catalogue of any size.

use std::{
    env,
    path::PathBuf,
    process::Stdio,
    sync::{Arc, Mutex},
};

use axum::{Router, extract::Request, http::StatusCode, middleware::Next, response::IntoResponse};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
    },
    service::{RequestContext, SubscriptionContext},
    transport::streamable_http_server::{
        StreamableHttpService, session::local::LocalSessionManager,
    },
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::watch,
};

use super::{Loopback, within};

const PAGE: usize = 40;

/// The server listens on every address and a fixed port. This moves it to a free loopback port.
const ON_LOOPBACK: &str = "import net from 'node:net';
    const listen = net.Server.prototype.listen;
    net.Server.prototype.listen = function () {
        return listen.call(this, 0, '127.0.0.1', () => console.error(`port ${this.address().port}`));
    };";

pub struct Everything {
    pub url: String,
    _process: Child,
}

impl Everything {
    /// Where `checks/setup --tests` installs it.
    pub fn script() -> PathBuf {
        let cache = env::var_os("XDG_CACHE_HOME")
            .map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let script = cache
            .join("vornik/mcp/node_modules/@modelcontextprotocol/server-everything/dist/index.js");
        assert!(
            script.exists(),
            "{} is missing: run checks/setup --tests",
            script.display()
        );
        script
    }

    /// An entry of `mcp.servers` that runs it on the host.
    pub fn stdio(name: &str) -> Value {
        let env = json!({"PATH": env::var("PATH").unwrap()});
        json!({"name": name, "host": true, "command": "node", "args": [Self::script(), "stdio"], "env": env})
    }

    pub async fn http() -> Self {
        let mut process = Command::new("node")
            .args(["--import", &format!("data:text/javascript,{ON_LOOPBACK}")])
            .arg(Self::script())
            .arg("streamableHttp")
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
        let url = loop {
            let line = within("server-everything to listen", lines.next_line()).await;
            if let Some(port) = line.unwrap().expect("it ended").strip_prefix("port ") {
                break format!("http://127.0.0.1:{port}/mcp");
            }
        };
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self {
            url,
            _process: process,
        }
    }
}

/// Speaks the current protocol, lists its tools in pages and announces changes. Each tool answers
/// with its `text` argument, as an error if `fail` is set, and never if `hang` is.
pub struct Catalogue {
    server: Loopback,
    handler: Handler,
}

#[derive(Clone, Default)]
struct Handler {
    tools: watch::Sender<Vec<Tool>>,
    calls: Arc<Mutex<Vec<String>>>,
    token: Arc<Mutex<Option<String>>>,
}

impl Catalogue {
    pub fn start() -> Self {
        let handler = Handler::default();
        let (served, token) = (handler.clone(), handler.token.clone());
        let sessions = Arc::new(LocalSessionManager::default());
        let service =
            StreamableHttpService::new(move || Ok(served.clone()), sessions, Default::default());
        let check_token = axum::middleware::from_fn(move |request: Request, next: Next| {
            let wanted = token.lock().unwrap().clone();
            async move {
                let given = request.headers().get("authorization");
                match wanted.is_none_or(|token| {
                    given.is_some_and(|given| *given == format!("Bearer {token}"))
                        || request.uri().query() == Some(&format!("apiKey={token}"))
                }) {
                    true => next.run(request).await,
                    false => {
                        (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response()
                    }
                }
            }
        });
        Self {
            server: Loopback::serve(
                Router::new()
                    .nest_service("/mcp", service)
                    .layer(check_token),
            ),
            handler,
        }
    }

    pub fn url(&self) -> String {
        format!("{}/mcp", self.server.url())
    }

    pub fn add(&self, name: &str, description: &str) {
        let schema = json!({"type": "object", "required": ["text"], "properties": {
            "text": {"type": "string", "description": "The name or id of the record to act on."},
            "limit": {"type": "integer", "description": "The most results to return."},
        }});
        let tool = Tool::new(
            name.to_owned(),
            description.to_owned(),
            schema.as_object().unwrap().clone(),
        );
        self.handler.tools.send_modify(|tools| tools.push(tool));
    }

    /// Adds `count` tools, up to 500, such as `list_invoice`.
    pub fn fill(&self, count: usize) {
        let verbs = "list get create update delete search archive export import count copy move tag lock unlock share \
            watch rename restore compare";
        let nouns = "invoice ticket customer order product shipment refund coupon page comment branch release alert \
            dashboard meeting contact contract payment report folder survey campaign device license vendor";
        let pairs = nouns
            .split(' ')
            .flat_map(|noun| verbs.split(' ').map(move |verb| (verb, noun)));
        for (verb, noun) in pairs.take(count) {
            let description = format!(
                "Use this to {verb} one or more {noun} records in the company's workspace."
            );
            self.add(&format!("{verb}_{noun}"), &description);
        }
    }

    pub fn require_token(&self, token: &str) {
        *self.handler.token.lock().unwrap() = Some(token.into());
    }

    /// The name of each tool that was called.
    pub fn calls(&self) -> Vec<String> {
        self.handler.calls.lock().unwrap().clone()
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tool_list_changed()
                .build(),
        )
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let start: usize = request
            .and_then(|request| request.cursor)
            .map_or(0, |cursor| cursor.parse().unwrap());
        let tools = self.tools.borrow();
        let mut page =
            ListToolsResult::with_all_items(tools[start..].iter().take(PAGE).cloned().collect());
        page.next_cursor = (start + PAGE < tools.len()).then(|| (start + PAGE).to_string());
        Ok(page)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        self.calls.lock().unwrap().push(request.name.into());
        let arguments = Value::from(request.arguments.unwrap_or_default());
        if arguments["hang"] == true {
            context.ct.cancelled().await;
        }
        let content = vec![ContentBlock::text(
            arguments["text"].as_str().unwrap_or_default(),
        )];
        Ok(if arguments["fail"] == true {
            CallToolResult::error(content)
        } else {
            CallToolResult::success(content)
        }
        .into())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut tools = self.tools.subscribe();
        while tools.changed().await.is_ok()
            && context.sink().notify_tool_list_changed().await.is_ok()
        {}
        Ok(())
    }
}
