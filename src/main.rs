fn main() -> std::process::ExitCode {
    oraclebuild::main()
}
