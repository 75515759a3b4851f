//! What the loader says about an `email` block.

use crate::harness::Appliance;

#[tokio::test]
async fn a_block_that_is_unsafe_or_incomplete_is_told_what_to_set() {
    let appliance = Appliance::without_model();
    let sending = "smtp_host: mail.example.test, from_address: bot@example.test";
    let receiving = format!("{sending}, imap_host: mail.example.test, imap_password_env: MAIL");
    for (block, status, words) in [
        (receiving.clone(), 1, "set `authserv_id`"),
        (format!("{receiving}, authserv_id: mx.test"), 0, ""),
        (
            format!("{receiving}, authserv_id: mx.test, allow_unauthenticated_senders: true"),
            1,
            "keep one",
        ),
        (
            format!("{sending}, imap_host: mail.test, authserv_id: mx.test"),
            1,
            "add `imap_password_env`",
        ),
        (
            format!("{sending}, imap_port: 143"),
            1,
            "no effect without `imap_host`",
        ),
        (
            format!("{sending}, smtp_username: bot"),
            1,
            "add `smtp_password_env`",
        ),
        (
            format!("{sending}, sender_allowlist: ['*@example.test']"),
            1,
            "not an email address",
        ),
        (format!("{sending}, smtp_tls: none"), 0, "unencrypted"),
        (
            "smtp_host: 'mail.test:587', from_address: bot@example.test".into(),
            1,
            "`smtp_port`",
        ),
        ("smtp_host: mail.example.test".into(), 0, "email is off"),
    ] {
        appliance.write("projects/assistant.yaml", format!("email: {{{block}}}"));
        let tree = appliance.tree();
        let validation = appliance
            .ctl(&["config", "validate", tree.to_str().unwrap()])
            .await;
        validation.exits(status).says(words);
    }
}
