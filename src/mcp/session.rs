//! One connection to one server, of either protocol era, on either transport.

use std::{collections::HashMap, error::Error, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    ClientHandler, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, JsonObject,
        ProtocolVersion, SubscriptionFilter,
    },
    service::{
        ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt,
        NotificationContext, RunningService,
    },
    transport::{
        IntoTransport, StreamableHttpClientTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use tokio::{sync::Notify, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Endpoint, McpTool, Outcome, endpoint::Place, host::HostProcess};
use crate::{
    guard::Guard,
    sandbox::{Sandbox, ServerContainer, ServerRequest, excerpt},
    syntax::Period,
};

const MOST_PAGES: usize = 200;
const MOST_TOOLS: usize = 5000;
/// How long a program whose pipe has closed gets to say why.
const ENDING_WAIT: Duration = Duration::from_secs(5);
const RESUBSCRIBE_PAUSE: Duration = Duration::from_secs(5);

type Service = RunningService<RoleClient, Client>;

/// Dropping it closes the connection and ends the server's program. Calls in hand hold it.
pub struct Session {
    service: Service,
    process: Process,
    tool_prefix: String,
    _subscription: Option<AbortOnDropHandle<()>>,
}

enum Process {
    Remote,
    Container(ServerContainer),
    Host(HostProcess),
}

#[derive(Default)]
struct Client {
    /// The tools have changed, or the connection may be broken.
    needs_a_look: Arc<Notify>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("vornik", env!("CARGO_PKG_VERSION")),
        )
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.needs_a_look.notify_one();
    }
}

impl Session {
    /// `image_id` is what the endpoint's image, if it has one, resolved to.
    pub async fn open(
        endpoint: &Endpoint,
        image_id: Option<&str>,
        sandbox: &Sandbox,
    ) -> Result<Self> {
        let env = &endpoint.values;
        let (process, greeted) = match &endpoint.place {
            Place::Http(url) => {
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers(endpoint)?);
                (
                    Process::Remote,
                    greet(StreamableHttpClientTransport::from_config(config)).await,
                )
            }
            Place::Container {
                command,
                args,
                limits,
                ..
            } => {
                let image_id = image_id.context("its image is not resolved")?;
                let request = ServerRequest {
                    image_id,
                    command: command.as_deref(),
                    args,
                    env,
                    limits: *limits,
                };
                let (container, output, input) = sandbox.start_server(request)?;
                (Process::Container(container), greet((output, input)).await)
            }
            Place::Host { command, args } => {
                let (process, output, input) = HostProcess::start(command, args, env)?;
                (Process::Host(process), greet((output, input)).await)
            }
        };
        let service = match greeted {
            Ok(service) => service,
            Err(error) => return Err(process.explain(error).await),
        };
        // A listing doubles as the health check, so it must reach the server.
        service
            .set_response_cache_config(ClientCacheConfig::disabled())
            .await;
        Ok(Self {
            _subscription: subscribe(&service).await,
            service,
            process,
            tool_prefix: endpoint.tool_prefix.clone(),
        })
    }

    /// In the order of their names, so that prompts stay the same.
    pub async fn list_tools(&self, guard: &Guard) -> Result<Arc<[Arc<McpTool>]>> {
        let listed = self.service.list_all_tools_with_max_pages(MOST_PAGES).await;
        let listed = match listed {
            Ok(listed) => listed.items,
            Err(error @ ServiceError::McpError(_)) => {
                return Err(failure(error).context("cannot list its tools"));
            }
            Err(error) => return Err(self.process.explain(failure(error)).await),
        };
        ensure!(
            listed.len() <= MOST_TOOLS,
            "it offers more than {MOST_TOOLS} tools"
        );
        let mut tools: Vec<_> = listed
            .into_iter()
            .map(|tool| Arc::new(McpTool::new(&self.tool_prefix, tool, guard)))
            .collect();
        tools.sort_by(|one, other| one.definition.name.cmp(&other.definition.name));
        tools.dedup_by(|one, other| one.definition.name == other.definition.name);
        Ok(tools.into())
    }

    /// When the time is up, the server is told to stop.
    pub async fn call(
        &self,
        tool: &McpTool,
        arguments: JsonObject,
        limit: Period,
    ) -> Result<Outcome> {
        let request = CallToolRequestParams::new(tool.own_name.clone()).with_arguments(arguments);
        let _permit = crate::open_files::TOOL_CALLS.acquire().await;
        let answer = timeout(limit.0, self.service.call_tool(request)).await;
        if !matches!(answer, Ok(Ok(_) | Err(ServiceError::McpError(_)))) {
            self.service.service().needs_a_look.notify_one();
        }
        let answer = answer.map_err(|_| {
            anyhow!("the MCP server gave no answer in {limit}, and may still have acted")
        })?;
        Ok(answer.map_err(failure)?.into())
    }

    /// Resolves when its tools should be listed again, or with the reason why it has ended.
    pub async fn disturbed(&self) -> Option<String> {
        tokio::select! {
            biased;
            reason = self.process.ended() => Some(reason),
            () = self.service.service().needs_a_look.notified() => None,
        }
    }
}

