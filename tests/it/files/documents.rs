//! Documents: what is read from them, and what is said of those that cannot be read.

use std::fs;

use serde_json::json;

use super::{Desk, podman};
use crate::{harness::eventually, reconcile::drift::Derived};

#[tokio::test]
async fn each_kind_of_document_is_extracted_and_not_staged() {
    let desk = Desk::start(json!({})).await;
    desk.make(
        r#"for kind in docx epub odt; do
            pandoc --metadata title=Birds -o birds.$kind <<<"The *žluva* nests in $kind."
        done
        echo '<script>hidden()</script><p>The <b>&#x17e;luva</b> nests in html.' >birds.html
        printf '\xef\xbb\xbf# Birds\r\n\r\nThe žluva nests in MD.\r\n' >birds.MD
        python3 -c "open('birds.txt', 'w', encoding='utf-16').write('The žluva nests in txt.')"
        printf 'bird,place\nThe žluva nests in csv.,oak\n' >birds.csv
        printf 'The \x9eluva nests in oaks.' >legacy.csv
        pdf 'The first page.' 'The second page.' >unnamed"#,
    )
    .await;

    for kind in ["docx", "epub", "odt", "html", "MD", "txt", "csv"] {
        let name = format!("birds.{kind}");
        let seen = desk.attach(&name).await;
        seen.says(&format!("## ATTACHED FILES\n- {name}"))
            .says(&format!("\n> The žluva nests in {kind}."));
        assert!(!seen.has_staged(&name), "{}", seen.report);
        assert!(!seen.briefing.contains(['\r', '\u{feff}']) && !seen.briefing.contains("hidden"));
    }
    desk.attach("birds.docx").await.says("\n> Birds");
    let legacy = desk.attach("legacy.csv").await;
    legacy.says("luva nests in oaks.").says("it is not UTF-8");
    let pdf = desk.attach("unnamed").await;
    pdf.says("(pages: 2)").says("The second page.");
}

#[tokio::test]
async fn a_scanned_page_is_found_by_a_word_in_it_and_a_file_is_extracted_once_for_a_project() {
    let desk = Desk::start(json!({})).await;
    desk.appliance.project("other", "{}");
    desk.appliance.reload().await;
    desk.make(
        "picture scan 'The harbour fee is overdue'
        pdf 'A typed cover.' scan.jpg >letter.pdf
        cp letter.pdf copy.pdf",
    )
    .await;
    assert!(desk.containers("pdf").await.is_empty());
    let first = desk.attach("letter.pdf").await;
    first.says("A typed cover.").says("harbour fee is overdue");

    eventually("the scanned page to be found by a word in it", async || {
        let search = ["memory", "search", "-p", "p", "-q", "harbour"];
        let found = &desk.appliance.ctl_json(&search).await["results"][0];
        found["source"] == "letter.pdf" && found["page"] == 2
    })
    .await;

    // One container now waits, under the feature's own limits.
    eventually("a waiting container", async || {
        desk.containers("pdf").await.len() == 1
    })
    .await;
    let waiting = &desk.containers("pdf").await[0];
    let limits = "--format={{.HostConfig.Memory}} {{.HostConfig.NetworkMode}}";
    let limits = podman(&["inspect", limits, waiting]).await;
    assert_eq!(limits.trim(), "536870912 none");

    // From here on no PDF can be read in time, so a document can only be one that was kept.
    desk.set(json!({"sandbox_tools": {"timeouts": {"pdf": "1ms"}}}))
        .await;
    assert_eq!(desk.attach("copy.pdf").await.document(), first.document());
    let elsewhere = desk.submit(&["-p", "other", "--attach", "copy.pdf"]).await;
    elsewhere.is_refused("copy.pdf", "timed out after 1ms");
}

#[tokio::test]
async fn a_scan_is_read_although_a_stamp_is_typed_over_it() {
    let desk = Desk::start(json!({})).await;
    desk.make(
        "height=850 picture scan 'The harbour fee is overdue'
        height=850 stamp='Received by the registry of the port authority on the first of March, page 1 of 1' \
            pdf scan.jpg >stamped.pdf",
    )
    .await;
    let seen = desk.attach("stamped.pdf").await;
    seen.says("> Received by the registry")
        .says("[Read by OCR:]")
        .says("harbour fee is overdue");
}

#[tokio::test]
async fn a_pdf_whose_ocr_ran_out_of_time_is_completed_when_it_is_sent_again() {
    let allowing = |time: &str| json!({"sandbox_tools": {"timeouts": {"image_ocr": time}}});
    let desk = Desk::start(allowing("1ms")).await;
    desk.make(
        "picture scan 'The harbour fee is overdue'
        pdf 'A typed cover.' scan.jpg >letter.pdf",
    )
    .await;
    let partial = desk.attach("letter.pdf").await;
    partial.says("A typed cover.").says("on were not read");
    let problem = partial.report["context"]["inputProblems"][0].as_str();
    assert!(problem.unwrap().contains("timed out after 1ms"));

    desk.set(allowing("120s")).await;
    let whole = desk.attach("letter.pdf").await;
    whole.says("harbour fee is overdue");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_kept_and_staged_and_the_cause_is_told() {
    let desk = Desk::start(json!({"sandbox_tools": {"max_input_bytes": "64KiB"}})).await;
    desk.make(
        r#"key=$(printf '%064d' 7)
        trailer="/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<$key>/U<$key>>>" pdf Secret >locked.pdf
        echo '%PDF-1.4 and no more' >cut.pdf
        echo text >part && zip -q -P password locked.docx part
        echo 'not a zip' >cut.epub
        echo /etc/passwd >list.png
        printf 'a\0b' >binary.txt
        printf ' \n\n' >blank.md
        : >empty.pdf
        head -c 70000 /dev/zero >large.pdf"#,
    )
    .await;
    for (name, cause) in [
        ("locked.pdf", "it is encrypted"),
        ("cut.pdf", "it is corrupt, or is not a PDF"),
        ("locked.docx", "it is encrypted"),
        ("cut.epub", "it is corrupt, or is not an EPUB"),
        ("list.png", "it is corrupt, or is not a PNG"),
        ("binary.txt", "binary data"),
        ("blank.md", "it holds no text"),
        ("empty.pdf", "it is empty"),
        ("large.pdf", "over the limit of 64 KiB"),
    ] {
        desk.attach(name).await.is_refused(name, cause);
    }
    let get = ["artifact", "get", "-p", "p", "cut.epub", "-o", "-"];
    let kept = desk.appliance.ctl(&get).await.success();
    assert_eq!(kept.stdout, "not a zip\n");
}

#[tokio::test]
async fn a_tool_that_the_image_does_not_declare_is_not_available_and_nothing_starts() {
    let image = Derived::new("files", "io.vornik.sandbox-tools=vornik-guest").await;
    let desk = Desk::start(json!({"runtime": {"image": image.tag}})).await;
    fs::write(desk.appliance.work().join("a.pdf"), "%PDF-1.4").unwrap();

    let seen = desk.attach("a.pdf").await;
    seen.is_refused("a.pdf", "`pdftotext` is not available in the agent image");
    assert!(desk.containers("pdf").await.is_empty());
}
