//! Themes: a style for each role, read from a small TOML file.

use std::collections::BTreeMap;
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};

use crate::styled::Tone;

const BUILT_IN: [(&str, &str); 4] = [
    ("default", include_str!("../../themes/default.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
];

#[derive(Clone, Debug, Default)]
pub struct Theme {
    pub name: String,
    pub base: Style,
    pub border: Style,
    pub selection: Style,
    muted: Style,
    accent: Style,
    success: Style,
    warning: Style,
    error: Style,
    key: Style,
    string: Style,
    number: Style,
    keyword: Style,
    found: Style,
    colourless: bool,
}

impl Theme {
    /// A built-in theme by name, or a file laid over the default one. Naming a theme overrides `NO_COLOR`.
    pub fn load(name: Option<&str>) -> Result<Theme, String> {
        let colourless = name.is_none() && std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let name = name.unwrap_or(BUILT_IN[0].0);
        let mut theme = Theme { name: name.into(), colourless, ..Theme::default() };
        theme.overlay(BUILT_IN[0].1)?;
        let text = match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => text.to_string(),
            None => crate::files::read_found(Path::new(name)).map_err(|error| {
                format!(
                    "The theme {name} is not one of {} and cannot be read as a file: {error}",
                    BUILT_IN.map(|(name, _)| name).join(", ")
                )
            })?,
        };
        theme.overlay(&text).map_err(|error| format!("The theme {name} is invalid: {error}"))?;
        Ok(theme)
    }

    /// Like [`Theme::load`], for a name in a config file in `folder`.
    pub fn load_from(folder: &Path, name: &str) -> Result<Theme, String> {
        let is_path = name.contains(['/', '.']);
        Theme::load(Some(&if is_path {
            folder.join(crate::files::expand_home(name)).to_string_lossy().into_owned()
        } else {
            name.into()
        }))
    }

    pub fn next(&self) -> Result<Theme, String> {
        let next = BUILT_IN.iter().position(|(name, _)| *name == self.name).map_or(0, |at| (at + 1) % BUILT_IN.len());
        Theme::load(Some(BUILT_IN[next].0))
    }

    fn overlay(&mut self, text: &str) -> Result<(), String> {
        let styles: BTreeMap<String, String> =
            toml_edit::de::from_str(text).map_err(|error| error.message().to_owned())?;
        for (role, words) in styles {
            let style = parse_style(&words).map_err(|word| format!("in {role}, {word} is no colour or attribute"))?;
            let style = if self.colourless { Style::new().add_modifier(style.add_modifier) } else { style };
            *match role.as_str() {
                "base" => &mut self.base,
                "border" => &mut self.border,
                "selection" => &mut self.selection,
                "muted" => &mut self.muted,
                "accent" => &mut self.accent,
                "success" => &mut self.success,
                "warning" => &mut self.warning,
                "error" => &mut self.error,
                "key" => &mut self.key,
                "string" => &mut self.string,
                "number" => &mut self.number,
                "keyword" => &mut self.keyword,
                "match" => &mut self.found,
                _ => return Err(format!("there is no role {role}")),
            } = style;
        }
        Ok(())
    }

    pub fn is_colourless(&self) -> bool {
        self.colourless
    }

    pub fn style(&self, tone: Tone) -> Style {
        match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().add_modifier(Modifier::BOLD),
            Tone::Muted if self.colourless => Style::new().add_modifier(Modifier::DIM),
            Tone::Muted => self.muted,
            Tone::Accent => self.accent,
            Tone::Success => self.success,
            Tone::Warning => self.warning,
            Tone::Error => self.error,
            Tone::Key => self.key,
            Tone::String => self.string,
            Tone::Number => self.number,
            Tone::Keyword => self.keyword,
            Tone::Match => self.found,
        }
    }
}

/// Reads "bold #ffffff on blue". The error is the word that is not understood.
fn parse_style(words: &str) -> Result<Style, &str> {
    let (mut style, mut background) = (Style::new(), false);
    for word in words.split_whitespace() {
        match (Modifier::from_name(&word.to_uppercase()), word.parse::<Color>()) {
            _ if word == "on" => background = true,
            (Some(modifier), _) => style = style.add_modifier(modifier),
            (_, Ok(colour)) if background => style = style.bg(colour),
            (_, Ok(colour)) => style = style.fg(colour),
            _ => return Err(word),
        }
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_theme_keeps_the_terminal_background() {
        for (name, _) in BUILT_IN {
            assert_eq!(Theme::load(Some(name)).unwrap().base.bg.is_none(), name == "default", "{name}");
        }
    }

    #[test]
    fn a_mistake_in_a_theme_is_named() {
        let mut theme = Theme::default();
        assert_eq!(theme.overlay("key = 'bold bleu'").unwrap_err(), "in key, bleu is no colour or attribute");
        assert_eq!(theme.overlay("keys = 'blue'").unwrap_err(), "there is no role keys");
    }
}
