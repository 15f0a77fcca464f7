//! One pass over a JSON text that checks it and notes where its values are. It uses no recursion.

use super::Node;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} at line {line}, column {column}")]
pub struct SyntaxError {
    problem: &'static str,
    line: usize,
    column: usize,
}

type Scanned<T> = Result<T, (usize, &'static str)>;

pub(super) fn scan(bytes: &[u8], depth: usize) -> Result<Vec<Node>, SyntaxError> {
    values(bytes, depth).map_err(|(at, problem)| {
        let before = &bytes[..at.min(bytes.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        SyntaxError {
            problem: if at >= bytes.len() { "the JSON ends too early" } else { problem },
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: String::from_utf8_lossy(&before[line_start..]).chars().count() + 1,
        }
    })
}

fn values(bytes: &[u8], depth: usize) -> Scanned<Vec<Node>> {
    if u32::try_from(bytes.len()).is_err() {
        return Err((0, "the text is over 4 GiB"));
    }
    // Room that is never used costs nothing, while each growth would leave a used block behind.
    let mut nodes: Vec<Node> = Vec::with_capacity(if depth < crate::limits::NESTING { 0 } else { bytes.len() / 16 });
    let mut closers: Vec<u8> = Vec::new();
    let (mut at, mut parent, mut position) = (0, 0, 0);
    loop {
        at = skip_space(bytes, at);
        let key = at;
        if closers.last() == Some(&b'}') {
            at = member_value(bytes, at)?;
        }
        let mut current = nodes.len();
        if closers.len() <= depth {
            nodes.push(Node { key: key as u32, start: at as u32, end: 0, parent, after: 0, position });
        }
        at = match bytes.get(at) {
            Some(&opener @ (b'{' | b'[')) => {
                let closer = if opener == b'{' { b'}' } else { b']' };
                at = skip_space(bytes, at + 1);
                if bytes.get(at) != Some(&closer) {
                    if closers.len() <= depth {
                        (parent, position) = (current as u32, 0);
                    }
                    closers.push(closer);
                    continue;
                }
                at + 1
            }
            Some(b'"') => string_end(bytes, at)?,
            Some(b'-' | b'0'..=b'9') => number_end(bytes, at)?,
            _ => word_end(bytes, at)?,
        };
        // A value has ended, and with it perhaps the containers around it.
        loop {
            if closers.len() <= depth {
                let after = nodes.len() as u32;
                let node = &mut nodes[current];
                (node.end, node.after) = (at as u32, after);
                (parent, position) = (node.parent, node.position + 1);
            }
            at = skip_space(bytes, at);
            match (bytes.get(at), closers.last()) {
                (None, None) => return Ok(nodes),
                (_, None) => return Err((at, "unexpected text after the value")),
                (Some(b','), _) => break at += 1,
                (found, Some(closer)) if found == Some(closer) => {
                    closers.pop();
                    (at, current) = (at + 1, parent as usize);
                }
                (_, Some(b'}')) => return Err((at, "expected , or }")),
                _ => return Err((at, "expected , or ]")),
            }
        }
    }
}

fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// Steps over a key and its colon.
fn member_value(bytes: &[u8], at: usize) -> Scanned<usize> {
    if bytes.get(at) != Some(&b'"') {
        return Err((at, "expected a key in quotes"));
    }
    let colon = skip_space(bytes, string_end(bytes, at)?);
    if bytes.get(colon) == Some(&b':') { Ok(skip_space(bytes, colon + 1)) } else { Err((colon, "expected :")) }
}

pub(super) fn string_end(bytes: &[u8], opening: usize) -> Scanned<usize> {
    let mut at = opening + 1;
    loop {
        at = skip_plain(bytes, at);
        at += match bytes.get(at) {
            Some(b'"') => return Ok(at + 1),
            Some(b'\\') => match bytes.get(at + 1) {
                Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => 2,
                Some(b'u') if bytes.get(at + 2..at + 6).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit)) => 6,
                _ => return Err((at, "unknown escape")),
            },
            Some(0x20..) => 1,
            _ => return Err((at, "unescaped control character or line break in a string")),
        };
    }
}

/// Steps, eight bytes at a time, towards the next quote, backslash or control character.
fn skip_plain(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let stops = below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5c), 1);
        if stops != 0 {
            return at + stops.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at
}

fn number_end(bytes: &[u8], start: usize) -> Scanned<usize> {
    let digits = |from: usize| match bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
        0 => Err((from, "expected a digit")),
        count => Ok(from + count),
    };
    let mut at = start + usize::from(bytes[start] == b'-');
    at = if bytes.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok(at)
}

fn word_end(bytes: &[u8], at: usize) -> Scanned<usize> {
    let word = ["true", "false", "null"].into_iter().find(|word| bytes[at..].starts_with(word.as_bytes()));
    word.map(|word| at + word.len()).ok_or((at, "expected a value"))
}
