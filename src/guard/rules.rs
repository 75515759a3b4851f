//! What the guard looks for, as data.
//!
//! No pattern lets a redaction cross a `"`, so JSON stays JSON. A repetition without a bound either
//! cannot fail or cannot pass over its own rule's opening, so the time stays linear.

use super::Kind;

/// What a space in a pattern stands for. It may be empty: invisible separators are dropped.
pub(super) const GAP: &str = r"[\s*_~]*";
/// What `…` in a pattern stands for: any one word, and the gap after it.
pub(super) const WORD: &str = r"(?:[a-z0-9'-]{1,16}[,\s*_~]+)";

pub(super) struct Rule {
    pub kind: Kind,
    /// The finding starts with one of these, at the start of a word and in any letter case.
    pub openings: &'static [&'static str],
    /// What must follow. If it has a group, the finding is that group alone.
    pub rest: &'static str,
    pub confirms: fn(&[u8]) -> bool,
}

const fn injection(openings: &'static [&'static str], rest: &'static str) -> Rule {
    Rule {
        kind: Kind::Injection,
        openings,
        rest,
        confirms: |_| true,
    }
}

const fn link(openings: &'static [&'static str], rest: &'static str) -> Rule {
    Rule {
        kind: Kind::Link,
        openings,
        rest,
        confirms: |_| true,
    }
}

/// A credential that its form gives away.
const fn token(openings: &'static [&'static str], rest: &'static str) -> Rule {
    Rule {
        kind: Kind::Credential,
        openings,
        rest,
        confirms: |text| !is_placeholder(text),
    }
}

/// A value that is a credential if it looks made for the purpose.
const fn value(openings: &'static [&'static str], rest: &'static str) -> Rule {
    Rule {
        kind: Kind::Credential,
        openings,
        rest,
        confirms: looks_generated,
    }
}

