//! What a plan says about an edit.

use vornik::config::changes;

use super::tree;

fn plan(old: &[(&str, &str)], new: &[(&str, &str)]) -> String {
    changes(&tree(old), &tree(new))
        .iter()
        .map(|change| format!("{change}\n"))
        .collect()
}

#[test]
fn each_changed_key_is_listed_with_how_it_applies() {
    let bot = "telegram: { bot_token_env: A, sender_allowlist: [1] }\n\
               schedules: [{ name: daily, cron: 0 9 * * *, prompt: Hi }]";
    let edited = "telegram: { bot_token_env: B, sender_allowlist: [1, 2] }\n\
                  schedules: [{ name: daily, cron: 0 8 * * *, prompt: Hi }]";
    let settings = "server: { address: '127.0.0.1:9' }\nruntime: { image: other, memory: 1024MiB }\n\
                    sandbox_tools: { limits: { render: 2GiB } }";
    let workflow = "---\nname: research\ndescription: d\nversion: 2.0\n---\n## Prompts\n### a\nGo.";
    let old = [("projects/a.yaml", bot), ("projects/gone.yaml", "")];
    let new = [
        ("vornik.yaml", settings),
        ("projects/a.yaml", edited),
        ("projects/new.yaml", bot),
        ("projects/plain.yaml", ""),
        ("swarms/crew.md", "---\nroles: [{ name: chief }]\n---\n"),
        ("workflows/mine.md", workflow),
    ];
    insta::assert_snapshot!("plan", plan(&old, &new));
}

#[test]
fn a_widening_is_judged_by_its_effect() {
    for (old, new, widens) in [
        ("", "permissions: { allowedTools: [run_shell] }", true),
        ("", "permissions: { allowedTools: [file_read] }", false),
        (
            "",
            "permissions: { allowedTools: [run_shell], deniedTools: ['run_*'] }",
            false,
        ),
        (
            "permissions: { allowedTools: ['*'] }",
            "permissions: { allowedTools: [run_shell] }",
            false,
        ),
        ("permissions: { deniedTools: [file_write] }", "", true),
        ("", "telegram: { bot_token_env: A }", false),
        (
            "",
            "telegram: { bot_token_env: A, sender_allowlist: [1] }",
            true,
        ),
        ("", "runtime: { network: true }", true),
        ("runtime: { network: true }", "", false),
        ("web_fetch: { allowed_domains: [a.org] }", "", true),
        (
            "web_fetch: { allowed_domains: [a.org] }",
            "web_fetch: { allowed_domains: [www.A.org] }",
            false,
        ),
        (
            "web_fetch: { allowed_domains: [a.org] }",
            "web_fetch: { allowed_domains: [aa.org] }",
            true,
        ),
        ("", "web_fetch: { allow_private_addresses: true }", true),
    ] {
        let plan = plan(&[("projects/a.yaml", old)], &[("projects/a.yaml", new)]);
        assert_eq!(plan.contains("WIDENS"), widens, "{plan}");
    }
}

#[test]
fn a_new_address_for_secrets_or_conversations_is_a_widening() {
    let (settings, project) = ("vornik.yaml", "projects/a.yaml");
    let chat = |host: &str| format!("chat: {{ model: m, endpoint: 'https://{host}' }}");
    let listen = |address: &str| format!("server: {{ address: '{address}' }}");
    let bot = |more: &str| format!("telegram: {{ bot_token_env: A, {more} }}");
    let mail = |more: &str| format!("email: {{ from_address: a@example.com, {more} }}");
    let daily = |more: &str| {
        bot("") + &format!("\nschedules: [{{ name: a, cron: 0 9 * * *, prompt: Hi, {more} }}]")
    };
    let elsewhere = bot("api_url: 'https://b.example'");
    for (path, old, new, widens) in [
        (settings, chat("a.example"), chat("b.example"), true),
        (settings, chat("a.example"), String::new(), false),
        (settings, listen("127.0.0.1:1"), listen("0.0.0.0:1"), true),
        (settings, listen("0.0.0.0:1"), listen("0.0.0.0:2"), false),
        (project, bot(""), elsewhere.clone(), true),
        (project, elsewhere.clone(), bot(""), false),
        (project, mail("smtp_host: a"), mail("smtp_host: b"), true),
        (
            project,
            mail("smtp_host: a"),
            mail("smtp_host: a, smtp_tls: none"),
            true,
        ),
        (
            project,
            daily(""),
            daily("destination: { telegram: 1 }"),
            true,
        ),
    ] {
        let plan = plan(&[(path, &old)], &[(path, &new)]);
        assert_eq!(plan.contains("WIDENS"), widens, "{plan}");
    }
    assert!(plan(&[], &[(project, &elsewhere)]).contains("WIDENS"));
}

#[test]
fn a_workflow_that_no_longer_asks_for_approval_is_a_widening() {
    let [asks, does_not] = ["approval", "agent"].map(|kind| {
        let steps = format!("steps: {{ last: {{ type: {kind}, prompt: Publish it }} }}");
        format!("---\nname: w\ndescription: d\nversion: 1.0\n{steps}\n---\n")
    });
    let path = "workflows/w.md";
    assert!(plan(&[(path, &asks)], &[(path, &does_not)]).contains("WIDENS"));
    assert!(!plan(&[(path, &does_not)], &[(path, &asks)]).contains("WIDENS"));
}

#[test]
fn a_shell_limit_restarts_the_mcp_servers_that_inherit_it() {
    for (server, restarts) in [
        ("image: docs", true),
        ("image: docs, memory: 64MiB", false),
        ("url: 'https://docs.example'", false),
    ] {
        let text = format!("mcp: {{ servers: [{{ name: docs, {server} }}] }}");
        let project = ("projects/a.yaml", text.as_str());
        let settings = ("vornik.yaml", "runtime: { memory: 3GiB }");
        let plan = plan(&[project], &[project, settings]);
        assert_eq!(plan.contains("restarts the MCP server"), restarts, "{plan}");
    }
}
