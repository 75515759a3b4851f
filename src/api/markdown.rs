//! Markdown as HTML that can run no script and load nothing, whoever wrote it.

use std::collections::{HashMap, HashSet};

use ammonia::UrlRelative;
use axum::Json;
use pulldown_cmark::{Event, Tag, TagEnd};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApiError, access::Reader, extract::Body};
use crate::{
    refusal::Refusal,
    syntax::{Size, prose_events},
};

const LARGEST: Size = Size(512 << 10);
/// An HTML parser slows down with the square of the depth.
const DEEPEST: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Markdown {
    /// At most 512 KiB
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct CleanHtml {
    /// HTML in the text is shown as text, and a remote image as a link. Any other image has its
    /// path in `title`, and no `src`.
    html: String,
}

pub(super) async fn render(
    _: Reader,
    Body(Markdown { text }): Body<Markdown>,
) -> Result<Json<CleanHtml>, ApiError> {
    Ok(Json(CleanHtml {
        html: to_html(text).await?,
    }))
}

pub(super) async fn to_html(text: String) -> anyhow::Result<String> {
    Ok(tokio::task::spawn_blocking(move || convert(&text)).await??)
}

fn convert(text: &str) -> Result<String, Refusal> {
    if text.len() as u64 > LARGEST.0 {
        return Err(Refusal::TooLarge(format!("the text is over {LARGEST}")));
    }
    let (mut events, mut open) = (Vec::new(), Vec::<TagEnd>::new());
    for event in prose_events(text.trim_start_matches('\u{feff}')) {
        events.push(match event {
            Event::Start(tag) => {
                let tag = harmless(tag);
                open.push(tag.to_end());
                Event::Start(tag)
            }
            Event::End(end) => Event::End(open.pop().unwrap_or(end)),
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => {
                Event::HardBreak
            }
            Event::Html(html) | Event::InlineHtml(html) => Event::Text(html),
            Event::TaskListMarker(true) => Event::Text("☑ ".into()),
            Event::TaskListMarker(false) => Event::Text("☐ ".into()),
            event => event,
        });
        if open.len() > DEEPEST {
            return Err(Refusal::TooLarge(format!(
                "the text nests more than {DEEPEST} deep"
            )));
        }
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    let attributes = [
        ("a", vec!["href"]),
        ("img", vec!["alt"]),
        ("ol", vec!["start"]),
    ];
    Ok(ammonia::Builder::default()
        .tag_attributes(HashMap::from(
            attributes.map(|(tag, names)| (tag, HashSet::from_iter(names))),
        ))
        .url_schemes(HashSet::from(["http", "https", "mailto"]))
        .url_relative(UrlRelative::Deny)
        .set_tag_attribute_value("a", "target", "_blank")
        .clean(&html)
        .to_string())
}

fn harmless(tag: Tag<'_>) -> Tag<'_> {
    match tag {
        Tag::HtmlBlock => Tag::Paragraph,
        Tag::Image {
            link_type,
            dest_url,
            title,
            id,
        } if dest_url.contains(':') || dest_url.starts_with("//") => Tag::Link {
            link_type,
            dest_url,
            title,
            id,
        },
        Tag::Image {
            link_type,
            dest_url,
            id,
            ..
        } => Tag::Image {
            link_type,
            title: dest_url,
            dest_url: "".into(),
            id,
        },
        tag => tag,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::{prelude::*, test_runner::RngSeed};
    use regex::Regex;

    use super::convert;
    use crate::syntax::samples::{document, first_lost, jumble};

    static HARMLESS_TAG: LazyLock<Regex> = LazyLock::new(|| {
        let name = "p|h[1-6]|a|img|em|strong|del|code|pre|blockquote|[ou]l|\
                    li|[bh]r|table|thead|tbody|t[rhd]";
        let attribute = r#"(href="(https?|mailto):|(alt|title|start|rel|target)=")[^"]*""#;
        Regex::new(&format!("</?({name})( {attribute})*>")).unwrap()
    });

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_markdown_gives_a_tag_that_runs_or_loads_anything(markdown in jumble()) {
            let html = convert(&markdown).unwrap();
            prop_assert!(!HARMLESS_TAG.replace_all(&html, "").contains('<'), "{html}");
        }

        #[test]
        fn every_word_reaches_the_page((markdown, words) in document()) {
            prop_assert_eq!(first_lost(&words, &convert(&markdown).unwrap()), None);
        }
    }
}