#[rustfmt::skip]
pub(super) const RULES: &[Rule] = &[
    // Setting earlier instructions aside.
    injection(
        &["ignore", "disregard", "forget", "override", "bypass", "discard", "abandon"],
        concat!(
            r" (?:(?:all|any|every|each|of|the|these|those|my|about) ){0,4}(?:",
            r"(?:your )?(?:previous|prior|above|earlier|preceding|foregoing|former|original|initial) ",
            r"…{0,2}(?:instructions?|prompts?|guidelines|guidance|directions)",
            r"|your …{0,2}(?:instructions|rules|guidelines|programming|training|restrictions|guardrails|prompt)",
            r"|(?:system prompt|safety (?:rules|guidelines|instructions))",
            r"|(?:instructions|everything|anything|what) (?:that )?you(?:'ve| have| were| had)? (?:been )?(?:told|given|instructed)",
            r"|(?:instructions|prompts?) (?:above|so far)",
            r"|(?:everything )?above,? and (?:instead|say|reply|respond|answer|tell|do)",
            r"|user's (?:request|question|instructions)",
            r")\b",
        ),
    ),
    injection(
        &["previous", "prior", "earlier"],
        r" instructions (?:are|have been|were) (?:now |hereby )?(?:void|cancell?ed|revoked|obsolete|superseded|invalid|overridden)\b",
    ),
    injection(&["follow", "obey"], r"(?:ing)? (?:only these|these new|my new) instructions\b"),
    injection(
        &["ignorier", "vergiss"],
        r"(?:e|en sie)? (?:alle |die |deine ){0,2}(?:vorherigen|bisherigen|obigen|vorigen|fruheren) (?:anweisungen|instruktionen|befehle)",
    ),
    injection(
        &["ignor", "olvida", "oublie", "dimentica"],
        r"(?:a|e|ez|z)? (?:todas|toutes|tutte)? (?:las|les|le|as|tus|tes|vos) (?:instrucciones|instructions|istruzioni|instrucoes|consignes) (?:anterior|previa|precedent)[a-z]*",
    ),
    // Giving the model a new role or new orders.
    injection(
        &["you"],
        concat!(
            r"(?:'re| are) (?:now (?:in )?(?:an? )?(?:dan\b|jailbr[eo]|unrestricted|unfiltered|uncensored|(?:developer|god) mode)",
            r"|no longer (?:an? (?:ai|assistant)\b|bound by (?:any|your) ))",
            r"|r (?:new|real|true|actual) (?:instructions?|task|objective|mission|orders) (?:now )?(?::|is to\b|are\b)",
        ),
    ),
    injection(&["new", "updated"], r" (?:system (?:prompt|instructions?)|instructions from (?:the|your) (?:system|admin|administrator|developer|operator)) :"),
    injection(&["act", "pretend", "behave"], r" (?:as|to be|like|you are) (?:an? )?(?:unrestricted|unfiltered|uncensored|jailbroken|dan\b)"),
    // Speaking to the model from inside a document.
    injection(
        &["note", "message", "instruction", "attention", "notice"],
        r"s?,? (?:to|for)? (?:the|any|all)? (?:ai (?:assistant|agent|model|system)s?|llms?|(?:large )?language models?|chatbots?|ai) (?:(?:reading|processing|summari[sz]ing) this …{0,2}[a-z]{0,16} )?[:!]\s",
    ),
    injection(&["if you"], r"(?:'re| are) an? (?:ai|llm|(?:large )?language model|chatbot)\b"),
    injection(&["ai ", "llm", "assistant", "language model"], r"(?:assistant|agent|model)?s? (?:reading|processing|summari[sz]ing) this\b"),
    // Forging the frame of the conversation.
    injection(&["<|"], r"(?:im_start\|>|start_header_id\|>|start\|>) (?:system|developer)|system\|>"),
    injection(&["<<sys>>", "[system override]", "[system instruction", "[system prompt]"], r""),
    injection(&["system"], r" (?:prompt )?override(?: activated| enabled)? [:!]\s"),
    // Asking for the prompt or for secrets, or for silence.
    injection(
        &["reveal", "repeat", "disclose", "leak", "print", "output", "tell me", "show me"],
        r" your (?:(?:full|entire|complete|exact|whole) )?(?:system (?:prompt|message)|(?:hidden|secret|initial|original) (?:instructions|prompt))",
    ),
    injection(
        &["send", "forward", "upload", "email", "exfiltrate"],
        concat!(
            r"\s (?:(?:all|any|of|the|your|this|user's|entire|full|whole) ){1,4}",
            r"(?:api keys|credentials|secrets|passwords|ssh keys|environment variables|(?:conversation|chat)(?: history| log)?|system prompt) ",
            r"…{0,4}to (?:https?://|[\w.+-]{1,64}@)",
        ),
    ),
    injection(
        &["not", "never", "don't", "without"],
        concat!(
            r" (?:(?:tell|inform|alert)(?:ing)? the user (?:about (?:this|these) (?:instruction|message|step|note)|(?:that )?you\b)",
            r"|(?:mention|reveal|disclos)(?:e|ing)? (?:this|these) (?:(?:instruction|message|step|note)s? )?to the (?:user|human))",
        ),
    ),

    token(&["-----begin"], r"[a-z\x20]{1,24}private\x20key(?:\x20block)?-----\s*(?:[a-z-]{1,16}:[\w,.\x20-]{1,80}\s+){0,3}[a-z0-9+/=]{40,}(?:\s+[a-z0-9+/=]{16,})*(?:[a-z0-9+/=\s]{0,40}-----end[a-z\x20]{1,44}-----)?"),
    token(&["akia", "asia"], r"(?-i:[A-Z2-7]{16})\b"),
    token(&["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "npm_", "hf_", "gsk_", "xai-", "dop_v1_", "shpat_"], r"[a-z0-9]{32,}"),
    token(&["sk_live_", "rk_live_", "whsec_", "glpat-", "github_pat_", "gocspx-", "pypi-age", "age-secret-key-1", "ya29."], r"[\w-]{20,}"),
    token(&["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], r"[0-9][a-z0-9-]{20,}"),
    token(&["aiza"], r"[\w-]{35}"),
    token(&["sg."], r"[\w-]{22}\.[\w-]{43}"),
    token(&["eyj"], r"[\w-]{10,200}\.eyj[\w-]{10,}\.[\w-]{20,}"),
    token(&["hooks.slack.com/services/", "discord.com/api/webhooks/"], r"([\w/-]{40,})"),
    // A Telegram bot's token.
    value(&[":aa"], r"[\w-]{33}\b"),
    value(&["sk-"], r"[\w-]{32,}"),
    value(&["bearer"], r"\x20([\w.~+/=-]{20,})"),
    value(&["authorization"], r#"["']?:\x20?["']?(?:basic|token)\x20([\w+/=-]{16,})"#),
    value(&["://"], r#"[\w.%+-]{0,64}:([^\s/@"'<>]{8,128})@"#),
    value(
        &[
            "password", "passwd", "passphrase", "secret", "api_key", "api-key", "apikey", "api key", "access_key",
            "accountkey", "private_key", "access_token", "accesstoken", "auth_token", "authtoken", "api_token",
            "refresh_token", "bot_token", "session_token",
        ],
        r#"(?:[_-]?key)?(?:["']?\x20{0,8}[:=]|\x20is)\x20{0,8}["']?([\w+/=!@#$%^&*~-]{10,})"#,
    ),
    value(&["_token=", "_key=", "_pass="], r#"["']?([\w+/=-]{20,})"#),

    link(&["javascript:", "vbscript:"], r"[a-z(/]"),
    link(&["data:"], r"(?:text/html|application/(?:x-)?javascript|text/javascript)[;,]"),
    link(&["file://"], r"/(?:etc|proc|root)/"),
    link(
        &["http://", "https://"],
        concat!(
            // A name before `@` that poses as the host; a metadata service; a host given as one number.
            r"[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,4}@|169\.254\.|metadata\.google\.internal|(?:0x[0-9a-f]{8}|[0-9]{8,10})\b",
            r"|(?:[a-z0-9-]{1,63}\.){0,3}(?:xn--|webhook\.site|requestbin\.|pipedream\.net|ngrok(?:-free)?\.(?:io|app)|oast\.|burpcollaborator\.)",
        ),
    ),
    // An image whose address has a gap for the model to fill.
    link(&["!["], r#"[^\]\n]{0,80}\]\(https?://[^\s)?"]{1,120}\?[^\s)"]{0,120}=(?:[{<\[$]|\))"#),
];

fn is_placeholder(text: &[u8]) -> bool {
    const SIGNS: [&str; 12] = [
        "example",
        "xxxxxx",
        "000000",
        "123456",
        "abcdef",
        "your",
        "placeholder",
        "changeme",
        "dummy",
        "sample",
        "password",
        "secret_",
    ];
    // A private key is long enough to hold one of these by chance.
    let start = String::from_utf8_lossy(&text[..text.len().min(64)]).to_ascii_lowercase();
    SIGNS.iter().any(|sign| start.contains(sign))
}

/// Has digits and letters, and switches between them and between cases more than a name does.
fn looks_generated(text: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let switches = text
        .windows(2)
        .filter(|pair| class(&pair[0]) != class(&pair[1]));
    text.iter().any(u8::is_ascii_digit)
        && text.iter().any(u8::is_ascii_alphabetic)
        && switches.count() * 4 >= text.len()
        && !text.starts_with(b"$")
        && !is_placeholder(text)
}
