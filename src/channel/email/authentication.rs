//! Reads the receiving server's verdict on a sender from `Authentication-Results` (RFC 8601).
//!
//! A sender can write such headers too, and can put text of their own into the server's comments
//! and quoted strings. So only the topmost header with the server's name counts, and only its
//! structure.

/// Why the sender is not proved, for the log.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Unproved {
    #[error("it has no Authentication-Results header from `{0}` (see `authserv_id`)")]
    NoVerdict(String),
    #[error("its Authentication-Results header is malformed")]
    Malformed,
    #[error("the mail server reports no DMARC pass for {0}")]
    NoPass(String),
}

#[derive(Debug, PartialEq)]
enum Token {
    Word(String),
    Equals,
}

type Clause = Vec<Token>;

/// `headers` are the values, from the top of the mail down.
pub(super) fn verify<'h>(
    headers: impl IntoIterator<Item = &'h str>,
    authserv_id: &str,
    domain: &str,
) -> Result<(), Unproved> {
    let (clauses, is_balanced) = (headers.into_iter().map(clauses))
        .find(|(clauses, _)| is_word(clauses[0].first(), authserv_id))
        .ok_or_else(|| Unproved::NoVerdict(authserv_id.into()))?;
    if !is_balanced {
        return Err(Unproved::Malformed);
    }
    let mut verdicts = clauses[1..].iter().filter(|clause| is_dmarc(clause));
    // A second verdict is one that was smuggled in, and nothing tells which.
    match (verdicts.next(), verdicts.next()) {
        (Some(verdict), None) if passes_for(verdict, domain) => Ok(()),
        _ => Err(Unproved::NoPass(domain.into())),
    }
}

fn is_word(token: Option<&Token>, expected: &str) -> bool {
    matches!(token, Some(Token::Word(word)) if word.eq_ignore_ascii_case(expected))
}

fn is_dmarc(clause: &Clause) -> bool {
    is_word(clause.first(), "dmarc") || is_word(clause.first(), "dmarc/1")
}

fn passes_for(verdict: &Clause, domain: &str) -> bool {
    let mut domains = (verdict.windows(3))
        .filter(|pair| is_word(pair.first(), "header.from") && pair[1] == Token::Equals)
        .peekable();
    verdict.get(1) == Some(&Token::Equals)
        && is_word(verdict.get(2), "pass")
        && domains.peek().is_some()
        && domains.all(|pair| is_word(pair.last(), domain))
}

/// Splits at `;` and drops comments. Also says whether every comment and string was closed.
fn clauses(header: &str) -> (Vec<Clause>, bool) {
    let (mut clauses, mut clause, mut word) = (Vec::new(), Vec::new(), String::new());
    let (mut depth, mut is_quoted, mut is_balanced) = (0_usize, false, true);
    let mut characters = header.chars().chain([' ']);
    while let Some(character) = characters.next() {
        match character {
            '\\' if is_quoted => word.extend(characters.next()),
            '\\' if depth > 0 => _ = characters.next(),
            '"' if depth == 0 => is_quoted = !is_quoted,
            _ if is_quoted => word.push(character),
            ')' if depth > 0 => depth -= 1,
            '(' if depth > 0 => depth += 1,
            _ if depth > 0 => {}
            '(' | ')' | ';' | '=' | ' ' | '\t' | '\r' | '\n' => {
                if !word.is_empty() {
                    clause.push(Token::Word(std::mem::take(&mut word)));
                }
                match character {
                    '(' => depth = 1,
                    ')' => is_balanced = false,
                    ';' => clauses.push(std::mem::take(&mut clause)),
                    '=' => clause.push(Token::Equals),
                    _ => {}
                }
            }
            _ => word.push(character),
        }
    }
    clauses.push(clause);
    (clauses, is_balanced && depth == 0 && !is_quoted)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const PASS: &str = "mx.test; dmarc=pass header.from=example.com";

    fn is_proved(headers: &[&str]) -> bool {
        verify(headers.iter().copied(), "mx.test", "example.com").is_ok()
    }

    #[test]
    fn a_pass_is_read_however_the_server_spells_it() {
        for header in [
            PASS,
            "MX.Test 1; DMARC = Pass header.from = \"Example.COM\";",
            "(a (b)) mx.test;\r\n\tdkim=pass header.b=Ab/c+d==;\r\n\tspf=pass (a; b) smtp.mailfrom=a=b@example.com;\r\n\tdmarc=pass (p=NONE sp=NONE) header.from=example.com",
        ] {
            assert!(is_proved(&["other.test; dmarc=fail", header]), "{header}");
        }
    }

    #[test]
    fn nothing_but_one_pass_for_the_senders_domain_proves_a_sender() {
        for header in [
            "",
            "mx.test; none",
            "mx.test; dmarc=pass",
            "mx.test; dmarc=pass header.from=example.com.other.test",
            "mx.test; dmarc=passed header.from=example.com",
            "mx.test; spf=pass smtp.mailfrom=example.com; dkim=pass header.d=example.com",
            "mx.test; dmarc=pass header.from=example.com; dmarc=fail header.from=example.com",
            "mx.test; dmarc=pass header.from=example.com (; dmarc=fail",
            "mx.test.other.test; dmarc=pass header.from=example.com",
        ] {
            assert!(!is_proved(&[header]), "{header}");
        }
    }

    fn noise() -> impl Strategy<Value = String> {
        let piece = r#"[;=()"\\ é]|dmarc|pass|; dmarc=pass header\.from=example\.com"#;
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn escaped_text_in_a_comment_or_string_never_changes_the_verdict(
            noise in noise(),
            result in "pass|fail|none",
        ) {
            let escaped = noise.replace('\\', r"\\").replace('"', "\\\"").replace('(', r"\(").replace(')', r"\)");
            let header = format!(
                "mx.test; spf=pass ({escaped}) smtp.mailfrom=\"{escaped}\"@x.test; dmarc={result} header.from=example.com"
            );
            prop_assert_eq!(is_proved(&[&header]), result == "pass");
        }

        #[test]
        fn unescaped_text_and_lower_headers_never_turn_a_failure_into_a_pass(noise in noise()) {
            let header = format!("mx.test; spf=pass smtp.mailfrom={noise}; dmarc=fail header.from=example.com");
            prop_assert!(!is_proved(&[&header, PASS]));
        }
    }
}
