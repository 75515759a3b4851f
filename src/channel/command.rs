//! The commands that a person can type on any channel.

use crate::store::{Channel, Control};

#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Help,
    New,
    Tasks,
    Upload {
        workflow: Option<&'a str>,
        prompt: &'a str,
    },
    Control(Control),
}

impl<'a> Command<'a> {
    /// `!` may stand for `/`, which Slack keeps for itself. An unknown name is ordinary text, and
    /// so is a command that is followed by more words than it takes.
    pub fn parse(channel: Channel, text: &'a str) -> Option<Self> {
        // A command that was copied from a message may still have its backticks.
        let text = text
            .trim_start()
            .trim_start_matches('`')
            .strip_prefix(['/', '!'])?;
        let (name, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        let first_line = rest.lines().next().unwrap_or_default();
        // In a mail, a signature may follow the command's line.
        let arguments = if channel == Channel::Email {
            first_line
        } else {
            rest
        };
        let word_count = arguments.split_whitespace().take(2).count();
        let (argument, comment) = first_word(first_line);
        let argument = argument.trim_matches(['`', '.']);
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let decide = |approved| match given(argument) {
            Some(approval) => Self::Control(Control::Decide {
                approval,
                approved,
                comment: given(comment),
            }),
            None => Self::Help,
        };
        Some(match name.trim_end_matches('`').to_lowercase().as_str() {
            "help" | "start" if word_count == 0 => Self::Help,
            // A Telegram deep link sends `/start` with a one-word payload.
            "start" if word_count == 1 && channel == Channel::Telegram => Self::Help,
            "new" if word_count == 0 => Self::New,
            "tasks" if word_count == 0 => Self::Tasks,
            "upload" => {
                let (first, after) = first_word(rest);
                let workflow = first.strip_prefix("workflow=");
                let prompt = if workflow.is_some() {
                    after
                } else {
                    rest.trim()
                };
                Self::Upload { workflow, prompt }
            }
            "cancel" if word_count == usize::from(!argument.is_empty()) => {
                Self::Control(Control::Cancel {
                    task_id: given(argument),
                })
            }
            "approve" => decide(true),
            "reject" => decide(false),
            _ => return None,
        })
    }
}

/// Each button of an approval: its label, and the command that pressing it stands for.
pub(super) fn buttons(approval: &str) -> [(&'static str, String); 2] {
    [
        ("Approve", format!("approve {approval}")),
        ("Reject", format!("reject {approval}")),
    ]
}

/// The decision in a pressed button's value, which anyone's client could have made up.
pub(super) fn pressed(value: &str) -> Option<Control> {
    match Command::parse(Channel::Api, &format!("/{value}"))? {
        Command::Control(decision @ Control::Decide { .. }) => Some(decision),
        _ => None,
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_with_more_words_than_it_takes_is_a_message() {
        fastrand::seed(12);
        for _ in 0..500 {
            let name =
                fastrand::choice(["new", "NEW", "tasks", "help", "start", "cancel"]).unwrap();
            let mut text = format!("{}{name}", fastrand::choice(["/", "!", " `!"]).unwrap());
            assert!(
                Command::parse(Channel::Slack, &format!("{text} \n")).is_some(),
                "{text}"
            );
            for _ in 0..fastrand::usize(2..6) {
                text += fastrand::choice([" ", "\n", "\r\n", "\t", "\u{a0}"]).unwrap();
                text += fastrand::choice(["idea", "the", "launch.", "é"]).unwrap();
            }
            for channel in [Channel::Api, Channel::Slack, Channel::Telegram] {
                assert_eq!(Command::parse(channel, &text), None, "{text:?}");
            }
        }
    }

    #[test]
    fn a_signature_may_follow_a_command_only_in_a_mail() {
        let text = "/new\n\nSent from my phone";
        assert_eq!(Command::parse(Channel::Email, text), Some(Command::New));
        assert_eq!(Command::parse(Channel::Telegram, text), None);
        assert_eq!(Command::parse(Channel::Email, "/new idea\n"), None);
    }
}
