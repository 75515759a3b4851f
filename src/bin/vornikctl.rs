fn main() -> std::process::ExitCode {
    vornik::ctl::main()
}
