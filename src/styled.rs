//! Text with meaning attached, which each front colours in its own way.

use crate::diagnose::Diagnosis;
use crate::wire::Secrets;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Muted,
    Accent,
    Success,
    Warning,
    Error,
    Key,
    String,
    Number,
    Keyword,
    /// What a search has found.
    Match,
}

/// One paragraph. Its text is as received: a front makes it safe as it draws it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Styled {
    /// Drawn before each of its rows.
    pub margin: String,
    /// The cells by which its later rows are indented further.
    pub hang: usize,
    pub spans: Vec<(Tone, String)>,
}

impl Styled {
    pub fn new(tone: Tone, text: impl Into<String>) -> Styled {
        Styled::default().then(tone, text)
    }

    pub fn then(mut self, tone: Tone, text: impl Into<String>) -> Styled {
        self.spans.push((tone, text.into()));
        self
    }

    pub fn with_margin(self, margin: impl Into<String>) -> Styled {
        Styled { margin: margin.into(), ..self }
    }

    /// A label in a column of `width`, beside which a longer text wraps.
    pub fn labelled(tone: Tone, label: &str, width: usize) -> Styled {
        Styled { hang: width + 1, ..Styled::new(tone, format!("{label:width$} ")) }
    }

    pub fn masked(mut self, secrets: &Secrets) -> Styled {
        self.spans.iter_mut().for_each(|(_, text)| *text = secrets.mask_text(text).into_owned());
        self
    }

    pub fn plain(&self) -> String {
        self.spans.iter().map(|(_, text)| text.as_str()).collect()
    }

    /// One paragraph for each line of `text`.
    pub fn lines(tone: Tone, margin: &str, text: &str) -> impl Iterator<Item = Styled> {
        text.trim().lines().map(move |line| Styled::new(tone, line.replace('\t', "    ")).with_margin(margin))
    }
}

impl Diagnosis {
    pub fn styled(&self, tone: Tone) -> Vec<Styled> {
        let explanation = self
            .explanation()
            .map(|(label, text)| Styled::new(Tone::Strong, format!("{label}: ")).then(Tone::Plain, text));
        let evidence = Styled::lines(Tone::Plain, "│ ", &self.evidence);
        Styled::lines(tone, "", &self.what).chain(explanation).chain(evidence).collect()
    }
}
