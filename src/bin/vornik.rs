fn main() -> std::process::ExitCode {
    vornik::daemon::main()
}
