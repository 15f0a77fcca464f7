//! Documents of any size: paragraphs, text and JSON trees, of which only the rows in view are ever laid out.
//!
//! A document is a list of sections, and a section a sequence of entries. An entry is small, so wrapping one is
//! cheap: a paragraph, a line or a piece of a huge line, or one JSON value without its children.

mod find;
mod picture;
mod plain;
mod tree;
mod viewer;

use std::sync::Arc;

use bytes::Bytes;

pub use find::Pattern;
pub use picture::Easel;
pub use viewer::Viewer;

use crate::json::{Index, Type};
use crate::mcp::Binary;
use crate::styled::{Styled, Tone};
use crate::wire::Secrets;
use plain::Plain;
use tree::Tree;

/// A longer paragraph is treated as text, which is laid out piece by piece.
const LONGEST_PARAGRAPH: usize = 16 << 10;

enum Section {
    Paragraphs(Vec<Styled>),
    /// One line that stands for something to copy or save.
    Attachment(Styled, Attached),
    Plain(Plain),
    Tree(Tree),
    /// An entry for each of its rows.
    Picture(Vec<ratatui_image::protocol::Protocol>, Binary),
}

enum Attached {
    Link(String),
    Binary(Binary),
}

/// An entry of a document.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    section: usize,
    entry: usize,
}

/// What saving a section writes.
pub struct Export {
    pub bytes: Bytes,
    pub extension: String,
}

#[derive(Default)]
pub struct Document {
    sections: Vec<Section>,
    /// Applied to all that is added.
    secrets: Option<Arc<Secrets>>,
    /// Without one, an image is only named.
    pub easel: Option<Easel>,
}

impl Document {
    pub fn new(secrets: Option<Arc<Secrets>>) -> Document {
        Document { secrets, ..Document::default() }
    }

    pub fn of(lines: Vec<Styled>) -> Document {
        let mut document = Document::default();
        document.lines(lines);
        document
    }

    pub fn is_empty(&self) -> bool {
        self.sections.is_empty()
    }

    pub fn masked(&self, bytes: &Bytes) -> Bytes {
        self.secrets.as_ref().map_or_else(|| bytes.clone(), |secrets| secrets.mask(bytes))
    }

