//! `init`: writes a starter tree.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::report_findings;
use crate::{
    config::{self, FileKind, Files, Trust},
    ctl::output::Output,
};

const SETTINGS: &str = include_str!("starter/vornik.yaml");
const PROJECT: &str = include_str!("starter/assistant.yaml");
/// The lines of `SETTINGS` that the model flags replace.
const CHAT_EXAMPLE: &str = "\
# chat:
#   endpoint: http://127.0.0.1:11434/v1
#   model: qwen3
#   api_key_env: MODEL_API_KEY
";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to write the tree in; it is created if need be
    pub dir: PathBuf,
    /// The base URL of an OpenAI-compatible server
    #[arg(long, value_name = "URL", requires = "model")]
    pub endpoint: Option<String>,
    /// The model's name at that endpoint
    #[arg(long, value_name = "NAME", requires = "endpoint")]
    pub model: Option<String>,
    /// The environment variable that holds the API key
    #[arg(long, value_name = "VARIABLE", requires = "endpoint")]
    pub api_key_env: Option<String>,
}

pub fn run(args: Args, out: Output) -> Result<ExitCode> {
    let dir = args.dir.display().to_string();
    let files = Files::from_iter([
        (FileKind::Settings.path(""), settings(&args)),
        (FileKind::Project.path("assistant"), PROJECT.into()),
    ]);
    if let Err(findings) = config::load(&files, &Trust::Local) {
        // Invalid options are a usage error, whose exit code replaces that of the findings.
        _ = report_findings("The tree that these options give", &findings, out)?;
        return Ok(ExitCode::from(2));
    }
    let paths: Vec<PathBuf> = files.iter().map(|(name, _)| args.dir.join(name)).collect();
    let spellings = paths
        .iter()
        .flat_map(|path| [path.clone(), path.with_extension("yml")]);
    if let Some(taken) = spellings
        .into_iter()
        .find(|path| path.symlink_metadata().is_ok())
    {
        bail!("{} already exists, so nothing was written", taken.display());
    }
    for (path, (_, text)) in paths.iter().zip(files.iter()) {
        write_new(path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    out.report(&json!({ "written": paths }), |_| {
        let written = paths.iter().map(|it| format!("Wrote {}\n", it.display()));
        let written: String = written.collect();
        format!("{written}Start it with: vornik --config {dir} --state STATE_DIR")
    })
}

fn settings(args: &Args) -> String {
    let keys = [
        ("endpoint", &args.endpoint),
        ("model", &args.model),
        ("api_key_env", &args.api_key_env),
    ];
    // A JSON string is also a YAML one, whatever it holds.
    let lines: String = (keys.into_iter())
        .filter_map(|(key, value)| Some(format!("  {key}: {}\n", json!(value.as_ref()?))))
        .collect();
    match lines.is_empty() {
        true => SETTINGS.into(),
        false => SETTINGS.replace(CHAT_EXAMPLE, &format!("chat:\n{lines}")),
    }
}

fn write_new(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(text.as_bytes())
}
