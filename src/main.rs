fn main() -> std::process::ExitCode {
    mcp_loupe::launch::run()
}
