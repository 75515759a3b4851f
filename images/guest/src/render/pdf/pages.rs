//! Adds to finished pages what needs the whole document: inner links and page numbers.
//!
//! Left to Typst, either would cost a second layout of everything, and neither could cross parts.

use std::collections::HashMap;

use typst::introspection::Tag;
use typst::layout::{Frame, FrameItem, Point};
use typst::model::Destination;
use typst_layout::Page;

/// Every other tag keeps a copy of its element's content alive.
pub fn keep_only_anchor_tags(pages: &mut [Page]) {
    retain(pages, |item| match item {
        FrameItem::Tag(Tag::Start(element, _)) => element.label().is_some(),
        FrameItem::Tag(_) => false,
        _ => true,
    });
}

/// Points each link to `#name` at the element labelled `<name>`.
pub fn resolve_links(pages: &mut [Page]) {
    let mut anchors = HashMap::new();
    retain(pages, |item| {
        if let FrameItem::Tag(Tag::Start(element, _)) = item
            && let (Some(label), Some(location)) = (element.label(), element.location())
        {
            anchors
                .entry(label.resolve().to_string())
                .or_insert(location);
        }
        true
    });
    retain(pages, |item| {
        if let FrameItem::Link(destination, _) = item
            && let Destination::Url(url) = destination
            && let Some(name) = url.strip_prefix('#')
        {
            let Some(location) = anchors.get(name) else {
                return false;
            };
            *destination = Destination::Location(*location);
        }
        true
    });
}

pub fn overlay(pages: &mut [Page], mut layers: Vec<Page>) {
    keep_only_anchor_tags(&mut layers);
    for ((page, layer), number) in pages.iter_mut().zip(layers).zip(1..) {
        page.frame.push_frame(Point::zero(), layer.frame);
        page.number = number;
    }
}

fn retain(pages: &mut [Page], mut keep: impl FnMut(&mut FrameItem) -> bool) {
    fn walk(frame: &mut Frame, keep: &mut dyn FnMut(&mut FrameItem) -> bool) {
        frame.retain(|item| {
            let FrameItem::Group(group) = item else {
                return keep(item);
            };
            // A footnote names its mark's tag as its parent, and that tag does not stay.
            group.parent = None;
            walk(&mut group.frame, keep);
            true
        });
    }
    pages
        .iter_mut()
        .for_each(|page| walk(&mut page.frame, &mut keep));
}
