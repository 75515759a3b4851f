//! Each extractor against its bare tools in a new container, a voice note, and a large upload.

use std::{fs, io::Write, time::Duration};

use serde_json::json;

use crate::{
    harness::{Appliance, FakeModel, FakeTelegram, Reply, in_image, whisper_model},
    measure::{Run, Samples, compare, figure, peak_memory_mib, time, timed},
};

const SAMPLES: &str = r#"
line='The harbour fee for the winter months is overdue since March'
mapfile -t pages < <(yes "$line" | head -50 || true)
pdf "${pages[@]}" >text.pdf
picture photo "$line"
pdf photo.jpg >scan.pdf
printf '%s\n\n' "${pages[@]}" | pandoc -o book.docx
speech note.ogg "$line. Please pay it before the end of the week. Otherwise the boat has to leave its berth, and go elsewhere."
film film.mp4 note.ogg
ffprobe -loglevel error -show_entries format=duration -of csv=p=0 note.ogg"#;

/// With the options that the guest gives them.
const BARE_TOOLS: &str = r#"
export OMP_THREAD_LIMIT=1
hear() {
    ff -i "$1" -vn -ac 1 -ar 16000 /tmp/a.wav
    env -u OMP_THREAD_LIMIT whisper-cli -m /models/ggml-tiny.bin -l auto -t 2 -bs 1 -bo 1 -np /tmp/a.wav
}
frames() { for second in 1 3 5 7; do ff -ss $second -i "$1" -frames:v 1 /tmp/a.jpg; done; }
"#;

const EXTRACTORS: [(&str, &str); 6] = [
    ("text.pdf", "pdftotext text.pdf -"),
    (
        "scan.pdf",
        "pdftotext scan.pdf -; pdftoppm -gray -singlefile -scale-to 2800 scan.pdf /tmp/a; tesseract /tmp/a.pgm stdout",
    ),
    ("book.docx", "pandoc --to plain book.docx"),
    ("photo.jpg", "tesseract photo.jpg stdout"),
    ("note.ogg", "hear note.ogg"),
    (
        "film.mp4",
        "ffprobe film.mp4; frames film.mp4; hear film.mp4",
    ),
];

pub async fn run(run: &Run) {
    let (model, telegram) = (
        FakeModel::start(|_| Reply::text("Done.")),
        FakeTelegram::start(),
    );
    let bot = telegram.add_bot("assistant_bot");
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.settings(json!({"voice": {"stt": {"model": whisper_model()}}}));
    appliance.connect("p0", &bot, &[42]);
    // A project extracts each content once, so each run has a project of its own.
    let runs = run.size(5, 1);
    (1..=runs).for_each(|number| appliance.project(&format!("p{number}"), "{}"));
    appliance.start().await;
    appliance.wait().await;
    let work = appliance.work();
    let seconds: f64 = in_image(&work, SAMPLES).await.trim().parse().unwrap();
    let attach = async |project: &str, file: &str| {
        let submit = ["task", "submit", "--prompt", "Look.", "--wait"];
        let options = ["-p", project, "--attach", file];
        let report = appliance.ctl_json(&[&submit[..], &options].concat()).await;
        assert_eq!(report["context"]["inputProblems"], json!([]));
    };

    for (file, tools) in EXTRACTORS {
        let first = timed(attach("p0", file)).await;
        let (mut ours, mut theirs) = (Samples::default(), Samples::default());
        let script = format!("{BARE_TOOLS}{tools}");
        for number in 1..=runs {
            rest().await;
            (ours.0).push(timed(attach(&format!("p{number}"), file)).await);
            rest().await;
            theirs.0.push(timed(in_image(&work, &script)).await);
        }
        let name = format!("a whole task with {file} (the first took {first:.2?})");
        compare(&name, ours.median(), "bare tools", theirs.median());
    }

    let mut notes = Samples::default();
    for _ in 0..=runs {
        rest().await;
        let mut message = bot.empty_message(42, 42);
        message["voice"] = bot.host_file(fs::read(work.join("note.ogg")).unwrap());
        message["voice"]["duration"] = 10.into();
        message["voice"]["mime_type"] = "audio/ogg".into();
        let offered = bot.push(json!({"message": message}));
        notes.0.push(bot.next_text(42).await.at - offered.at);
        let heard = model.requests().pop().unwrap().user_text();
        assert!(heard.contains("winter"), "{heard}");
    }
    let name = format!("a voice note of {seconds:.1} s to its text reply");
    time(&format!("{name}, the first time"), notes.0.remove(0));
    time(&name, notes.median());

    // Zeros after its last box leave a video playable, and it takes every step that a real one does.
    let mib = run.size(1024, 16);
    let mut film = (fs::File::options().append(true).open(work.join("film.mp4"))).unwrap();
    film.write_all(b"\0\0\0\0free").unwrap();
    film.set_len((mib as u64) << 20).unwrap();
    let before = peak_memory_mib(appliance.pid());
    let took = timed(attach("p0", "film.mp4")).await;
    let added = peak_memory_mib(appliance.pid()) - before;
    figure(
        &format!("a video of {mib} MiB uploaded, extracted and staged"),
        format_args!("{took:.2?}; {added:.1} MiB added to the daemon's peak memory"),
    );
}

/// Lets the container that replaces a used one finish starting.
async fn rest() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}
