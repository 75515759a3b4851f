//! The HTML writer: one page that loads nothing and runs nothing.

use super::document::{
    Alignment, Block, CodeLine, Content, Direction, Document, Link, List, Row, Span, Table, by_link,
};
use super::escape::escape;
use super::markdown::highlight::TOKENS;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn page(document: &Document) -> String {
    let mut page = Page(format!(
        "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta name=\"referrer\" content=\"no-referrer\">\n\
         <title>{}</title>\n<style>\n{}{}</style>\n</head>\n<body>\n<main>\n",
        escape(&document.title),
        include_str!("style.css"),
        token_styles(),
    ));
    page.blocks(&document.blocks);
    page.notes(&document.notes);
    page.0 + "</main>\n</body>\n</html>\n"
}

fn token_styles() -> String {
    let light =
        TOKENS.map(|(token, _)| format!(".{} {{ color: #{} }}\n", token.name, token.on_light));
    let dark =
        TOKENS.map(|(token, _)| format!(".{} {{ color: #{} }}\n", token.name, token.on_dark));
    let (light, dark) = (light.concat(), dark.concat());
    format!("{light}@media screen and (prefers-color-scheme: dark) {{\n{dark}}}\n")
}

struct Page(String);

impl Page {
    fn put(&mut self, html: &str) {
        self.0.push_str(html);
    }

    fn element(&mut self, name: &str, attributes: &str, write: impl FnOnce(&mut Self)) {
        self.0.extend(["<", name, attributes, ">"]);
        write(self);
        self.0.extend(["</", name, ">"]);
    }

    fn blocks(&mut self, blocks: &[Block]) {
        for block in blocks {
            self.block(block);
            self.put("\n");
        }
    }

    fn block(&mut self, block: &Block) {
        // `dir=auto` on a container would skip its children, which have a `dir` of their own.
        let dir = || match block.direction() {
            Some(Direction::RightToLeft) => " dir=\"rtl\"",
            Some(Direction::LeftToRight) => " dir=\"ltr\"",
            None => "",
        };
        match block {
            Block::Paragraph(spans) => self.element("p", " dir=\"auto\"", |page| page.spans(spans)),
            Block::Heading {
                level,
                anchor,
                spans,
            } => {
                let attributes = format!(" id=\"{}\" dir=\"auto\"", escape(anchor));
                self.element(&format!("h{level}"), &attributes, |page| page.spans(spans));
            }
            Block::Code(lines) => {
                self.element("pre", dir(), |page| {
                    page.element("code", "", |page| page.code(lines))
                });
            }
            Block::Quote {
                alert: None,
                blocks,
            } => {
                self.element("blockquote", dir(), |page| page.blocks(blocks));
            }
            Block::Quote {
                alert: Some(alert),
                blocks,
            } => {
                let attributes = format!("{} style=\"--alert: #{}\"", dir(), alert.colour);
                self.element("aside", &attributes, |page| {
                    page.element("header", "", |page| page.put(alert.label));
                    page.blocks(blocks);
                });
            }
            Block::List(list) => self.list(list, dir()),
            Block::Table(table) => self.element("div", " class=\"table\"", |page| {
                page.element("table", dir(), |page| page.table(table));
            }),
            Block::Rule => self.put("<hr>"),
        }
    }

    fn code(&mut self, lines: &[CodeLine]) {
        for line in lines {
            for (token, text) in line {
                let text = escape(text);
                match token {
                    Some(token) => {
                        self.put(&format!("<span class=\"{}\">{text}</span>", token.name))
                    }
                    None => self.put(&text),
                }
            }
            self.put("\n");
        }
    }

    fn list(&mut self, list: &List, dir: &str) {
        let class = if list.tight { " class=\"tight\"" } else { "" };
        let (name, attributes) = match list.start {
            Some(start) => ("ol", format!("{dir}{class} start=\"{start}\"")),
            None => ("ul", format!("{dir}{class}")),
        };
        self.element(name, &attributes, |page| {
            for item in &list.items {
                page.put(match item.done {
                    Some(true) => "<li class=\"task\"><input type=\"checkbox\" disabled checked>",
                    Some(false) => "<li class=\"task\"><input type=\"checkbox\" disabled>",
                    None => "<li>",
                });
                page.blocks(&item.blocks);
                page.put("</li>");
            }
        });
    }

    fn table(&mut self, table: &Table) {
        let Some((header, rows)) = table.rows.split_first() else {
            return;
        };
        self.element("thead", "", |page| {
            page.row("th", header, &table.alignments)
        });
        self.element("tbody", "", |page| {
            rows.iter()
                .for_each(|row| page.row("td", row, &table.alignments));
        });
    }

    fn row(&mut self, name: &str, row: &Row, alignments: &[Alignment]) {
        self.put("\n<tr>");
        for (cell, alignment) in row.iter().zip(alignments) {
            let attributes = match alignment {
                Alignment::None | Alignment::Left => " dir=\"auto\"",
                Alignment::Center => " dir=\"auto\" class=\"center\"",
                Alignment::Right => " dir=\"auto\" class=\"end\"",
            };
            self.element(name, attributes, |page| page.spans(cell));
        }
        self.put("</tr>");
    }

    /// The colon keeps these ids apart from those of headings, which never have one.
    fn notes(&mut self, notes: &[Vec<Block>]) {
        if notes.is_empty() {
            return;
        }
        self.element("ol", " class=\"notes\"", |page| {
            for (blocks, number) in notes.iter().zip(1..) {
                page.element("li", &format!(" id=\"note:{number}\""), |page| {
                    page.put(&format!("<a class=\"back\" href=\"#mark:{number}\">↑</a>"));
                    page.blocks(blocks);
                });
            }
        });
    }

    fn spans(&mut self, spans: &[Span]) {
        for (link, group) in by_link(spans) {
            let write = |page: &mut Self| group.iter().for_each(|span| page.span(span));
            match link {
                Some(Link::Url(url)) => {
                    self.element("a", &format!(" href=\"{}\"", escape(url)), write)
                }
                Some(Link::Anchor(name)) => {
                    self.element("a", &format!(" href=\"#{}\"", escape(name)), write);
                }
                None => write(self),
            }
        }
    }

    fn span(&mut self, span: &Span) {
        let mut html = match &span.content {
            Content::Text(text) => escape(text),
            Content::Code(code) => format!("<code>{}</code>", escape(code)),
            Content::LineBreak => "<br>".to_owned(),
            Content::Note { number, first } => {
                let id = if *first {
                    format!(" id=\"mark:{number}\"")
                } else {
                    String::new()
                };
                format!("<sup><a href=\"#note:{number}\"{id}>{number}</a></sup>")
            }
        };
        let style = span.style;
        for (on, name) in [
            (style.struck, "del"),
            (style.italic, "em"),
            (style.bold, "strong"),
        ] {
            if on {
                html = format!("<{name}>{html}</{name}>");
            }
        }
        self.put(&html);
    }
}
