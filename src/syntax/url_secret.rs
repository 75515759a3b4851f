//! Recognizes credentials in a URL.

use url::{Url, form_urlencoded};

use super::looks_like_secret;

/// Parameter names that always hold a credential, in addition to [`is_secret_name`].
const CREDENTIAL_NAMES: [&str; 7] = ["key", "sig", "jwt", "pwd", "pass", "passwd", "bearer"];
const CREDENTIAL_SUFFIXES: [&str; 5] = [
    "signature",
    "credential",
    "credentials",
    "secretkey",
    "subscriptionkey",
];
/// Name suffixes of harmless parameters too, such as `project_key=OPS`, so the value decides.
const AMBIGUOUS_SUFFIXES: [&str; 3] = ["key", "code", "auth"];

fn normalize_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

/// Returns whether a header, variable or parameter called `name` holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = normalize_name(name);
    [
        "token",
        "secret",
        "password",
        "apikey",
        "accesskey",
        "authorization",
    ]
    .iter()
    .any(|suffix| name.ends_with(suffix))
}

/// Returns whether any `name=value` pair of the percent-encoded `query` holds a credential.
pub(super) fn has_secret_parameter(query: &str) -> bool {
    form_urlencoded::parse(query.as_bytes()).any(|(name, value)| {
        let name = normalize_name(&name);
        let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
        is_literal(&value)
            && (is_secret_name(&name)
                || CREDENTIAL_NAMES.contains(&name.as_str())
                || has_suffix(&CREDENTIAL_SUFFIXES)
                || (has_suffix(&AMBIGUOUS_SUFFIXES) && looks_like_secret(&value))
                || value.starts_with("sk-"))
    })
}

/// False for an empty value, and for `$NAME`, which an MCP server's command may expand.
fn is_literal(value: &str) -> bool {
    !value.is_empty() && !value.starts_with('$')
}

/// Returns whether `text` is a URL, or `--flag=URL`, with a credential in its user information,
/// query or fragment.
pub fn is_url_with_secret(text: &str) -> bool {
    let text = text.trim();
    let flag_value = text.split_once('=').filter(|_| text.starts_with('-'));
    let text = flag_value.map_or(text, |(_, value)| value);
    // Prose that starts with a URL is not one, though the parser accepts it.
    let is_url = |url: &Url| url.has_authority() && !text.contains(char::is_whitespace);
    let Some(url) = Url::parse(text).ok().filter(is_url) else {
        return false;
    };
    // A token can replace the user name.
    looks_like_secret(url.username())
        || url.password().is_some_and(is_literal)
        || (url.query().into_iter().chain(url.fragment())).any(has_secret_parameter)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::{super::mask::mask_line, is_url_with_secret};

    #[test]
    fn credentials_are_detected_in_user_information_query_and_fragment() {
        for url in [
            "https://example.com/v1?key=abc",
            "https://example.com/v1?api-version=1&API-Key=abc",
            "https://example.com/v1?%6Bey=abc",
            "https://example.com/mcp?tavilyApiKey=abc",
            "https://example.com/mcp?code=a1b2c3d4e5f6a7b8c9",
            "https://example.com/mcp?X-Amz-Signature=abc",
            "https://example.com/mcp?k=sk-abc",
            "https://example.com/#access_token=abc",
            "https://a1b2c3d4e5f6a7b8c9@example.com/v1",
            "postgres://app:abc@example.com/main",
            "--url=https://example.com/mcp?token=abc",
        ] {
            assert!(is_url_with_secret(url), "{url}");
        }
    }

    #[test]
    fn harmless_urls_are_accepted() {
        for url in [
            "https://example.com/openai/v1?api-version=2025-04-01-preview",
            "https://example.com/mcp?project_ref=a1b2c3d4e5f6a7b8c9d0&read_only=true",
            "https://example.com/mcp?project_key=OPS&country_code=de&auth=oauth&max_tokens=5",
            "https://example.com/accounts/0123456789abcdef0123456789abcdef/v1",
            "https://example.com/mcp?key=",
            "https://example.com/mcp?key=${SEARCH_KEY}",
            "postgres://app@example.com/main",
            "https://org@dev.azure.com/org/project/_git/repository",
            "https://example.com then mail ops@example.com",
            "note: what does ?key=abc mean",
        ] {
            assert!(!is_url_with_secret(url), "{url}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_detected_parameter_is_masked_in_its_source_line(
            prefix in "([a-z]{1,5}=[a-z0-9]{0,5}&){0,3}",
            name in "(key|sig|SIG|s%69g|jwt|pass|X-Amz-Credential|access_token)",
            secret in "Z[A-Za-z0-9%/+=._~,-]{0,30}Z",
            suffix in "(&[a-z]{1,5}=[a-z0-9]{0,5}){0,3}",
        ) {
            let url = format!("https://example.com/v1?{prefix}{name}={secret}{suffix}");
            prop_assert!(is_url_with_secret(&url));
            let masked = mask_line(&format!("  endpoint: {url}"));
            prop_assert!(!masked.contains('Z'), "{masked}");
        }
    }
}
