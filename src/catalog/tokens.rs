//! Roughly how much of a model's context a text takes. `docs/benchmarks.md` gives its error.

/// Counts pieces as byte-pair tokenizers tend to cut them, without a vocabulary: there is nothing to load.
pub fn estimate(text: &str) -> usize {
    #[derive(Clone, Copy, PartialEq)]
    enum Run {
        Letters,
        Digits,
        Marks,
        Space,
        Other,
    }
    let cost = |run: Run, length: usize, next: Run| match run {
        Run::Letters => 1.0 + length.saturating_sub(7) as f64 / 9.0,
        Run::Digits => length.div_ceil(3) as f64,
        // One space or mark joins the word after it.
        Run::Space if length == 1 && next != Run::Digits => 0.0,
        Run::Marks if length == 1 && next == Run::Letters => 0.3,
        Run::Space => 1.0,
        Run::Marks => 1.0 + length.saturating_sub(3) as f64 / 2.5,
        Run::Other => length as f64 / 5.0,
    };
    let (mut total, mut run, mut length, mut after_lower) = (0.0, Run::Other, 0, false);
    for c in text.chars() {
        let kind = match c {
            _ if c.is_ascii_alphabetic() => Run::Letters,
            _ if c.is_ascii_digit() => Run::Digits,
            _ if c.is_ascii_whitespace() => Run::Space,
            _ if c.is_ascii() => Run::Marks,
            _ => Run::Other,
        };
        if kind != run || (after_lower && c.is_ascii_uppercase()) {
            total += cost(run, length, kind);
            (run, length) = (kind, 0);
        }
        length += if c.len_utf8() > 2 { c.len_utf8() + 1 } else { c.len_utf8() };
        after_lower = c.is_ascii_lowercase();
    }
    (total + cost(run, length, Run::Other)).round() as usize
}

/// "~340 tokens", "~12.5k tokens".
pub fn label(tokens: usize) -> String {
    if tokens < 10_000 { format!("~{tokens} tokens") } else { format!("~{:.1}k tokens", tokens as f64 / 1e3) }
}
