//! The markdown that models write for people, as every chat and the console read it.

use pulldown_cmark::{Event, Options, Parser, TagEnd};

/// A `|` in a cell, as in `ls | wc`, gives its row more cells than the table has. GitHub drops
/// those, and here their text joins the last cell.
pub fn prose_events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let parser = Parser::new_ext(markdown, options);
    let mut events = parser.into_offset_iter().peekable();
    std::iter::from_fn(move || {
        let (event, own) = events.next()?;
        let surplus = match (&event, events.peek()) {
            (Event::End(TagEnd::TableCell), Some((Event::End(TagEnd::TableRow), row))) => {
                markdown.get(own.end..row.end).unwrap_or_default()
            }
            _ => "",
        };
        let surplus = surplus.trim_end().trim_end_matches(['|', ' ']);
        let surplus = (!surplus.is_empty()).then(|| Event::Text(format!(" {surplus}").into()));
        Some(surplus.into_iter().chain([event]))
    })
    .flatten()
}
