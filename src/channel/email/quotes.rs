//! Cuts the quoted history and the signature off a reply, since the conversation has the history.

use std::sync::LazyLock;

use regex::Regex;

/// How Outlook and its like open the unquoted copy of the earlier mail, in common languages.
static COPY: LazyLock<Regex> = LazyLock::new(|| {
    let from = "From|Von|De|Da|Od|Van|Från|Fra|От";
    let sent = "Sent|Date|Gesendet|Datum|Envoyé|Enviado|Enviado el|Enviada em|Inviato|Odesláno|Wysłano|Verzonden|Skickat|Sendt|Отправлено";
    let titled = r"-{3,} ?(?:Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original|Původní (?:zpráva|e-mail)) ?-{3,}";
    let headers = format!(r"(?:[-_─]{{8,}}\n+)?\**(?:{from}) ?:.*\n\**(?:{sent}) ?:");
    Regex::new(&format!("(?m)^(?:{titled}|{headers})")).expect("a constant pattern")
});

/// Quotes that are answered line by line stay, and so does a mail that is nothing but a quote.
pub(super) fn trim(text: &str) -> &str {
    let mut own = COPY.find(text).map_or(text, |copy| &text[..copy.start()]);
    if let Some(signature) = own.rfind("\n-- \n") {
        own = &own[..signature];
    }
    let own = without_opening_quote(without_closing_quote(own)).trim();
    if own.is_empty() { text.trim() } else { own }
}

fn is_quoted(line: &str) -> bool {
    line.starts_with('>')
}

fn is_quoted_or_blank(line: &&str) -> bool {
    is_quoted(line) || line.trim().is_empty()
}

/// "On 2 Jan 2027, Pat <pat@example.com> wrote:" in any language: a date or an address, and a colon.
fn is_attribution(text: &str) -> bool {
    static DATED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[^ ]@[^ ]|[0-9]:[0-9]{2}|20[0-9]{2}|wrote:").expect("a constant pattern")
    });
    text.trim_end().ends_with([':', '：']) && DATED.is_match(text)
}

fn split_last_line(text: &str) -> (&str, &str) {
    text.rsplit_once('\n').unwrap_or(("", text))
}

/// A quote with no attribution is one that the writer pasted, and stays.
fn without_closing_quote(text: &str) -> &str {
    let tail = text
        .split_inclusive('\n')
        .rev()
        .take_while(is_quoted_or_blank);
    let (own, quote) = text.split_at(text.len() - tail.map(str::len).sum::<usize>());
    if quote.trim().is_empty() {
        return text;
    }
    let own = own.trim_end();
    let (above, last) = split_last_line(own);
    let (above_both, previous) = split_last_line(above);
    // A long attribution is wrapped, and is then a paragraph of two lines.
    let is_wrapped = split_last_line(above_both).1.trim().is_empty()
        && !above_both.is_empty()
        && is_attribution(&format!("{previous}:"));
    match () {
        () if is_wrapped && last.ends_with(':') => above_both,
        () if is_attribution(last) => above,
        () => text,
    }
}

/// For those who write below the quote.
fn without_opening_quote(text: &str) -> &str {
    let Some((first, rest)) = text.trim_start().split_once('\n') else {
        return text;
    };
    let head = rest.split_inclusive('\n').take_while(is_quoted_or_blank);
    let (quote, own) = rest.split_at(head.map(str::len).sum());
    let is_history = is_attribution(first) && !quote.trim().is_empty();
    if is_history && !own.lines().any(is_quoted) {
        own
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const OPENINGS: [&str; 5] = [
        "On Sat, 2 Jan 2027 at 12:00, Bot <bot@example.com> wrote:",
        "On Sat, 2 Jan 2027 at 12:00, The Assistant <\nbot@example.com> wrote:",
        "On Sat, 2 Jan 2027 at 12:00, The Assistant <bot@example.com>\nwrote:",
        "Am 02.01.27 um 12:00 schrieb Bot:",
        "so 2. 1. 2027 v 12:00 odesílatel Bot napsal:",
    ];

    #[test]
    fn what_the_writer_chose_to_quote_stays() {
        for text in [
            "Translate this:\n\n> Dobrý den",
            "On 2 Jan 2027 Bot wrote:\n> Tea?\n\nYes.\n\n> Milk?\n\nNo.",
            "> only a quote",
            "Book a train.\nFrom: Prague\nTo: Vienna",
        ] {
            assert_eq!(trim(text), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_reply_is_recovered_from_every_style_of_quoting(
            own in "[a-zé你][a-z ,?]{0,30}[.?](\n{1,2}[a-z][a-z :]{0,30}\\.){0,3}",
            history in "[a-z][a-z >:@\n]{0,80}",
            opening in prop::sample::select(&OPENINGS[..]),
            signature in "(\n-- \nPat\n)?",
        ) {
            let quoted: String = history.lines().map(|line| format!("> {line}\n")).collect();
            for mail in [
                format!("{own}\n{signature}\n{opening}\n\n{quoted}"),
                format!("{own}\n\n{opening}\n{quoted}{signature}"),
                format!("{}\n{quoted}\n{own}\n{signature}", OPENINGS[0]),
                format!("{own}\n{signature}\n-----Original Message-----\n{history}"),
                format!("{own}\n\n________________\nFrom: Bot\nSent: Saturday\n\n{history}"),
            ] {
                prop_assert_eq!(trim(&mail), &own, "{}", mail);
            }
        }

        #[test]
        fn trimming_never_invents_text_or_leaves_none(text in "([>: é\n]|-- \n|12:00|From:|Sent:){0,40}") {
            prop_assert!(text.contains(trim(&text)));
            prop_assert_eq!(trim(&text).is_empty(), text.trim().is_empty());
        }
    }
}
