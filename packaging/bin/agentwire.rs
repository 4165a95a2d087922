fn main() -> std::process::ExitCode {
    agentwire_cli::main()
}
