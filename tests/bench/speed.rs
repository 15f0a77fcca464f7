//! Timings of the real binary. `cargo bench -- NAME` runs one of them.

#![allow(clippy::unwrap_used, reason = "in a benchmark, a panic is the report")]

mod history;
mod serve;

const LOUPE: &str = env!("CARGO_BIN_EXE_mcp-loupe");

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in [("serve", serve::run as fn()), ("history", history::run)] {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
}
