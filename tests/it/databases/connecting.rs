//! Reaching a database, and what is done to it at the first start.

use std::fs;

use futures_util::future::join_all;
use serde_json::json;

use super::{database_check, start_tls_server};
use crate::harness::{Appliance, Database, FakeEmbeddings, Output, eventually, run};

const PASSWORD: &str = "only-for-this-test";

async fn refused(appliance: &Appliance, url: &str) -> Output {
    let mut daemon = appliance.daemon_command();
    daemon.args(["--database-url", url]);
    let output = run(daemon).await.exits(1);
    assert!(!output.stderr.contains(PASSWORD), "{output}");
    output
}

#[tokio::test]
async fn a_database_that_cannot_be_used_is_refused_with_the_cause() {
    let mut appliance = Appliance::without_model();
    let (ascii, sound) = (
        Database::blank("TEMPLATE template0 ENCODING 'SQL_ASCII'"),
        Database::blank(""),
    );
    let with_password = |database: &Database| format!("{}&password={PASSWORD}", database.url());
    for (url, cause) in [
        (
            with_password(&sound).replace("postgres:", "mysql:"),
            "it must be postgres://",
        ),
        (
            with_password(&sound) + "&sslmod=require",
            "unknown parameter",
        ),
        (with_password(&sound) + "&dbname=absent", "does not exist"),
        (
            with_password(&sound) + "&port=1",
            "cannot use PostgreSQL at /tmp/",
        ),
        (with_password(&ascii), "encoding is SQL_ASCII"),
    ] {
        refused(&appliance, &url).await.says(cause);
    }
    assert!(!appliance.state().join("vornik.db").exists());

    appliance.stay_local();
    appliance.start().await;
    appliance.stop().await;
    (refused(&appliance, &sound.url()).await).says("vornikctl move");
}

#[tokio::test]
async fn an_ordinary_role_works_over_verified_tls_and_gains_pgvector_later() {
    let embeddings = FakeEmbeddings::start();
    let mut appliance = Appliance::without_model();
    let root = appliance.root().display().to_string();
    let (server, port) = start_tls_server(appliance.root()).await;
    let database = server.create("");
    let name = database.name();
    database.sql(&format!(
        "CREATE ROLE vornik LOGIN PASSWORD '{PASSWORD}'; ALTER DATABASE {name} OWNER TO vornik"
    ));
    let unknown_issuer =
        format!("postgres://vornik:{PASSWORD}@localhost:{port}/{name}?sslmode=verify-full");
    let url = format!("{unknown_issuer}&sslrootcert={root}/certificate");
    refused(&appliance, &unknown_issuer)
        .await
        .says("certificate");
    let wrong = url.replace('@', "-not@");
    (refused(&appliance, &wrong).await).says("password authentication failed");

    let file = appliance.secret("database-url", &format!("{url}\r\n"));
    appliance.stay_local();
    appliance.env("VORNIK_DATABASE_URL_FILE", &file);
    appliance.project("a", "{}");
    let memory = json!({"embedding_endpoint": embeddings.endpoint(), "embedding_model": "small"});
    appliance.settings(json!({"memory": memory}));
    appliance.start().await;
    for note in ["red apples", "green pears", "blue plums"] {
        appliance
            .ctl_json(&["memory", "save", "-p", "a", note])
            .await;
    }
    let finds_by_meaning = async |appliance: &Appliance| {
        let search = ["memory", "search", "-p", "a", "-q", "green"];
        let found = appliance.ctl_json(&search).await;
        let results = found["results"].as_array().unwrap();
        found["tier"] == "semantic" && results.len() == 3 && results[0]["text"] == "green pears"
    };
    eventually("vectors", async || finds_by_meaning(&appliance).await).await;
    let check = database_check(&appliance, &[]).await;
    assert!(check["fix"].as_str().unwrap().contains("CREATE EXTENSION"));

    let store = vornik::store::Store::connect(&url.into()).await.unwrap();
    let idle = sqlx::query_scalar::<_, String>("SHOW tcp_keepalives_idle");
    assert_eq!(
        idle.fetch_one(store.postgres().unwrap()).await.unwrap(),
        "30"
    );

    database.sql("CREATE EXTENSION vector");
    appliance.restart().await;
    assert!(finds_by_meaning(&appliance).await);
    assert_eq!(embeddings.times_embedded("small", "green pears"), 1);
    assert_eq!(database.sql("SELECT COUNT(direction) FROM embeddings"), "3");

    appliance.stop().await;
    let offline = ["--database-url-file", file.to_str().unwrap()];
    assert_eq!(database_check(&appliance, &offline).await["outcome"], "ok");
    database.sql("ALTER ROLE vornik SET synchronous_commit = off");
    let check = database_check(&appliance, &offline).await;
    assert_eq!(check["fix"], "set synchronous_commit = on");
    assert!(!appliance.log().contains(PASSWORD));
}

#[tokio::test]
async fn nodes_that_start_together_migrate_once() {
    let database = Database::blank("");
    for store in join_all((0..6).map(|_| database.store())).await {
        assert!(store.has_pgvector().await.unwrap());
    }
    assert_eq!(database.sql("SELECT COUNT(*) FROM chunking"), "1");
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_untouched() {
    for database in [None, Some(Database::fresh())] {
        let mut appliance = Appliance::without_model();
        match &database {
            Some(database) => appliance.use_database(database),
            None => appliance.stay_local(),
        }
        appliance.start().await;
        appliance.stop().await;
        // This also leaves a migration to be run, which must not be.
        let newer =
            "UPDATE _sqlx_migrations SET version = 9999 WHERE version = 45; DROP TABLE found_tools";
        appliance.execute(newer).await;
        if database.is_none() {
            appliance.execute("PRAGMA journal_mode = DELETE").await;
        }
        let content = || match &database {
            Some(database) => database
                .sql("SELECT to_regclass('found_tools'), * FROM _sqlx_migrations")
                .into_bytes(),
            None => fs::read(appliance.state().join("vornik.db")).unwrap(),
        };
        let before = content();
        let output = run(appliance.daemon_command()).await;
        output.exits(1).says("from a newer release");
        assert!(content() == before);
    }
}
