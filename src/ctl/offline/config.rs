//! `config validate` and `config schema`.

use std::{
    path::{self, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::report_findings;
use crate::{
    config::{self, FileKind, Files, Trust},
    ctl::output::{Output, print_json},
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Check a tree with the daemon's own loader
    Validate {
        /// The tree's root
        dir: PathBuf,
        /// Apply the rules for a tree that comes from git
        #[arg(long)]
        git: bool,
        /// The folder under which a tree from git may name secret files
        #[arg(long, value_name = "DIR", requires = "git")]
        secrets_dir: Option<PathBuf>,
        /// Let a tree from git run MCP servers on the host
        #[arg(long, requires = "git")]
        allow_host_commands: bool,
        /// The folder under which a tree from git may name speech models
        #[arg(long, value_name = "DIR", requires = "git")]
        models_dir: Option<PathBuf>,
    },
    /// Print the JSON Schema of one kind of file
    Schema {
        /// The kind of file
        #[arg(
            default_value = "settings",
            value_parser = PossibleValuesParser::new(FileKind::VARIANTS)
                .try_map(|name| name.parse::<FileKind>()),
        )]
        kind: FileKind,
    },
}

pub fn run(command: Command, out: Output) -> Result<ExitCode> {
    match command {
        Command::Validate {
            dir,
            git,
            secrets_dir,
            allow_host_commands,
            models_dir,
        } => {
            let secrets_dir = secrets_dir.map(path::absolute).transpose()?;
            let trust = if git {
                Trust::Git {
                    secrets_dir,
                    allow_host_commands,
                    models_dir: models_dir.map(path::absolute).transpose()?,
                }
            } else {
                Trust::Local
            };
            let findings = Files::read(&dir, git)
                .and_then(|files| config::load(&files, &trust))
                .map_or_else(|findings| findings, |loaded| loaded.warnings);
            report_findings(&dir.display().to_string(), &findings, out)
        }
        Command::Schema { kind } => print_json(&kind.schema()).map(|()| ExitCode::SUCCESS),
    }
}
