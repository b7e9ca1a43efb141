fn main() -> std::process::ExitCode {
    keyglass::cli::main()
}
