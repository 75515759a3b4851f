//! `vornikctl render` against the usual recipe: a new container that runs pandoc and WeasyPrint.

use std::{fs, path::Path, process::Command, time::Duration};

use crate::{
    harness::{self, Appliance, pdf_text},
    measure::{Run, Samples, compare, time, timed},
};

const RECIPE_IMAGE: &str = "localhost/vornik-bench-recipe:latest";
const TO_HTML: &str =
    "pandoc --from gfm --standalone --metadata title=report --output report.html report.md";
const TO_PDF: &str = "pandoc --from gfm --standalone --metadata title=report report.md | weasyprint --quiet - report.pdf";
const LIMITS: [&str; 4] = [
    "--ulimit",
    "nofile=1024:1024",
    "--ulimit",
    "nproc=4096:4096",
];

pub async fn run(run: &Run) {
    build_recipe_image();
    let mut appliance = Appliance::without_model();
    appliance.use_agent_image();
    appliance.start().await;
    appliance.wait().await;
    let folder = appliance.work();
    let render = async |formats| {
        _ = appliance
            .ctl(&["render", "report.md", "--format", formats, "--out", "ours"])
            .await
            .success()
    };
    let at_rest = async |formats| {
        rest().await;
        let taken = timed(render(formats)).await;
        rest().await;
        taken
    };
    // In turns, so that a slow spell of the machine falls on both.
    let race = async |runs, formats, script: &str| {
        let (mut ours, mut theirs) = (Samples::default(), Samples::default());
        for _ in 0..runs {
            ours.0.push(at_rest(formats).await);
            theirs.0.push(timed(recipe(&folder, script)).await);
        }
        (ours.median(), theirs.median())
    };

    for (sections, runs) in [(run.size(250, 10), run.size(3, 1)), (5, run.size(7, 1))] {
        fs::write(folder.join("report.md"), report(sections)).unwrap();
        let (ours, theirs) = race(runs, "pdf", TO_PDF).await;
        let name = format!(
            "PDF of {} pages (the recipe's has {})",
            pages(&folder.join("ours")).await,
            pages(&folder).await
        );
        compare(&name, ours, "recipe", theirs);
    }

    let both = format!("{TO_HTML} && weasyprint --quiet report.html report.pdf");
    let (ours, theirs) = race(run.size(7, 1), "md,html,pdf", &both).await;
    compare("md, html and pdf in one call", ours, "recipe", theirs);

    let count = run.size(10, 2);
    let ours = timed(Samples::of(count, async || render("pdf").await)).await;
    rest().await;
    let theirs = timed(Samples::of(count, async || recipe(&folder, TO_PDF).await)).await;
    compare(
        &format!("{count} PDFs back to back"),
        ours,
        "recipe",
        theirs,
    );

    time("DOCX of the short report", at_rest("docx").await);
    fs::write(folder.join("report.md"), report(run.size(2500, 10))).unwrap();
    let ours = at_rest("pdf").await;
    time(
        &format!("PDF of {} pages", pages(&folder.join("ours")).await),
        ours,
    );
}

/// Lets the pool start its next container, as it does between one person's requests.
async fn rest() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}

async fn pages(folder: &Path) -> usize {
    pdf_text(&fs::read(folder.join("report.pdf")).unwrap())
        .await
        .matches('\x0c')
        .count()
}

fn build_recipe_image() {
    let file = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/benches/vornik/recipe.Containerfile"
    );
    let context = tempfile::tempdir().unwrap();
    let mut build = Command::new("podman");
    build.args([
        "build",
        "--quiet",
        "--pull-never",
        "--network",
        "host",
        "--file",
        file,
        "--tag",
        RECIPE_IMAGE,
    ]);
    let output = build.args(LIMITS).arg(context.path()).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

async fn recipe(folder: &Path, script: &str) {
    let mut command = Command::new("podman");
    command
        .args([
            "run",
            "--rm",
            "--network=none",
            "--memory=1g",
            "--cpus=1",
            "--workdir=/work",
        ])
        .args(LIMITS);
    command
        .arg(format!("--volume={}:/work", folder.display()))
        .args([RECIPE_IMAGE, "sh", "-c", script]);
    harness::run(command).await.success();
}

/// Prose, a table, a list, a footnote and some code in each section. No two sentences are alike,
/// so that no cache can serve one from another.
pub fn report(sections: usize) -> String {
    const WORDS: &str = "the a of and revenue quarter region growth margin customer forecast supply demand team \
        report shows improved declined against within during because although steady seasonal northern \
        contract delivery warehouse pricing review budget audit service platform migration schedule";
    let words: Vec<&str> = WORDS.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut phrase = |length| {
        (0..length)
            .map(|_| words[random.usize(..words.len())])
            .collect::<Vec<_>>()
            .join(" ")
    };
    let mut text = String::from("# Operations report\n\n");
    for section in 1..=sections {
        text += &format!("## {section}. On {}\n\n", phrase(3));
        text += &format!(
            "Here {} **{}** {}.[^{section}]\n\nThen {}.\n\n",
            phrase(30),
            phrase(2),
            phrase(30),
            phrase(60)
        );
        text += "| Item | Detail | Amount |\n|---|---|--:|\n";
        for row in 1..=4 {
            text += &format!(
                "| {} | {} | {} |\n",
                phrase(1),
                phrase(4),
                section * 137 + row
            );
        }
        text += &format!(
            "\n- {}\n- {}\n\n[^{section}]: {}.\n\n",
            phrase(8),
            phrase(8),
            phrase(10)
        );
        if section % 5 == 0 {
            text += &format!(
                "```python\ndef total_{section}(rows):\n    return sum(row.amount for row in rows)\n```\n\n"
            );
        }
    }
    text
}
