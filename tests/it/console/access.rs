use serde_json::json;

use super::*;

fn token_of(link: &Value) -> Value {
    json!({"token": link["url"].as_str().unwrap().split_once("/ui/#token=").unwrap().1})
}

/// The cookie, as a browser would send it back.
async fn sign_in(base: &str, proof: &Value) -> String {
    let asked = request(base, "POST session").header("origin", base);
    let response = asked.json(proof).send().await.unwrap();
    assert_eq!(response.status(), 204);
    let cookie = response.headers()["set-cookie"].to_str().unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Strict"), "{cookie}");
    cookie.split_once(';').unwrap().0.into()
}

#[tokio::test]
async fn a_link_signs_in_once_with_the_scope_of_whoever_asked_until_that_ends() {
    let model = FakeModel::echo();
    let (appliance, base) = started(&model).await;
    let with = |cookie: &str, route: &str| {
        request(&base, route)
            .header("cookie", cookie)
            .header("origin", &base)
    };
    let (id, key) = new_key(&appliance, &["-p", "a"]).await;
    let token = token_of(&answer(request(&base, "POST logins").bearer_auth(&key)).await);
    let reader = sign_in(&base, &token).await;
    assert_eq!(status(with("", "POST session").json(&token)).await, 401);
    for (route, expected) in [
        ("GET projects/a/agents", 200),
        ("GET projects/b/agents", 403),
        ("GET status", 403),
        ("GET projects/a/chats", 403),
        ("POST logins", 403),
        ("DELETE logins", 403),
    ] {
        assert_eq!(status(with(&reader, route)).await, expected, "{route}");
    }

    let pasted = sign_in(&base, &json!({"key": key})).await;
    let events = with(&pasted, "GET events").send().await.unwrap();
    assert_eq!(events.status(), 200);
    assert_eq!(status(with(&pasted, "DELETE session")).await, 204);
    within("its stream to end", events.bytes()).await.unwrap();
    assert_eq!(status(with(&pasted, "GET session")).await, 401);
    assert_eq!(status(with(&reader, "GET session")).await, 200);
    appliance.ctl(&["key", "revoke", &id]).await.success();
    assert_eq!(status(with(&reader, "GET session")).await, 401);

    let token = token_of(&appliance.ctl_json(&["ui"]).await);
    let unspent = format!(
        "{}={}",
        reader.split_once('=').unwrap().0,
        token["token"].as_str().unwrap()
    );
    assert_eq!(status(with(&unspent, "GET session")).await, 401);
    let admin = sign_in(&base, &token).await;
    assert_eq!(status(with(&admin, "GET keys")).await, 200);
    let events = with(&admin, "GET events").send().await.unwrap();
    appliance.ctl(&["ui", "--sign-out-all"]).await.success();
    within("its stream to end", events.bytes()).await.unwrap();
    assert_eq!(status(with(&admin, "GET keys")).await, 401);
    assert!(!appliance.log().contains(token["token"].as_str().unwrap()));

    let ageing = sign_in(&base, &token_of(&appliance.ctl_json(&["ui"]).await)).await;
    let unused = token_of(&appliance.ctl_json(&["ui"]).await);
    let events = with(&ageing, "GET events").send().await.unwrap();
    assert_eq!(events.status(), 200);
    let soon = jiff::Timestamp::now().as_millisecond() + 2000;
    let shorten = format!("UPDATE logins SET expires_at = {soon}");
    assert_eq!(appliance.execute(&shorten).await, 2);
    // Any revocation has open streams read their session again, and so learn of its new end.
    appliance.ctl(&["key", "revoke", &id]).await.success();
    within("its stream to end", events.bytes()).await.unwrap();
    assert_eq!(status(with(&ageing, "GET session")).await, 401);
    assert_eq!(status(with("", "POST session").json(&unused)).await, 401);
}

#[tokio::test]
async fn a_cookie_counts_only_from_the_consoles_own_page_at_a_known_host() {
    let model = FakeModel::echo();
    let (appliance, base) = started(&model).await;
    let cookie = sign_in(&base, &token_of(&appliance.ctl_json(&["ui"]).await)).await;
    let with = |route: &str| request(&base, route).header("cookie", &cookie);
    let reload = || with("POST config/reload");
    assert_eq!(status(reload()).await, 403);
    for origin in ["http://127.0.0.1:1", "https://vornik.test", "null"] {
        assert_eq!(
            status(reload().header("origin", origin)).await,
            403,
            "{origin}"
        );
    }
    assert_eq!(status(reload().header("origin", &base)).await, 200);
    assert_eq!(
        status(with("GET keys").header("sec-fetch-site", "same-site")).await,
        403
    );
    let (_, key) = new_key(&appliance, &[]).await;
    let forged = request(&base, "POST session").header("origin", "https://vornik.test");
    assert_eq!(status(forged.json(&json!({"key": key}))).await, 403);

    let host = format!("vornik.test:{}", base.rsplit_once(':').unwrap().1);
    let page = || {
        http_client()
            .get(format!("{base}/ui/"))
            .header("host", &host)
    };
    assert_eq!(status(page()).await, 403);
    assert_eq!(status(with("GET keys").header("host", &host)).await, 403);
    let by_key = request(&base, "GET projects").bearer_auth(&key);
    assert_eq!(status(by_key.header("host", &host)).await, 200);

    appliance.settings("server: {public_url: 'https://vornik.test/agents'}");
    appliance.reload().await;
    let served = page().send().await.unwrap().error_for_status().unwrap();
    // A proxy that compresses the page makes its tag weak.
    let tag = format!("W/{}", served.headers()["etag"].to_str().unwrap());
    assert_eq!(status(page().header("if-none-match", tag)).await, 304);
    assert_eq!(
        status(reload().header("origin", "https://vornik.test")).await,
        200
    );
    let link = appliance.ctl_json(&["ui"]).await;
    assert!(
        link["url"]
            .as_str()
            .unwrap()
            .starts_with("https://vornik.test/agents/ui/#")
    );
    let proxied = request(&base, "POST session").header("origin", "https://vornik.test");
    let response = proxied.json(&token_of(&link)).send().await.unwrap();
    assert!(
        response.headers()["set-cookie"]
            .to_str()
            .unwrap()
            .ends_with("; Secure")
    );
}
