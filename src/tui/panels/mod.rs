//! The five panels. Each keeps its own state, adapts to an area in `fit`, and then only reads in `draw`.

pub mod activity;
pub mod detail;
mod exchange;
pub mod history;
mod outcome;
pub mod result;
pub mod servers;
pub mod tools;

use std::sync::Arc;

use super::document::Document;
use super::keymap::Keymap;
use crate::config::Places;
use crate::monitor::Monitor;
use crate::styled::{Styled, Tone};
use crate::wire::Secrets;

/// What every panel may consult.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub monitor: &'a Arc<Monitor>,
    pub keymap: &'a Keymap,
    pub places: &'a Places,
    pub revealed: bool,
    pub has_colour: bool,
    pub several_servers: bool,
}

impl Surroundings<'_> {
    /// The credentials to hide, unless the user has revealed them.
    pub fn secrets(&self) -> Option<Arc<Secrets>> {
        (!self.revealed).then(|| self.monitor.secrets())
    }

    pub fn document(&self) -> Document {
        Document::new(self.secrets())
    }

    pub fn masked(&self, text: &str) -> String {
        self.secrets().map_or_else(|| text.to_owned(), |secrets| secrets.mask_text(text).into_owned())
    }
}

fn title(number: u8, name: &str, focused: bool) -> Styled {
    Styled::new(Tone::Muted, format!("{number} ")).then(if focused { Tone::Accent } else { Tone::Strong }, name)
}

/// Tab names, of which the current one is in brackets: colour is never the only sign.
fn tabs<S: AsRef<str>>(names: &[S], current: usize) -> Vec<(Tone, String)> {
    let tab = |(at, name): (usize, &S)| match name.as_ref() {
        name if at == current => (Tone::Accent, format!("[{name}]")),
        name => (Tone::Muted, format!(" {name} ")),
    };
    names.iter().enumerate().map(tab).collect()
}

/// The tab that is `offset` cells from the start of [`tabs`].
fn tab_at<S: AsRef<str>>(names: &[S], offset: u16) -> Option<usize> {
    let mut end = 0;
    names.iter().position(|name| {
        end += name.as_ref().len() + 2;
        usize::from(offset) < end
    })
}
