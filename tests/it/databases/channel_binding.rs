//! URLs with `channel_binding`, as Neon gives them.

use crate::harness::{Appliance, Database, Output, run};

use super::start_tls_server;

const PASSWORD: &str = "only-for-this-test";

async fn assert_start_fails(url: &str) -> Output {
    let mut appliance = Appliance::without_model();
    appliance.env("VORNIK_DATABASE_URL", url);
    run(appliance.daemon_command()).await.exits(1)
}

/// Returns a database on a TLS server, and its URL in Neon's form.
async fn create_neon_style_database(appliance: &Appliance) -> (Database, String) {
    let (server, port) = start_tls_server(appliance.root()).await;
    let database = server.create("");
    database.sql(&format!("ALTER ROLE postgres PASSWORD '{PASSWORD}'"));
    let url = format!(
        "postgresql://postgres:{PASSWORD}@localhost:{port}/{}?sslmode=require&channel_binding=require",
        database.name()
    );
    (database, url)
}

#[tokio::test]
async fn channel_binding_require_connects_to_a_server_with_a_trusted_certificate() {
    let mut appliance = Appliance::without_model();
    let (database, url) = create_neon_style_database(&appliance).await;
    appliance.use_database(&database);
    appliance.env("VORNIK_DATABASE_URL", url);
    // Stands in for the system's authorities.
    appliance.env("SSL_CERT_FILE", appliance.root().join("certificate"));
    appliance.start().await;
    assert_eq!(database.sql("SELECT COUNT(*) FROM generations"), "1");
}

#[tokio::test]
async fn channel_binding_require_refuses_an_untrusted_certificate() {
    let appliance = Appliance::without_model();
    let (_database, url) = create_neon_style_database(&appliance).await;
    (assert_start_fails(&url).await)
        .says("invalid peer certificate")
        .says("enforced as sslmode=verify-full");
}

#[tokio::test]
async fn channel_binding_that_cannot_be_enforced_is_refused() {
    let database = Database::blank("");
    for (query, cause) in [
        ("channel_binding=require", "does not support TLS"),
        ("channel_binding=require&sslmode=disable", "needs TLS"),
        ("channel_binding=required", "require, prefer or disable"),
    ] {
        (assert_start_fails(&format!("{}&{query}", database.url())).await).says(cause);
    }
}

#[tokio::test]
async fn channel_binding_prefer_connects_without_tls() {
    let (mut appliance, database) = (Appliance::without_model(), Database::fresh());
    appliance.use_database(&database);
    let url = database.url() + "&channel_binding=prefer";
    appliance.env("VORNIK_DATABASE_URL", url);
    appliance.start().await;
    assert_eq!(database.sql("SELECT COUNT(*) FROM generations"), "1");
}
