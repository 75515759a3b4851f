//! The program inside vornik's containers: it runs commands, renders a document or reads a file.

mod daemon;
mod media;
mod render;
mod shell;
#[path = "../../../src/sandbox/wire.rs"]
mod wire;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let served = match arguments.as_slice() {
        [mode] if mode == "shell" => shell::serve(),
        [mode] if mode == "render" => render::serve(),
        [mode] if mode == "media" => media::serve(),
        _ => {
            eprintln!("usage: vornik-guest shell|render|media");
            return ExitCode::from(2);
        }
    };
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => daemon::fail(&error),
    }
}
