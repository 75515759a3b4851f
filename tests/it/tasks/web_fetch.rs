//! `web_fetch` against a server of the test's own. The address rules have unit tests too.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{
    Router,
    body::Body,
    extract::Query,
    http::StatusCode,
    response::{Html, Redirect},
    routing::get,
};

use super::*;
use crate::harness::Loopback;

const FETCHES: &str = "permissions: {allowedTools: [web_fetch]}";

fn counting_server() -> (Loopback, Arc<AtomicUsize>) {
    let hits = Arc::new(AtomicUsize::new(0));
    let counted = hits.clone();
    let count = async move || format!("Visit {}", counted.fetch_add(1, Ordering::SeqCst) + 1);
    (Loopback::serve(Router::new().fallback(count)), hits)
}

#[tokio::test]
async fn no_address_name_redirect_or_proxy_leads_past_the_rules() {
    let ((site, visits), (proxy, proxied)) = (counting_server(), counting_server());
    let redirect = async |Query(query): Query<Value>| Redirect::temporary(&text(&query["to"]));
    let redirector = Loopback::serve(Router::new().route("/", get(redirect)));
    let by_name = |server: &Loopback| server.url().replace("127.0.0.1", "localhost");
    let model = FakeModel::start(obey);
    let mut appliance = appliance(&model, FETCHES);
    appliance.env("http_proxy", proxy.url());
    appliance.env("HTTP_PROXY", proxy.url());
    appliance.env("NO_PROXY", "127.0.0.1");
    appliance.start().await;
    let fetch = async |url: &str| appliance.call("web_fetch", json!({"url": url})).await;

    for host in ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"] {
        fetch(&site.url().replace("127.0.0.1", host))
            .await
            .says("not a public address");
    }
    appliance.project(
        "p",
        "web_fetch: {allow_private_addresses: true, allowed_domains: [localhost]}",
    );
    appliance.reload().await;
    let through = |to: String| format!("{}/?to={to}", by_name(&redirector));
    fetch(&through(site.url()))
        .await
        .says("not in web_fetch.allowed_domains");
    fetch(&through(by_name(&site).replace("http", "ftp")))
        .await
        .says("only http and https");
    fetch(&through(by_name(&site))).await.says("Visit 1");

    // The connection that is still open must not serve under the stricter rule.
    appliance.project("p", "web_fetch: {allow_private_addresses: false}");
    appliance.reload().await;
    fetch(&by_name(&site)).await.says("not a public address");
    assert_eq!(
        [visits, proxied].map(|hits| hits.load(Ordering::SeqCst)),
        [1, 0]
    );
}

#[tokio::test]
async fn pages_come_as_readable_text_within_limits() {
    let typed = |kind: &'static str, body: &'static [u8]| get(([("content-type", kind)], body));
    let page = "<title>T</title><style>p{color:red}</style><script>alert(1)</script>\
                <h1>Fish &amp; chips</h1><p>See <a href='/menu'>the menu</a>.";
    let endless = async || {
        let chunk = Ok::<_, std::convert::Infallible>("word ".repeat(10_000));
        Body::from_stream(futures_util::stream::repeat(chunk))
    };
    let site = Loopback::serve(
        Router::new()
            .route("/page", get(Html(page)))
            .route(
                "/header",
                typed("Text/Plain; Charset=\"ISO-8859-2\"", b"\xe8aj"),
            )
            .route(
                "/meta",
                typed("text/html", b"<meta charset=windows-1251><p>\xf7\xe0\xe9"),
            )
            .route(
                "/bom",
                typed("text/plain; charset=latin1", b"\xff\xfe\x36\x83"),
            )
            .route(
                "/bogus",
                typed("text/plain; charset=bogus", "thé".as_bytes()),
            )
            .route("/undeclared", typed("text/plain", b"th\xe9"))
            .route("/pdf", typed("application/pdf", b"%PDF"))
            .route("/long", get(format!("{}THE END", "word ".repeat(10_000))))
            .route("/deep", get(Html("<div>".repeat(1000))))
            .route("/endless", get(endless))
            .route("/loop", get(Redirect::to("/loop")))
            .route("/gone", get(StatusCode::GONE)),
    );
    let model = FakeModel::start(obey);
    let mut appliance = appliance(&model, FETCHES);
    appliance.project("p", "web_fetch: {allow_private_addresses: true}");
    appliance.start().await;
    let fetch = async |path: &str, offset: u64| {
        appliance
            .call(
                "web_fetch",
                json!({"url": site.url() + path, "offset": offset}),
            )
            .await
    };

    let read = fetch("/page", 0)
        .await
        .says("# Fish & chips")
        .says("/menu")
        .stdout;
    assert!(!read.contains("alert") && !read.contains("color"), "{read}");
    for (path, expected) in [
        ("/header", "čaj"),
        ("/meta", "чай"),
        ("/bom", "茶"),
        ("/bogus", "thé"),
        ("/undeclared", "Not valid UTF-8"),
        ("/pdf", "application/pdf, not text"),
        ("/long", "read again with offset 49152"),
        ("/deep", "nested more than"),
        ("/endless", "over 5 MiB"),
        ("/loop", "redirects more than"),
        ("/gone", "410 Gone"),
    ] {
        fetch(path, 0).await.says(expected);
    }
    fetch("/long", 49152).await.says("THE END");
}
