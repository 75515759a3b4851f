//! A reply's text while it is being written, without the reasoning that some servers put first.

use tokio::sync::watch;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Holds the text of the call in progress. Each call, and each retry, starts it afresh.
pub type Draft = watch::Sender<String>;

/// Follows one growing text, and looks at each byte once.
#[derive(Default)]
pub(super) struct Writer {
    read: usize,
    stage: Stage,
}

#[derive(Default)]
enum Stage {
    #[default]
    Opening,
    Thinking,
    Answering,
}

impl Writer {
    pub(super) fn show(&mut self, text: &str, draft: &Draft) {
        if draft.is_closed() {
            return;
        }
        let more = self.advance(text);
        draft.send_if_modified(|shown| {
            let more = match shown.is_empty() {
                true => more.trim_start(),
                false => more,
            };
            shown.push_str(more);
            !more.is_empty()
        });
    }

    /// The part of the answer that is new since the last call.
    fn advance<'t>(&mut self, text: &'t str) -> &'t str {
        loop {
            let rest = &text[self.read..];
            match self.stage {
                Stage::Opening if OPEN.starts_with(rest.trim_start()) => return "",
                Stage::Opening if rest.trim_start().starts_with(OPEN) => {
                    self.stage = Stage::Thinking;
                }
                Stage::Opening => self.stage = Stage::Answering,
                Stage::Thinking => {
                    let Some(end) = rest.find(CLOSE) else {
                        let unsure = rest.len().saturating_sub(CLOSE.len());
                        self.read += rest.floor_char_boundary(unsure);
                        return "";
                    };
                    self.read += end + CLOSE.len();
                    self.stage = Stage::Answering;
                }
                Stage::Answering => {
                    self.read = text.len();
                    return rest;
                }
            }
        }
    }
}

pub(super) fn clear(draft: &Draft) {
    draft.send_if_modified(|shown| !std::mem::take(shown).is_empty());
}

/// A finished text, without its reasoning.
pub(super) fn answer_in(text: &str) -> &str {
    match text.trim() {
        short if short.len() < OPEN.len() => short,
        _ => Writer::default().advance(text).trim(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watcher_sees_the_answer_grow_and_never_the_reasoning() {
        for (text, answer) in [
            ("\n<think>Är det så?</think>\n\nYes: é.", "Yes: é."),
            ("<b>Bold</b> and <think>", "<b>Bold</b> and <think>"),
            ("<think>never closed", ""),
        ] {
            let (draft, shown) = watch::channel(String::new());
            let mut writer = Writer::default();
            for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end)) {
                writer.show(&text[..end], &draft);
                assert!(answer.starts_with(shown.borrow().as_str()), "{text}");
            }
            assert_eq!(*shown.borrow(), answer);
            assert_eq!(answer_in(text), answer);
        }
    }
}