    /// For text that is to be shortened, as a cut credential would no longer be recognised.
    pub fn masked_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.masked(&text.to_owned().into())).into_owned()
    }

    fn masked_line(&self, line: Styled) -> Styled {
        self.secrets.iter().fold(line, |line, secrets| line.masked(secrets))
    }

    pub fn line(&mut self, line: Styled) {
        if line.spans.iter().map(|(_, text)| text.len()).sum::<usize>() > LONGEST_PARAGRAPH {
            return self.sections.push(Section::Plain(Plain::prose(self.masked(&line.plain().into()))));
        }
        let line = self.masked_line(line);
        match self.sections.last_mut() {
            Some(Section::Paragraphs(lines)) => lines.push(line),
            _ => self.sections.push(Section::Paragraphs(vec![line])),
        }
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = Styled>) {
        lines.into_iter().for_each(|line| self.line(line));
    }

    /// A blank line, unless this is the start.
    pub fn gap(&mut self) {
        if !self.is_empty() {
            self.line(Styled::default());
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.line(Styled::new(Tone::Accent, text));
    }

    /// Text to be read; as a tree if it is a JSON object or array.
    pub fn text(&mut self, text: &Bytes) {
        if matches!(Type::of(text.trim_ascii_start()), Type::Object | Type::Array) {
            self.json(text);
        } else {
            self.prose(text);
        }
    }

    pub fn prose(&mut self, text: &Bytes) {
        self.sections.push(Section::Plain(Plain::prose(self.masked(text))));
    }

    /// A tree, or text if it is not JSON after all.
    pub fn json(&mut self, json: &Bytes) {
        let json = self.masked(json);
        let tree = Index::parse(json.clone()).map(|index| Section::Tree(Tree::new(index)));
        self.sections.push(tree.unwrap_or_else(|_| Section::Plain(Plain::prose(json))));
    }

    /// Every byte as it is, with `lead` before the first.
    pub fn exact(&mut self, lead: (Tone, &'static str), bytes: &Bytes) {
        self.sections.push(Section::Plain(Plain::exact(self.masked(bytes), lead)));
    }

    pub fn link(&mut self, line: Styled, uri: &str) {
        let uri = self.masked_text(uri);
        self.sections.push(Section::Attachment(self.masked_line(line), Attached::Link(uri)));
    }

    pub fn binary(&mut self, line: Styled, binary: &Binary) {
        let (note, rows) = match self.easel.filter(|_| binary.is_image()).map(|easel| easel.rows(binary)) {
            Some(Ok((size, rows))) => (format!(" · {size}"), rows),
            Some(Err(error)) => (format!(" · not drawn: {error}"), Vec::new()),
            None => Default::default(),
        };
        self.sections.push(Section::Attachment(
            self.masked_line(line.then(Tone::Muted, note)),
            Attached::Binary(binary.clone()),
        ));
        self.sections.extend((!rows.is_empty()).then(|| Section::Picture(rows, binary.clone())));
    }

    fn last_of(&self, section: usize) -> Place {
        let entry = match self.sections.get(section) {
            Some(Section::Paragraphs(lines)) => lines.len() - 1,
            Some(Section::Plain(plain)) => plain.last(),
            Some(Section::Tree(tree)) => tree.last(),
            Some(Section::Picture(rows, _)) => rows.len() - 1,
            Some(Section::Attachment(..)) | None => 0,
        };
        Place { section, entry }
    }

    fn last(&self) -> Place {
        self.last_of(self.sections.len().saturating_sub(1))
    }

    fn next(&self, Place { section, entry }: Place) -> Option<Place> {
        let within = match self.sections.get(section)? {
            Section::Paragraphs(lines) => Some(entry + 1).filter(|next| *next < lines.len()),
            Section::Picture(rows, _) => Some(entry + 1).filter(|next| *next < rows.len()),
            Section::Attachment(..) => None,
            Section::Plain(plain) => plain.next(entry),
            Section::Tree(tree) => tree.next(entry),
        };
        let following = (section + 1 < self.sections.len()).then_some(Place { section: section + 1, entry: 0 });
        within.map(|entry| Place { section, entry }).or(following)
    }

    fn previous(&self, Place { section, entry }: Place) -> Option<Place> {
        match entry.checked_sub(1) {
            Some(before) => Some(self.entry_holding(Place { section, entry: before })),
            None => section.checked_sub(1).map(|section| self.last_of(section)),
        }
    }

    /// The entry in view that is, or covers, `place`.
    fn entry_holding(&self, place: Place) -> Place {
        let entry = match self.sections.get(place.section) {
            Some(Section::Plain(plain)) => plain.entry_holding(place.entry),
            Some(Section::Tree(tree)) => tree.entry_holding(place.entry),
            Some(_) => place.entry.min(self.last_of(place.section).entry),
            None => return self.last(),
        };
        Place { entry, ..place }
    }

    /// An entry's text, and whether it may break between words.
    fn entry(&self, Place { section, entry }: Place) -> (Styled, bool) {
        match self.sections.get(section) {
            Some(Section::Paragraphs(lines)) => (lines.get(entry).cloned().unwrap_or_default(), true),
            Some(Section::Attachment(line, _)) => (line.clone(), true),
            Some(Section::Plain(plain)) => (plain.entry(entry), plain.lead.is_none()),
            Some(Section::Tree(tree)) => (tree.entry(entry), true),
            Some(Section::Picture(..)) | None => (Styled::default(), true),
        }
    }

    /// The section at `place`, or where that is a heading, the one that it heads.
    fn content_at(&self, place: Place) -> Option<(&Section, usize)> {
        let here = self.sections.get(place.section)?;
        let is_heading = matches!(here, Section::Paragraphs(lines) if place.entry + 1 == lines.len());
        let headed = self.sections.get(place.section + 1).filter(|_| is_heading);
        Some(headed.map_or((here, place.entry), |section| (section, 0)))
    }

    fn copy(&self, place: Place) -> Result<Bytes, String> {
        match self.content_at(place) {
            Some((Section::Tree(tree), entry)) => tree.copy(entry),
            Some((Section::Attachment(_, Attached::Binary(_)) | Section::Picture(..), _)) => {
                Err("Binary content can only be saved".into())
            }
            _ => self.export(place).map(|export| export.bytes),
        }
    }

    fn export(&self, place: Place) -> Result<Export, String> {
        let (bytes, extension) = match self.content_at(place).ok_or("There is nothing here")?.0 {
            Section::Paragraphs(lines) => (
                lines.iter().map(|line| format!("{}{}\n", line.margin, line.plain())).collect::<String>().into(),
                "txt",
            ),
            Section::Attachment(_, Attached::Link(uri)) => (uri.clone().into(), "txt"),
            Section::Attachment(_, Attached::Binary(binary)) | Section::Picture(_, binary) => (
                binary.decode().map_err(|error| format!("It is not valid Base64: {error}"))?.into(),
                binary.extension(),
            ),
            Section::Plain(plain) if plain.bytes.starts_with(b"# ") => (plain.bytes.clone(), "md"),
            Section::Plain(plain) => {
                (plain.bytes.clone(), if plain.bytes.starts_with(b"{\n") { "json" } else { "txt" })
            }
            Section::Tree(tree) => (tree.index.bytes().clone(), "json"),
        };
        Ok(Export { bytes, extension: extension.into() })
    }
}
