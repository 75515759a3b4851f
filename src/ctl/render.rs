//! `render`.

use std::{fs, io::Write, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::{
    client::{Client, draft_in},
    output::{Output, exit, note},
};
use crate::{
    api::{
        LARGEST_JSON,
        render::{RenderRequest, Rendered},
    },
    media::Format,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A markdown file
    file: PathBuf,
    /// The formats to make, separated by commas
    #[arg(long, value_delimiter = ',', ignore_case = true, default_values_t = Format::DEFAULT)]
    format: Vec<Format>,
    /// The folder to write them in, as <stem>.<format>
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Render in this project's image
    #[arg(short, long)]
    project: Option<String>,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    let cannot_read = || format!("cannot read {} as UTF-8 text", args.file.display());
    let size = fs::metadata(&args.file).with_context(cannot_read)?.len();
    ensure!(
        size <= LARGEST_JSON.0,
        "{} is too large: the API takes {LARGEST_JSON}, and rendering 16 MiB by default",
        args.file.display()
    );
    let name = args
        .file
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let content = fs::read_to_string(&args.file).with_context(cannot_read)?;
    let request = RenderRequest {
        project: args.project,
        name,
        content,
        formats: args.format,
    };
    let rendered: Vec<Rendered> = client.post(&["render"]).json(&request).answer().await?;

    fs::create_dir_all(&args.out)
        .with_context(|| format!("cannot create {}", args.out.display()))?;
    let source = args
        .file
        .canonicalize()
        .unwrap_or_else(|_| args.file.clone());
    let (mut files, mut errors) = (Vec::new(), Vec::new());
    for Rendered {
        format,
        content,
        error,
    } in rendered
    {
        let path = args.out.join(format!("{}.{format}", request.name));
        let Some(content) = content else {
            errors.push(format!("{}: {}", path.display(), error.unwrap_or_default()));
            continue;
        };
        let content = BASE64_STANDARD.decode(content)?;
        let is_source = path.canonicalize().is_ok_and(|path| path == source);
        if is_source && format != Format::Md {
            errors.push(format!(
                "{}: it is the source; name another folder with --out",
                path.display()
            ));
            continue;
        }
        // The md's path is often the source's own, which is then left alone.
        if !is_source {
            let mut draft = draft_in(&args.out)?;
            draft.write_all(&content)?;
            draft
                .persist(&path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        files.push(path.display().to_string());
    }
    if out.json || !files.is_empty() {
        out.print_value(&json!({ "files": files, "errors": errors }), |_| {
            files.join("\n")
        })?;
    }
    for error in &errors {
        note(format_args!("error: {error}"));
    }
    Ok(exit(errors.is_empty()))
}
