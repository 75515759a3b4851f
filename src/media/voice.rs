//! Voice notes to text, and replies to voice notes.

use pulldown_cmark::{Event, Tag, TagEnd};
use tokio::io::AsyncRead;

use super::job::Workshop;
use crate::{
    config::Feature,
    sandbox::wire::{Failure, Work},
    syntax::prose_events,
};

/// Bytes: about two minutes of speech, which one CPU makes well within `voice_tts`'s time.
const LONGEST_SPOKEN: usize = 2000;

/// For 1600 bytes of 16-bit mono at 16 kHz.
const WAV_HEADER: &[u8] =
    b"RIFF\x64\x06\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x80\x3e\0\0\0\x7d\0\0\x02\0\x10\0data\x40\x06\0\0";

impl Workshop<'_> {
    /// Empty if nothing was said.
    pub async fn listen(&self, note: impl AsyncRead + Unpin, size: u64) -> Result<String, Failure> {
        self.check(Feature::VoiceStt, &[], size).await?;
        let work = self.transcription(Feature::VoiceStt);
        let input = self.sandbox.input(note).await?;
        Ok(self.run(Feature::VoiceStt, &input, work).await?.text())
    }

    /// Ogg/Opus. None if the markdown has no words to say.
    pub async fn speak(&self, markdown: &str) -> Result<Option<Vec<u8>>, Failure> {
        let words = spoken(markdown);
        if !words.chars().any(char::is_alphanumeric) {
            return Ok(None);
        }
        (self.check(Feature::VoiceTts, &[], words.len() as u64)).await?;
        let input = self.sandbox.input(words.as_bytes()).await?;
        let speech = self.run(Feature::VoiceTts, &input, Work::Speak).await?;
        Ok(Some(speech.bytes))
    }

    /// Runs a speech feature on a fixture, which proves its model.
    pub async fn try_model(&self, feature: Feature) -> Result<(), Failure> {
        if feature == Feature::VoiceTts {
            return self.speak("Hello.").await.map(drop);
        }
        let silence = [WAV_HEADER, &[0; 1600]].concat();
        let input = self.sandbox.input(silence.as_slice()).await?;
        let work = self.transcription(feature);
        self.run(feature, &input, work).await.map(drop)
    }

    /// For a voice note or a recording.
    pub(super) fn transcription(&self, feature: Feature) -> Work {
        let language = match feature {
            Feature::VoiceStt => {
                (self.settings.voice.stt.as_ref()).and_then(|it| it.language.as_ref())
            }
            _ => self.settings.extractors.audio.language.as_ref(),
        };
        Work::Transcribe {
            language: language.map_or("auto", String::as_str).into(),
            timestamps: feature != Feature::VoiceStt,
        }
    }
}

/// The words without markup or code blocks, a line for each block, ending with a whole sentence.
fn spoken(markdown: &str) -> String {
    let (mut words, mut is_code) = (String::new(), false);
    for event in prose_events(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) | Event::Code(text) if !is_code => words += &text,
            Event::SoftBreak | Event::End(TagEnd::TableCell) => words.push(' '),
            Event::HardBreak
            | Event::Start(Tag::Item | Tag::TableRow | Tag::TableHead)
            | Event::Start(Tag::Paragraph | Tag::Heading { .. }) => words.push('\n'),
            _ => {}
        }
    }
    if words.len() > LONGEST_SPOKEN {
        words.truncate(words.floor_char_boundary(LONGEST_SPOKEN));
        let last_stop = words.rfind(['.', '!', '?', '。', '\n']);
        let end = last_stop.filter(|&end| end > LONGEST_SPOKEN / 2);
        words.truncate(end.unwrap_or(words.len()));
    }
    words.trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_code_and_addresses_are_not_spoken_and_a_long_reply_stops_at_a_sentence() {
        let markdown =
            "# Plan\n\nSee **the** [map](https://example.com).\n\n```\nx\n```\n- [x] a\n- b";
        assert_eq!(spoken(markdown), "Plan\nSee the map.\na\nb");
        let long = spoken(&"This is a sentence. ".repeat(500));
        assert!(long.len() <= LONGEST_SPOKEN && long.ends_with("a sentence"));
    }
}
