//! The manual agrees with the programs: its reference is generated, and its examples are checked.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use clap::{Arg, Command, CommandFactory};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;
use vornik::{ctl::Cli, daemon::Options};

use crate::{config::generated::assert_current, harness::Appliance};

const INTRO: &str = "# Commands

This page is generated from the programs. `--help` and the man pages say the same.

`vornikctl` exits with 0 for success or warnings, 1 for failure and 2 for misuse, with or without `--json`.
";

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = fs::read_dir(root.join("docs")).unwrap();
    let paths = docs.map(|entry| entry.unwrap().path());
    (paths.chain([root.join("README.md"), root.join("CHANGELOG.md")]))
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

/// The language and the text of each fenced block.
fn blocks(page: &str) -> Vec<(String, String)> {
    let (mut found, mut open) = (Vec::new(), None);
    for event in Parser::new(page) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                open = Some((language.to_string(), String::new()));
            }
            (Event::Text(more), Some((_, text))) => *text += &more,
            (Event::End(TagEnd::CodeBlock), _) => found.extend(open.take()),
            _ => {}
        }
    }
    found
}

#[tokio::test]
async fn the_yaml_examples_of_each_page_make_a_valid_tree() {
    let heading = Regex::new(r"(?m)^# (\S+\.yaml)").unwrap();
    let (mut examples, mut faults) = (0, Vec::new());
    for (path, page) in pages() {
        let appliance = Appliance::without_model();
        appliance.settings("chat: {model: qwen3, endpoint: \"http://127.0.0.1:11434/v1\"}");
        // Examples may build on a bot. A token has one source, which the page may name itself.
        if !page.contains("bot_token_file:") {
            appliance.project(
                "assistant",
                "telegram: {bot_token_env: BOT_TOKEN, sender_allowlist: [123456789]}",
            );
        }
        for (_, text) in blocks(&page).iter().filter(|(kind, _)| kind == "yaml") {
            let files: Vec<_> = heading.captures_iter(text).collect();
            assert!(!files.is_empty(), "{path:?} names no file for:\n{text}");
            for (index, file) in files.iter().enumerate() {
                let next = files.get(index + 1).map(|next| next.get_match().start());
                let yaml = &text[file.get_match().start()..next.unwrap_or(text.len())];
                match file[1].rsplit_once("projects/") {
                    Some((_, name)) => appliance.project(name.trim_end_matches(".yaml"), yaml),
                    None if file[1].starts_with(".github/") => continue,
                    None => appliance.settings(yaml),
                }
                examples += 1;
            }
        }
        let validated = appliance.ctl(&["config", "validate", "../tree"]).await;
        if validated.status != Some(0) {
            faults.push(format!(
                "{path:?}\n{}{}",
                validated.stdout, validated.stderr
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(examples > 10);
}

#[test]
fn every_command_line_in_an_example_is_understood() {
    let invocation = Regex::new(r"(?m)^(?:\$ |sudo )?(vornik(?:ctl)? .*)").unwrap();
    let (mut examples, mut faults) = (0, Vec::new());
    for (path, page) in pages() {
        for (_, text) in blocks(&page) {
            for found in invocation.captures_iter(&text.replace("\\\n", " ")) {
                let words: Vec<String> = (shlex::Shlex::new(&found[1]))
                    .take_while(|word| !["|", ">", "<", "&&", "&"].contains(&word.as_str()))
                    .collect();
                let program = match words[0].as_str() {
                    "vornik" => Options::command(),
                    _ => Cli::command(),
                };
                if let Err(error) = program.try_get_matches_from(&words) {
                    faults.push(format!("{path:?}: {}\n{error}", &found[1]));
                }
                examples += 1;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(examples > 20);
}

#[test]
fn every_link_between_pages_leads_to_a_file() {
    for (path, page) in pages() {
        for event in Parser::new(&page) {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains(':')
            {
                let file = dest_url.split('#').next().unwrap();
                let target = path.parent().unwrap().join(file);
                assert!(target.exists(), "{path:?} links to {dest_url}");
            }
        }
    }
}

#[test]
fn the_generated_reference_describes_every_command() {
    let mut page = INTRO.to_owned();
    for program in [Options::command(), Cli::command()] {
        let mut program = program.disable_help_subcommand(true);
        program.build();
        describe(&mut page, &mut program, true);
    }
    assert_current("docs/commands.md", &page);
}

fn describe(page: &mut String, command: &mut Command, is_program: bool) {
    let arguments: Vec<String> = (command.get_arguments())
        .filter(|it| !it.is_hide_set() && (is_program || !it.is_global_set()))
        .filter(|it| !["help", "version"].contains(&it.get_id().as_str()))
        .map(row)
        .collect();
    if is_program || !arguments.is_empty() || !command.has_subcommands() {
        let level = if is_program { "##" } else { "###" };
        let name = command.get_bin_name().unwrap_or(command.get_name());
        let about = command.get_about().expect(name);
        writeln!(page, "\n{level} `{name}`\n\n{about}.").unwrap();
    }
    if !arguments.is_empty() {
        *page += "\n| Argument | Meaning |\n|---|---|\n";
        page.extend(arguments);
    }
    for subcommand in command.get_subcommands_mut() {
        if !subcommand.is_hide_set() {
            describe(page, subcommand, false);
        }
    }
}

fn row(argument: &Arg) -> String {
    let quoted = |words: Vec<String>| format!("`{}`", words.join("`, `"));
    let mut notes: Vec<String> = Vec::from_iter(argument.get_help().map(ToString::to_string));
    if argument.is_required_set() {
        notes.push("Required".into());
    }
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        if !choices.is_empty() {
            let names = choices.iter().map(|it| it.get_name().to_owned());
            notes.push(format!("One of {}", quoted(names.collect())));
        }
        if let [default] = argument.get_default_values() {
            notes.push(format!("Default: `{}`", default.display()));
        }
    }
    if let Some(variable) = argument.get_env() {
        notes.push(format!("Variable: `{}`", variable.display()));
    }
    let short = argument.get_short().map(|letter| format!("-{letter}"));
    let names = quoted(short.into_iter().chain([argument.to_string()]).collect());
    let meaning = notes.join(". ").replace('|', "\\|");
    format!("| {names} | {meaning}. |\n")
}
