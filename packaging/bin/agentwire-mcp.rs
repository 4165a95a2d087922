fn main() -> std::process::ExitCode {
    agentwire_shim::main()
}
