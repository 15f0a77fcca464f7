//! Text with no index. An entry is named by its byte offset, and its neighbours are found by looking nearby.

use bytes::Bytes;

use crate::styled::{Styled, Tone};

/// A line longer than this is cut into pieces at multiples of it.
const PIECE: usize = 8 << 10;

pub struct Plain {
    pub bytes: Bytes,
    /// Present for exact bytes, as opposed to prose.
    pub lead: Option<(Tone, &'static str)>,
}

impl Plain {
    pub fn prose(bytes: Bytes) -> Plain {
        Plain { bytes, lead: None }
    }

    pub fn exact(bytes: Bytes, lead: (Tone, &'static str)) -> Plain {
        Plain { bytes, lead: Some(lead) }
    }

    /// Where a long line is cut near `multiple`: only if a whole piece before it has no line break.
    fn cut_near(&self, multiple: usize) -> Option<usize> {
        let before = self.bytes.get(multiple.checked_sub(PIECE)?..=multiple)?;
        let inside_character = before.iter().rev().take(3).take_while(|byte| **byte & 0xc0 == 0x80).count();
        memchr::memchr(b'\n', before).is_none().then_some(multiple - inside_character)
    }

    pub fn entry_holding(&self, offset: usize) -> usize {
        let offset = offset.min(self.bytes.len().saturating_sub(1));
        let from = offset.saturating_sub(3 * PIECE);
        let line_start = memchr::memrchr(b'\n', &self.bytes[from..offset]).map_or(0, |newline| from + newline + 1);
        let cuts = (from / PIECE..=offset / PIECE + 1).filter_map(|step| self.cut_near(step * PIECE));
        cuts.filter(|cut| *cut <= offset).fold(line_start, usize::max)
    }

    fn end(&self, entry: usize) -> usize {
        let until = (entry + 3 * PIECE).min(self.bytes.len());
        match memchr::memchr(b'\n', &self.bytes[entry..until]).map_or(until, |newline| entry + newline + 1) {
            line_end if line_end - entry < 4 => line_end,
            line_end => {
                let cuts = (entry / PIECE + 1..=line_end / PIECE).filter_map(|step| self.cut_near(step * PIECE));
                cuts.filter(|cut| *cut > entry).fold(line_end, usize::min)
            }
        }
    }

    pub fn next(&self, entry: usize) -> Option<usize> {
        Some(self.end(entry)).filter(|next| *next < self.bytes.len())
    }

    pub fn last(&self) -> usize {
        self.entry_holding(usize::MAX)
    }

    pub fn entry(&self, entry: usize) -> Styled {
        let bytes = &self.bytes[entry..self.end(entry)];
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let mut line = Styled::default().with_margin(if self.lead.is_some() { "  " } else { "" });
        for chunk in bytes.utf8_chunks() {
            let text = chunk.valid();
            line = line.then(
                Tone::Plain,
                if self.lead.is_some() { text.into() } else { text.trim_end_matches('\r').replace('\t', "    ") },
            );
            line.spans.extend(chunk.invalid().iter().map(|byte| (Tone::Error, format!("\\x{byte:02x}"))));
        }
        if self.bytes.is_empty() { line.then(Tone::Muted, "(empty)") } else { line }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_small_whole_characters_and_the_same_in_both_directions() {
        for lead in [0, 1, 2, PIECE - 1, PIECE] {
            let text = ["x".repeat(lead), "\nshort\n\n".into(), "é木😀".repeat(PIECE), "\nend".into()].concat();
            let plain = Plain::prose(text.clone().into());
            let forward: Vec<_> = std::iter::successors(Some(0), |entry| plain.next(*entry)).collect();
            let mut backward: Vec<_> =
                std::iter::successors(Some(plain.last()), |entry| Some(plain.entry_holding(entry.checked_sub(1)?)))
                    .collect();
            backward.reverse();
            assert_eq!(forward, backward);
            assert!(forward.windows(2).all(|pair| pair[1] - pair[0] <= 2 * PIECE + 4));
            assert_eq!(
                forward.iter().map(|entry| plain.entry(*entry).plain()).collect::<String>(),
                text.replace('\n', "")
            );
        }
    }
}
