//! The DOCX writer: the package, and the parts of it that hold no text of the document.

mod blocks;
mod runs;

use std::io::{Cursor, Write};

use zip::result::ZipResult;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::document::Document;
use super::escape::escape;
use blocks::{LIST_INDENT, Numbering, Writer};

const OFFICE_RELATIONS: &str =
    "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const PACKAGE: &str = "http://schemas.openxmlformats.org/package/2006";
/// What `word/document.xml` refers to: each is a part's name and the name of its type.
const SIDE_PARTS: [&str; 5] = ["styles", "numbering", "footnotes", "footer", "settings"];

const A4_WITH_FOOTER: &str = r#"<w:sectPr><w:footerReference w:type="default" r:id="footer"/><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1320" w:right="1320" w:bottom="1480" w:left="1320" w:header="700" w:footer="700" w:gutter="0"/></w:sectPr>"#;
const FOOTER: &str = r#"<w:p><w:pPr><w:pStyle w:val="Footer"/></w:pPr><w:fldSimple w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple><w:r><w:t xml:space="preserve"> / </w:t></w:r><w:fldSimple w:instr="NUMPAGES"><w:r><w:t>1</w:t></w:r></w:fldSimple></w:p>"#;
const NOTE_SEPARATORS: &str = r#"<w:footnote w:type="separator" w:id="-1"><w:p><w:r><w:separator/></w:r></w:p></w:footnote><w:footnote w:type="continuationSeparator" w:id="0"><w:p><w:r><w:continuationSeparator/></w:r></w:p></w:footnote>"#;
/// Without the compatibility mode, Word opens the file as one from 2007.
const SETTINGS: &str = r#"<w:footnotePr><w:footnote w:id="-1"/><w:footnote w:id="0"/></w:footnotePr><w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>"#;

pub fn package(document: &Document) -> ZipResult<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts(document) {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(b"<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n")?;
        zip.write_all(xml.as_bytes())?;
    }
    Ok(zip.finish()?.into_inner())
}

fn parts(document: &Document) -> [(&'static str, String); 11] {
    let mut writer = Writer::new(document);
    let (body, body_links) = writer.body();
    let (notes, note_links) = writer.notes();
    let side_parts = SIDE_PARTS.map(|name| {
        format!(
            r#"<Relationship Id="{name}" Type="{OFFICE_RELATIONS}/{name}" Target="{name}.xml"/>"#
        )
    });
    [
        ("[Content_Types].xml", content_types()),
        ("_rels/.rels", package_relationships()),
        ("docProps/core.xml", properties(&document.title)),
        (
            "word/document.xml",
            root(
                "document",
                &format!("<w:body>{body}{A4_WITH_FOOTER}</w:body>"),
            ),
        ),
        (
            "word/_rels/document.xml.rels",
            relationships(&(side_parts.concat() + &links(&body_links))),
        ),
        (
            "word/footnotes.xml",
            root("footnotes", &format!("{NOTE_SEPARATORS}{notes}")),
        ),
        (
            "word/_rels/footnotes.xml.rels",
            relationships(&links(&note_links)),
        ),
        (
            "word/styles.xml",
            root("styles", include_str!("styles.xml")),
        ),
        (
            "word/numbering.xml",
            root("numbering", &numbering(&writer.numberings)),
        ),
        ("word/footer.xml", root("ftr", FOOTER)),
        ("word/settings.xml", root("settings", SETTINGS)),
    ]
}

fn root(name: &str, content: &str) -> String {
    format!(
        r#"<w:{name} xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{OFFICE_RELATIONS}">{content}</w:{name}>"#
    )
}

fn content_types() -> String {
    let word_part = |name: &str, kind: &str| {
        format!(
            r#"<Override PartName="/word/{name}.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.{kind}+xml"/>"#
        )
    };
    format!(
        r#"<Types xmlns="{PACKAGE}/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/><Override PartName="/docProps/core.xml" ContentType="application/vnd.openxmlformats-package.core-properties+xml"/>{}{}</Types>"#,
        word_part("document", "document.main"),
        SIDE_PARTS.map(|name| word_part(name, name)).concat(),
    )
}

fn relationships(content: &str) -> String {
    format!(r#"<Relationships xmlns="{PACKAGE}/relationships">{content}</Relationships>"#)
}

fn package_relationships() -> String {
    relationships(&format!(
        r#"<Relationship Id="document" Type="{OFFICE_RELATIONS}/officeDocument" Target="word/document.xml"/><Relationship Id="core" Type="{PACKAGE}/relationships/metadata/core-properties" Target="docProps/core.xml"/>"#
    ))
}

fn links(urls: &[String]) -> String {
    let link = |(index, url): (usize, &String)| {
        format!(
            r#"<Relationship Id="link{index}" Type="{OFFICE_RELATIONS}/hyperlink" Target="{}" TargetMode="External"/>"#,
            escape(url)
        )
    };
    urls.iter().enumerate().map(link).collect()
}

fn properties(title: &str) -> String {
    format!(
        r#"<cp:coreProperties xmlns:cp="{PACKAGE}/metadata/core-properties" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title></cp:coreProperties>"#,
        escape(title)
    )
}

/// Two kinds of list, bulleted and decimal, and an instance for each list so that it counts anew.
fn numbering(lists: &[Numbering]) -> String {
    let kind = |id: u8, format: &str| {
        let level = |level: usize| {
            let text = match format {
                "bullet" => ["•", "–"][level % 2].to_owned(),
                _ => format!("%{}.", level + 1),
            };
            format!(
                r#"<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/><w:pPr><w:ind w:left="{}" w:hanging="{LIST_INDENT}"/></w:pPr></w:lvl>"#,
                LIST_INDENT * (level + 1)
            )
        };
        let levels: String = (0..=Numbering::DEEPEST).map(level).collect();
        format!(r#"<w:abstractNum w:abstractNumId="{id}">{levels}</w:abstractNum>"#)
    };
    let instance = |(list, id): (&Numbering, usize)| {
        format!(
            r#"<w:num w:numId="{id}"><w:abstractNumId w:val="{}"/><w:lvlOverride w:ilvl="{}"><w:startOverride w:val="{}"/></w:lvlOverride></w:num>"#,
            u8::from(list.start.is_some()),
            list.level,
            list.start.unwrap_or(1),
        )
    };
    let instances: String = lists.iter().zip(1..).map(instance).collect();
    format!("{}{}{instances}", kind(0, "bullet"), kind(1, "decimal"))
}
