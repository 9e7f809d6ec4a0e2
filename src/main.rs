fn main() -> std::process::ExitCode {
    sluiceway::main()
}
