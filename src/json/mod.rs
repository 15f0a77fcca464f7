//! JSON read in place. Values stay the bytes that were received, so no number is rounded and no key is lost.

mod format;
mod query;
mod scan;

use std::borrow::Cow;
use std::ops::Range;

use bytes::Bytes;
use serde::de::{Deserializer, Visitor};

pub use format::{ObjectWriter, compact, pretty, quote, sorted};
pub use query::Query;
pub use scan::SyntaxError;

use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

impl Type {
    /// The type of `json`, which must be valid.
    pub fn of(json: &[u8]) -> Type {
        match json.first() {
            Some(b'{') => Type::Object,
            Some(b'[') => Type::Array,
            Some(b'"') => Type::String,
            Some(b't' | b'f') => Type::Boolean,
            Some(b'n') | None => Type::Null,
            Some(_) => Type::Number,
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Node {
    /// Where the member's key starts; equal to `start` outside an object.
    key: u32,
    start: u32,
    end: u32,
    parent: u32,
    /// The first node that is not inside this one.
    after: u32,
    position: u32,
}

/// A checked JSON text with the places of its values, in document order.
#[derive(Debug)]
pub struct Index {
    bytes: Bytes,
    nodes: Vec<Node>,
}

impl Index {
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Index, SyntaxError> {
        Index::shallow(bytes, limits::NESTING)
    }

    /// Checks the whole text, but notes only the values at most `depth` levels below the root.
    pub fn shallow(bytes: impl Into<Bytes>, depth: usize) -> Result<Index, SyntaxError> {
        let bytes = bytes.into();
        Ok(Index { nodes: scan::scan(&bytes, depth)?, bytes })
    }

    pub fn root(&self) -> Json<'_> {
        Json { index: self, id: 0 }
    }

    pub fn node(&self, id: usize) -> Option<Json<'_>> {
        (id < self.nodes.len()).then_some(Json { index: self, id })
    }

    /// The last value that starts, with its key, at or before byte `offset`.
    pub fn node_at(&self, offset: usize) -> Json<'_> {
        Json { index: self, id: self.nodes.partition_point(|node| node.key as usize <= offset).saturating_sub(1) }
    }

    /// The text with some of its values replaced. They come in document order.
    pub fn spliced<'a>(&'a self, replacements: impl Iterator<Item = (Json<'a>, String)>) -> String {
        let (mut out, mut copied) = (Vec::new(), 0);
        for (value, json) in replacements {
            out.extend_from_slice(self.bytes.get(copied..value.span().start).unwrap_or_default());
            out.extend_from_slice(json.as_bytes());
            copied = value.span().end;
        }
        out.extend_from_slice(&self.bytes[copied..]);
        String::from_utf8_lossy(&out).into_owned()
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }
}

/// The type of `text`, if it is one JSON value.
pub fn check(text: &str) -> Result<Type, SyntaxError> {
    scan::scan(text.as_bytes(), 0).map(|_| Type::of(text.trim_start().as_bytes()))
}

/// One value of an [`Index`].
#[derive(Clone, Copy)]
pub struct Json<'a> {
    index: &'a Index,
    id: usize,
}

impl<'a> Json<'a> {
    fn node(self) -> Node {
        self.index.nodes[self.id]
    }

    pub fn id(self) -> usize {
        self.id
    }

    /// Where it starts in the document, counting its key.
    pub fn start_with_key(self) -> usize {
        self.node().key as usize
    }

    fn span(self) -> Range<usize> {
        self.node().start as usize..self.node().end as usize
    }

