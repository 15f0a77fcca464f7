//! An incremental parser for server-sent events that keeps each event's exact bytes.

use std::ops::Range;

use bytes::Bytes;

#[derive(Debug, PartialEq, Eq)]
pub struct Event {
    /// From its first field or comment to the blank line that ends it.
    pub raw: Bytes,
    /// Its `event` field; `message` if it has none.
    pub name: String,
    /// Empty for a comment or a priming event.
    pub data: Bytes,
}

#[derive(Default)]
pub struct EventParser {
    raw: Vec<u8>,
    line_start: usize,
    after_return: bool,
    past_first_line: bool,
    name: Option<String>,
    data: Vec<Range<usize>>,
    id: Option<String>,
    pub place: Place,
}

/// Where and when a stream is to be taken up again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Of the last whole event that had one.
    pub last_id: Option<String>,
    pub retry: Option<std::time::Duration>,
}

impl EventParser {
    pub fn push(&mut self, mut chunk: &[u8], mut emit: impl FnMut(Event)) {
        while let Some(&first) = chunk.first() {
            // The second half of a CRLF that was cut between chunks.
            if std::mem::take(&mut self.after_return) && first == b'\n' {
                self.raw.push(first);
                self.line_start = self.raw.len();
                chunk = &chunk[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) else { return self.raw.extend_from_slice(chunk) };
            let line = self.line_start..self.raw.len() + end;
            let taken = end + 1 + usize::from(chunk[end..].starts_with(b"\r\n"));
            self.after_return = chunk[taken - 1] == b'\r';
            self.raw.extend_from_slice(&chunk[..taken]);
            self.line_start = self.raw.len();
            chunk = &chunk[taken..];
            if let Some(event) = self.read_line(line) {
                emit(event);
            }
        }
    }

    /// The bytes of the event that has not ended yet.
    pub fn unfinished(&self) -> &[u8] {
        &self.raw
    }

    fn read_line(&mut self, mut line: Range<usize>) -> Option<Event> {
        if !std::mem::replace(&mut self.past_first_line, true) && self.raw.starts_with("\u{feff}".as_bytes()) {
            line.start += 3;
        }
        if line.is_empty() {
            return Some(self.take_event());
        }
        let colon = memchr::memchr(b':', &self.raw[line.clone()]).map_or(line.end, |at| line.start + at);
        let mut value = (colon + 1).min(line.end)..line.end;
        value.start += usize::from(self.raw[value.clone()].starts_with(b" "));
        match &self.raw[line.start..colon] {
            b"data" => self.data.push(value),
            b"id" => self.id = Some(String::from_utf8_lossy(&self.raw[value]).into_owned()),
            b"retry" => {
                let millis = String::from_utf8_lossy(&self.raw[value]).parse().ok();
                self.place.retry = millis.map(std::time::Duration::from_millis).or(self.place.retry);
            }
            b"event" => self.name = Some(String::from_utf8_lossy(&self.raw[value]).into_owned()),
            _ => {}
        }
        None
    }

    fn take_event(&mut self) -> Event {
        let raw = Bytes::from(std::mem::take(&mut self.raw).into_boxed_slice());
        let data = match &self.data[..] {
            [only] => raw.slice(only.clone()),
            lines => lines.iter().map(|line| &raw[line.clone()]).collect::<Vec<_>>().join(&b'\n').into(),
        };
        self.data.clear();
        if let Some(id) = self.id.take() {
            self.place.last_id = Some(id).filter(|id| !id.is_empty());
        }
        self.line_start = 0;
        let name = self.name.take().filter(|name| !name.is_empty()).unwrap_or_else(|| "message".into());
        Event { raw, name, data }
    }
}
