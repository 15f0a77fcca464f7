//! Timings of the real binary. `cargo bench -- NAME` runs a part: `serve`, `history`, `wide` or a heading of its table.

#![allow(clippy::unwrap_used, reason = "in a benchmark, a panic is the report")]

mod driving;
mod fixture;
mod history;
mod serve;
mod wide;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let [first, file, ..] = &wanted[..]
        && first == "fixture"
    {
        return fixture::serve(file);
    }
    for (name, run) in [("serve", serve::run as fn()), ("history", history::run)] {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run();
        }
    }
    wide::run(&wanted);
}