    pub fn raw(self) -> &'a [u8] {
        &self.index.bytes[self.span()]
    }

    pub fn raw_text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.raw())
    }

    /// The value's bytes, sharing the document's buffer.
    pub fn shared(self) -> Bytes {
        self.index.bytes.slice(self.span())
    }

    pub fn kind(self) -> Type {
        Type::of(self.raw())
    }

    pub fn parent(self) -> Option<Json<'a>> {
        (self.id != 0).then(|| Json { index: self.index, id: self.node().parent as usize })
    }

    /// The id of the first value that is not inside this one.
    pub fn after(self) -> usize {
        self.node().after as usize
    }

    /// Its place among its parent's children, from 0.
    pub fn position(self) -> usize {
        self.node().position as usize
    }

    pub fn has_children(self) -> bool {
        self.after() > self.id + 1
    }

    pub fn next_sibling(self) -> Option<Json<'a>> {
        self.index.node(self.after()).filter(|next| next.node().parent == self.node().parent)
    }

    pub fn children(self) -> impl Iterator<Item = Json<'a>> {
        let first = self.has_children().then_some(Json { index: self.index, id: self.id + 1 });
        std::iter::successors(first, |child| child.next_sibling())
    }

    /// The items of an array; nothing for any other value.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        self.children().take_while(move |_| self.kind() == Type::Array)
    }

    pub fn child_count(self) -> usize {
        let last = Json { index: self.index, id: self.after() - 1 };
        let last_child =
            std::iter::successors(Some(last), |inner| inner.parent()).take_while(|inner| inner.id != self.id).last();
        last_child.map_or(0, |child| child.position() + 1)
    }

    pub fn key(self) -> Option<Cow<'a, str>> {
        self.raw_key().map(decode)
    }

    /// The member's key as written, with its quotes.
    pub fn raw_key(self) -> Option<&'a [u8]> {
        let lead = &self.index.bytes[self.node().key as usize..self.node().start as usize];
        Some(&lead[..=memchr::memrchr(b'"', lead)?])
    }

    /// Whether it is more than a way to write "none", as in a member named `error`.
    pub fn says_something(self) -> bool {
        let inside = self.raw().get(1..self.raw().len() - 1).unwrap_or_default();
        match self.kind() {
            Type::Object | Type::Array | Type::String => !inside.trim_ascii().is_empty(),
            _ => !matches!(self.raw(), b"false" | b"null"),
        }
    }

    /// The member named `name`. Of several, the last counts, as in the SDKs' parsers.
    pub fn get(self, name: &str) -> Option<Json<'a>> {
        let named =
            |key: &[u8]| &key[1..key.len() - 1] == name.as_bytes() || (key.contains(&b'\\') && decode(key) == name);
        self.children().filter(|child| child.raw_key().is_some_and(named)).last()
    }

    /// Like [`Json::get`], but a null counts as absent.
    pub fn present(self, name: &str) -> Option<Json<'a>> {
        self.get(name).filter(|value| value.kind() != Type::Null)
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        (self.kind() == Type::String).then(|| decode(self.raw()))
    }

    pub fn text_of(self, name: &str) -> Option<Cow<'a, str>> {
        self.get(name)?.text()
    }

    /// A string's text, or any other value as written.
    pub fn text_or_raw(self) -> Cow<'a, str> {
        self.text().unwrap_or_else(|| self.raw_text())
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        std::str::from_utf8(self.raw()).ok()?.parse().ok()
    }

    pub fn boolean(self) -> Option<bool> {
        (self.kind() == Type::Boolean).then(|| self.raw() == b"true")
    }

    /// A parsed copy, in which numbers are only as exact as 64 bits allow.
    pub fn to_value(self) -> serde_json::Value {
        match self.kind() {
            Type::Object => {
                self.children().filter_map(|member| Some((member.key()?.into_owned(), member.to_value()))).collect()
            }
            Type::Array => self.children().map(Json::to_value).collect(),
            Type::String => self.text().into(),
            _ => serde_json::from_slice(self.raw())
                .unwrap_or_else(|_| self.number().map(|huge: f64| huge.clamp(f64::MIN, f64::MAX)).into()),
        }
    }
}

/// The text of a checked string literal. Invalid UTF-8 and lone surrogates become U+FFFD.
pub fn decode(literal: &[u8]) -> Cow<'_, str> {
    struct Lossy;
    impl Visitor<'_> for Lossy {
        type Value = String;
        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("a string")
        }
        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(lossy(bytes).into_owned())
        }
    }
    // Several times as fast as the standard library's, on megabytes.
    fn lossy(bytes: &[u8]) -> Cow<'_, str> {
        encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
    }
    let inside = literal.get(1..literal.len().saturating_sub(1)).unwrap_or_default();
    if memchr::memchr(b'\\', inside).is_none() {
        return lossy(inside);
    }
    Cow::Owned(serde_json::Deserializer::from_slice(literal).deserialize_bytes(Lossy).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_keep_their_digits_and_keys_their_order() {
        let index = Index::parse(r#" {"b": 1.10, "\u0061" : [18446744073709551617, {}], "c": "x\n"} "#).unwrap();
        let root = index.root();
        assert_eq!(root.children().filter_map(Json::key).collect::<Vec<_>>(), ["b", "a", "c"]);
        assert_eq!(root.get("b").unwrap().raw(), b"1.10");
        assert_eq!(root.get("a").unwrap().items().next().unwrap().raw(), b"18446744073709551617");
        assert_eq!((root.child_count(), root.get("a").unwrap().child_count()), (3, 2));
        assert_eq!(root.text_of("c").unwrap(), "x\n");
    }

    #[test]
    fn absurd_nesting_is_checked_without_being_indexed() {
        let text = format!("{}{}", "[".repeat(1_000_000), "]".repeat(1_000_000));
        assert_eq!(Index::parse(text).unwrap().root().after(), limits::NESTING + 1);
    }

    #[test]
    fn half_a_surrogate_pair_costs_only_that_character() {
        let text = decode(br#""cut \ud83d here""#);
        assert!(text.starts_with("cut \u{fffd}") && text.ends_with("\u{fffd} here"), "{text}");
    }

    #[test]
    fn an_error_names_line_and_column() {
        assert_eq!(check("{\n  \"é\": 1,\n}").unwrap_err().to_string(), "expected a key in quotes at line 3, column 1");
    }
}