impl Process {
    /// If the pipe broke because the program ended, its last words say more than the error does.
    async fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self {
            Self::Remote => error,
            _ => (timeout(ENDING_WAIT, self.ended()).await).map_or(error, anyhow::Error::msg),
        }
    }

    async fn ended(&self) -> String {
        match self {
            Self::Remote => std::future::pending().await,
            Self::Container(container) => container.ended().await.to_string(),
            Self::Host(process) => process.ended().await,
        }
    }
}

async fn greet<E: Error + Send + Sync + 'static, A>(
    transport: impl IntoTransport<RoleClient, E, A>,
) -> Result<Service> {
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: None,
    };
    Client::default()
        .serve_with_lifecycle(transport, lifecycle)
        .await
        .map_err(refusal)
}

/// Older servers announce changes unasked. Newer ones do so only to a subscriber.
async fn subscribe(service: &Service) -> Option<AbortOnDropHandle<()>> {
    let server = service.peer_info()?;
    if server.protocol_version.has_initialize()
        || server.capabilities.tools.as_ref()?.list_changed != Some(true)
    {
        return None;
    }
    let filter = SubscriptionFilter::builder().tools_list_changed().build();
    let mut subscription = service.listen(filter.clone()).await.ok()?;
    let (peer, needs_a_look) = (
        service.peer().clone(),
        service.service().needs_a_look.clone(),
    );
    Some(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            while let Ok(Some(_)) = subscription.next().await {
                needs_a_look.notify_one();
            }
            // Proxies end long streams. A change in the gap is seen by the look that follows.
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
            let renewed = peer.listen(filter.clone()).await;
            needs_a_look.notify_one();
            let Ok(renewed) = renewed else { return };
            subscription = renewed;
        }
    })))
}

fn headers(endpoint: &Endpoint) -> Result<HashMap<HeaderName, HeaderValue>> {
    let header = |(name, value): (&String, &String)| {
        let mut value = HeaderValue::try_from(value)
            .with_context(|| format!("the header {name} has an unusable value"))?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name)?, value))
    };
    endpoint.values.iter().map(header).collect()
}

fn refusal(error: ClientInitializeError) -> anyhow::Error {
    match error {
        error if error.is_authorization_required() => anyhow!("it refused the credentials"),
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => refusal(*fallback),
        ClientInitializeError::TransportError { error, .. } => root_cause(&error),
        error => anyhow!(excerpt(&error.to_string())),
    }
}

fn failure(error: ServiceError) -> anyhow::Error {
    match error {
        ServiceError::McpError(error) => anyhow!(excerpt(&error.message)),
        ServiceError::TransportSend(error) => root_cause(&error),
        error => anyhow!(excerpt(&error.to_string())),
    }
}

/// The outer layers name Rust types and repeat the URL.
fn root_cause(error: &(dyn Error + 'static)) -> anyhow::Error {
    let root = anyhow::Chain::new(error).last().unwrap_or(error);
    anyhow!("the connection failed: {}", excerpt(&root.to_string()))
}
