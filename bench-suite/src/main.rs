//! Compares tokio-bridge with stock tokio.

fn main() -> std::process::ExitCode {
    bench_suite::main()
}
