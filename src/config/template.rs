//! Text with variables in it. Every host's spelling of a variable is translated to ours as its file is read.

use std::fmt;

const LONGEST_VARIABLE: usize = 4 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    /// `${NAME}` or `${NAME:-default}`.
    Variable {
        name: String,
        default: Option<String>,
    },
    /// `${input:ID}`, which the user is asked for.
    Input(String),
    /// `${file:PATH}`, the file's content.
    File(String),
}

impl Part {
    pub fn variable(name: &str) -> Part {
        Part::Variable { name: name.into(), default: None }
    }

    /// Reads what stands between the braces.
    fn read(inside: &str) -> Option<Part> {
        if let Some((kind, rest)) =
            inside.split_once(':').filter(|(_, rest)| !rest.is_empty() && !rest.starts_with('-'))
        {
            return match kind {
                "env" => Part::read(rest),
                "input" => Some(Part::Input(rest.into())),
                "file" => Some(Part::File(rest.into())),
                _ => None,
            };
        }
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default.into())));
        (name_length(name) == name.len() && !name.is_empty()).then(|| Part::Variable { name: name.into(), default })
    }
}

impl fmt::Display for Part {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Part::Text(text) => out.write_str(text),
            Part::Variable { name, default: None } => write!(out, "${{{name}}}"),
            Part::Variable { name, default: Some(default) } => write!(out, "${{{name}:-{default}}}"),
            Part::Input(id) => write!(out, "${{input:{id}}}"),
            Part::File(path) => write!(out, "${{file:{path}}}"),
        }
    }
}

fn name_length(text: &str) -> usize {
    let length = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    if text.starts_with(|c: char| c.is_ascii_digit()) { 0 } else { length }
}

/// How a host writes variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// It has none.
    Literal,
    /// `${NAME}` and the like. Before a `{`, `$$` is a plain `$`.
    Ours,
    /// `${NAME}` and the like, with no escape.
    Braces,
    /// `$NAME` as well.
    Shell,
    /// `{env:NAME}` and `{file:PATH}`.
    BareBraces,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template(Vec<Part>);

impl FromIterator<Part> for Template {
    fn from_iter<T: IntoIterator<Item = Part>>(parts: T) -> Template {
        let mut template = Template::default();
        parts.into_iter().for_each(|part| template.push(part));
        template
    }
}

impl Template {
    pub fn literal(text: &str) -> Template {
        [Part::Text(text.into())].into_iter().collect()
    }

    pub fn ours(text: &str) -> Template {
        Template::parse(text, Syntax::Ours)
    }

    pub fn parse(text: &str, syntax: Syntax) -> Template {
        let mut template = Template::default();
        let mut rest = text;
        while let Some(first) = rest.chars().next() {
            let braced = |opener: &str| {
                let (inside, _) =
                    rest[..rest.floor_char_boundary(LONGEST_VARIABLE)].strip_prefix(opener)?.split_once('}')?;
                Some((inside, opener.len() + inside.len() + 1))
            };
            let found = match syntax {
                Syntax::Literal => Some((Part::Text(rest.into()), rest.len())),
                Syntax::Ours if rest.starts_with("$$") && rest.trim_start_matches('$').starts_with('{') => {
                    Some((Part::Text("$".into()), 2))
                }
                Syntax::BareBraces => braced("{")
                    .filter(|(inside, _)| inside.starts_with("env:") || inside.starts_with("file:"))
                    .and_then(|(inside, length)| Some((Part::read(inside)?, length))),
                Syntax::Shell if first == '$' && name_length(&rest[1..]) > 0 => {
                    Some((Part::variable(&rest[1..=name_length(&rest[1..])]), name_length(&rest[1..]) + 1))
                }
                _ => braced("${").and_then(|(inside, length)| Some((Part::read(inside)?, length))),
            };
            let (part, length) = found.unwrap_or((Part::Text(first.into()), first.len_utf8()));
            template.push(part);
            rest = &rest[length..];
        }
        template
    }

    fn push(&mut self, part: Part) {
        match (self.0.last_mut(), part) {
            (Some(Part::Text(earlier)), Part::Text(text)) => earlier.push_str(&text),
            (_, Part::Text(text)) if text.is_empty() => {}
            (_, part) => self.0.push(part),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.parts().iter().all(|part| *part == Part::Text(String::new()))
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    pub fn map(&self, change: impl FnMut(&Part) -> Part) -> Template {
        self.0.iter().map(change).collect()
    }

    pub fn as_literal(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// As our files spell it, so that [`Template::ours`] reads it back. `to_string` gives it without escapes.
    pub fn written(&self) -> String {
        let mut out = String::new();
        let double_dollars = |out: &mut String| out.push_str(&"$".repeat(out.len() - out.trim_end_matches('$').len()));
        for part in &self.0 {
            match part {
                Part::Text(text) => text.chars().for_each(|c| {
                    if c == '{' {
                        double_dollars(&mut out);
                    }
                    out.push(c);
                }),
                _ => {
                    double_dollars(&mut out);
                    out.push_str(&part.to_string());
                }
            }
        }
        out
    }
}

impl fmt::Display for Template {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|part| part.fmt(out))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_syntax_finds_its_own_variables_only() {
        let text = "$A ${B} ${env:C} ${D:-x y} {env:E} ${1} $";
        let written = |syntax| Template::parse(text, syntax).written();
        assert_eq!(written(Syntax::Literal), "$A $${B} $${env:C} $${D:-x y} {env:E} $${1} $");
        assert_eq!(written(Syntax::Braces), "$A ${B} ${C} ${D:-x y} {env:E} $${1} $");
        assert_eq!(written(Syntax::Shell), "${A} ${B} ${C} ${D:-x y} {env:E} $${1} $");
        assert_eq!(written(Syntax::BareBraces), "$A $${B} $$${C} $${D:-x y} ${E} $${1} $");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]
        #[test]
        fn what_is_written_reads_back(texts in prop::collection::vec("[${}Aé:-]{0,6}", 1..4)) {
            let template: Template = texts.into_iter().flat_map(|text| [Part::variable("V"), Part::Text(text)]).skip(1).collect();
            prop_assert_eq!(Template::ours(&template.written()), template);
        }
    }
}
