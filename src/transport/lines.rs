//! Cutting a byte stream into lines, whatever the chunks it comes in.

use bytes::Bytes;

/// How much of an overlong line is kept, to show what it was.
const KEPT_OF_OVERLONG: usize = 1_024;

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// Without its `\n`.
    Whole(Bytes),
    /// The start of a line that passed the limit. The rest is discarded as it arrives.
    Overlong(Bytes),
}

pub struct LineSplitter {
    limit: usize,
    partial: Vec<u8>,
    discarding: bool,
}

impl LineSplitter {
    pub fn new(limit: usize) -> LineSplitter {
        LineSplitter { limit, partial: Vec::new(), discarding: false }
    }

    pub fn push(&mut self, mut chunk: &[u8], mut emit: impl FnMut(Line)) {
        while !chunk.is_empty() {
            let newline = memchr::memchr(b'\n', chunk);
            if !self.discarding {
                self.partial.extend_from_slice(&chunk[..newline.unwrap_or(chunk.len())]);
                if self.partial.len() > self.limit {
                    self.partial.truncate(KEPT_OF_OVERLONG.min(self.limit));
                    self.discarding = true;
                    emit(Line::Overlong(self.take()));
                }
            }
            let Some(newline) = newline else { return };
            if !std::mem::take(&mut self.discarding) {
                emit(Line::Whole(self.take()));
            }
            chunk = &chunk[newline + 1..];
        }
    }

    /// Drops the present line, for when a part of it is missing.
    pub fn skip_line(&mut self) {
        (self.partial, self.discarding) = (Vec::new(), true);
    }

    /// The last line, if the stream ended without a newline.
    pub fn finish(mut self) -> Option<Line> {
        (!self.partial.is_empty()).then(|| Line::Whole(self.take()))
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.partial).into_boxed_slice().into()
    }
}
