fn main() -> std::process::ExitCode {
    agentwire_daemon::main()
}
