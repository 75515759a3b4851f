//! What comes out of `vornikctl render`, read back with poppler.

use std::{fs, process::Command};

use regex::Regex;

use crate::harness::{Appliance, pdf_text, run};

async fn renderer() -> Appliance {
    let mut appliance = Appliance::without_model();
    appliance.use_agent_image();
    appliance.start().await;
    appliance
}

async fn render(appliance: &Appliance, markdown: &str, formats: &str) {
    fs::write(appliance.work().join("doc.md"), markdown).unwrap();
    appliance
        .ctl(&["render", "doc.md", "--format", formats, "--out", "out"])
        .await
        .success();
}

fn made(appliance: &Appliance, format: &str) -> Vec<u8> {
    fs::read(appliance.work().join(format!("out/doc.{format}"))).unwrap()
}

async fn inspect(appliance: &Appliance, program: &str, args: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(args).current_dir(appliance.work().join("out"));
    run(command).await.success().stdout
}

/// Each word of the PDF, with its left and right edge as a share of the page's width.
async fn words(appliance: &Appliance) -> Vec<(String, f64, f64)> {
    let boxes = inspect(appliance, "pdftotext", &["-bbox", "doc.pdf", "-"]).await;
    let width: f64 = Regex::new(r#"<page width="([\d.]+)""#)
        .unwrap()
        .captures(&boxes)
        .unwrap()[1]
        .parse()
        .unwrap();
    let word =
        Regex::new(r#"xMin="([-\d.]+)" yMin="[^"]+" xMax="([-\d.]+)"[^>]*>([^<]*)<"#).unwrap();
    let share = |text: &str| text.parse::<f64>().unwrap() / width;
    word.captures_iter(&boxes)
        .map(|found| (found[3].to_owned(), share(&found[1]), share(&found[2])))
        .collect()
}

#[tokio::test]
async fn every_script_gets_its_glyphs_and_right_to_left_text_runs_from_the_right() {
    let appliance = renderer().await;
    render(
        &appliance,
        "你好，世界！\n\n👍\n\nאא בב\n\nمرحبا بالعالم\n",
        "pdf",
    )
    .await;

    let text = pdf_text(&made(&appliance, "pdf")).await;
    for expected in ["你好", "世界", "👍"] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
    let fonts = inspect(&appliance, "pdffonts", &["doc.pdf"]).await;
    for script in ["CJK", "Hebrew", "Arabic"] {
        assert!(fonts.contains(script), "no {script} font in {fonts}");
    }
    let words = words(&appliance).await;
    let left_of = |wanted: &str| words.iter().find(|(word, ..)| word == wanted).unwrap().1;
    assert!(
        left_of("אא") > left_of("בב") && left_of("בב") > 0.5,
        "{words:?}"
    );
}

#[tokio::test]
async fn text_stays_text_and_nothing_runs_off_the_page() {
    let appliance = renderer().await;
    let columns = |cell: &str| {
        format!(
            "|{}\n",
            (1..=14)
                .map(|n| format!(" {} |", cell.replace('N', &n.to_string())))
                .collect::<String>()
        )
    };
    let markdown = format!(
        "# Čaj a káva\n\n[lost](#nowhere) and [tea](#čaj-a-káva) cost $5 and $10, says @pat.\n\n#read(\"x\")\n\n\
         {}{}{}\nhttps://example.com/{}urlend\n\n```\n{}codeend\n```\n",
        columns("HeadingN"),
        columns("---"),
        columns("valueN"),
        "a".repeat(300),
        "b".repeat(300),
    );
    render(&appliance, &markdown, "pdf").await;

    let text = pdf_text(&made(&appliance, "pdf")).await;
    assert!(
        text.contains("lost and tea cost $5 and $10, says @pat.") && text.contains("#read(\"x\")"),
        "{text}"
    );
    let unbroken: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
    for end in ["urlend", "codeend", "14"] {
        assert!(unbroken.contains(end), "{end} is not in {text}");
    }
    for (word, left, right) in words(&appliance).await {
        assert!(
            left > 0.03 && right < 0.97,
            "{word} reaches from {left} to {right}"
        );
    }
}

#[tokio::test]
async fn html_images_front_matter_and_odd_links_cannot_reach_any_format() {
    let appliance = renderer().await;
    let markdown = "\u{feff}---\r\ntitle: Plain\r\n---\r\n\r\n<script>alert('raw')</script>\r\n\r\n\
        ![a chart](file:///etc/passwd) [run](javascript:alert(1)) [web](https://example.com/ok)\r\n";
    render(&appliance, markdown, "md,html,pdf,docx").await;

    assert_eq!(made(&appliance, "md"), markdown.as_bytes());
    let html = String::from_utf8(made(&appliance, "html")).unwrap();
    let pdf = pdf_text(&made(&appliance, "pdf")).await
        + &inspect(&appliance, "pdfinfo", &["-url", "doc.pdf"]).await;
    let docx = inspect(
        &appliance,
        "unzip",
        &["-p", "doc.docx", "word/document.xml", "word/_rels/*"],
    )
    .await;
    for output in [html, pdf, docx] {
        for kept in ["title: Plain", "a chart", "https://example.com/ok"] {
            assert!(output.contains(kept), "{kept} is not in {output}");
        }
        for dropped in ["alert(", "passwd", "<img", "<script"] {
            assert!(!output.contains(dropped), "{dropped} is in {output}");
        }
    }
}

#[tokio::test]
async fn a_document_over_16_mib_is_refused_before_anything_starts() {
    let mut appliance = Appliance::without_model();
    appliance.start().await;
    fs::write(appliance.work().join("doc.md"), "x".repeat((16 << 20) + 1)).unwrap();
    appliance
        .ctl(&["render", "doc.md", "--out", "out"])
        .await
        .exits(1)
        .says("16 MiB");
    assert!(!appliance.work().join("out").exists());
}
