//! The Variation tab: the source beside its overrides, a word diff of the description, and the cost in tokens.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::widgets::Borders;
use serde_json::{Map, Value, json};
use similar::{ChangeTag, TextDiff};

use super::canvas::{self, Canvas};
use super::form::Form;
use crate::catalog::variation::{rename_fault, tag_fault};
use crate::catalog::{Tool, Variation, tokens};
use crate::config::VariationEdit;
use crate::diagnose::Severity;
use crate::form::{Issue, Path};
use crate::styled::{Styled, Tone};

const DIFF_PATIENCE: std::time::Duration = std::time::Duration::from_millis(5);

pub struct VariationTab {
    pub form: Form,
    source: Arc<Tool>,
    /// As it was saved when editing began.
    began: Variation,
    /// What the form says, as of the last [`VariationTab::review`].
    wanted: Variation,
    reviewed: Option<String>,
    comparison: Vec<Styled>,
}

fn schema() -> Value {
    let field = |key: &str| match key {
        "confirm" => json!({"enum": ["always", "session", "never"]}),
        _ if key.ends_with("_hint") => json!({"type": "boolean"}),
        _ => json!({"type": "string"}),
    };
    json!({"type": "object", "additionalProperties": false, "properties": Variation::FIELDS.iter().map(|key| (key.to_string(), field(key))).collect::<Value>()})
}

impl VariationTab {
    pub fn new(tool: &Tool) -> VariationTab {
        let (source, began) = (Arc::new(tool.source().clone()), tool.variation().cloned().unwrap_or_default());
        let mut form = Form::new(schema().to_string().as_bytes(), Vec::new());
        let hints = source.hints();
        let hints = [hints.read_only, hints.destructive, hints.idempotent, hints.open_world]
            .map(|hint| hint.map(|hint| hint.to_string()).unwrap_or_default());
        let texts = [
            source.name.clone(),
            source.description().into_owned(),
            source.tags().join(", "),
            source.title().unwrap_or_default(),
        ];
        let (confirm, prompt) = source.confirmation();
        let confirmation = [json!(confirm).as_str(), prompt].map(|text| text.unwrap_or_default().to_owned());
        form.inherited = Variation::FIELDS
            .iter()
            .map(|key| key.to_string())
            .zip(texts.into_iter().chain(hints).chain(confirmation))
            .collect();
        let mut values = began.fields();
        values.extend(began.tags.as_ref().map(|tags| ("tags".into(), tags.join(", ").into())));
        form.fill(&Value::from(values).to_string());
        VariationTab { form, source, wanted: began.clone(), began, reviewed: None, comparison: Vec::new() }
    }

    pub fn is_unsaved(&self) -> bool {
        self.wanted != self.began
    }

    /// Whether it still shows what `tool` and its saved variation are.
    pub fn is_about(&self, tool: &Tool) -> bool {
        self.source.raw == tool.raw && tool.variation().unwrap_or(&Variation::default()) == &self.began
    }

    pub fn name(&self) -> String {
        self.source.full_name()
    }

    pub fn edit(&self) -> VariationEdit {
        VariationEdit { urn: self.source.urn(), began: self.began.clone(), wanted: self.wanted.clone() }
    }

    /// Reads the form, if it has changed, and judges it among `all` tools.
    pub fn review(&mut self, all: &[Arc<Tool>]) {
        let json = self.form.reading().json;
        if self.reviewed.as_ref() == Some(&json) {
            return;
        }
        let mut fields: Map<String, Value> = serde_json::from_str(&json).unwrap_or_default();
        self.reviewed = Some(json);
        if let Some(tags) = fields.get("tags").and_then(Value::as_str) {
            fields["tags"] = tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).collect();
        }
        let Ok(wanted) = Variation::from_fields(fields) else { return };
        let issue = |key, severity, message: String| Issue { path: Path::default().key(key), severity, message };
        let fault = wanted.name.as_ref().and_then(|name| rename_fault(&self.source, name, all));
        let warnings = wanted
            .name
            .iter()
            .filter(|_| fault.is_none())
            .flat_map(|name| crate::check::of_name(name, &self.source.server));
        let mut issues: Vec<_> = warnings.map(|rule| issue("name", Severity::Warning, rule.why.into())).collect();
        issues.extend(fault.map(|fault| issue("name", Severity::Error, fault)));
        let new_tags = wanted.tags.iter().flatten().filter(|tag| !self.source.tags().contains(tag));
        issues.extend(new_tags.filter_map(|tag| tag_fault(tag)).map(|fault| issue("tags", Severity::Error, fault)));
        issues.extend(
            wanted
                .description
                .as_deref()
                .and_then(crate::check::of_description)
                .map(|rule| issue("description", Severity::Warning, rule.why.into())),
        );
        self.form.set_remarks(issues);
        self.comparison = self.compare(&wanted);
        self.wanted = wanted;
    }

    fn compare(&self, wanted: &Variation) -> Vec<Styled> {
        let varied = Tool::varied(&self.source, wanted.clone(), true);
        let (before, after) = (self.source.description(), varied.description());
        let cost = format!(
            "description {} · whole tool {}",
            tokens::label(tokens::estimate(&after)),
            tokens::label(varied.tokens())
        );
        let change = varied.tokens() as i64 - self.source.tokens() as i64;
        let mut lines = vec![
            Styled::new(Tone::Muted, cost)
                .then(Tone::Accent, if change == 0 { String::new() } else { format!(" ({change:+})") }),
        ];
        // Brackets as well as colour, as in git's word diff.
        let (before, after) = (crate::text::flowing(&before, 20_000), crate::text::flowing(&after, 20_000));
        let (before, after): (Vec<_>, Vec<_>) =
            (before.split_whitespace().collect(), after.split_whitespace().collect());
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_slices(&before, &after);
        let changes: Vec<_> = diff.iter_all_changes().map(|change| (change.tag(), change.value())).collect();
        let run = |run: &[(ChangeTag, &str)]| {
            let words = run.iter().map(|(_, word)| *word).collect::<Vec<_>>().join(" ");
            match run[0].0 {
                ChangeTag::Equal => (Tone::Plain, words + " "),
                ChangeTag::Delete => (Tone::Error, format!("[-{words}-] ")),
                ChangeTag::Insert => (Tone::Success, format!("{{+{words}+}} ")),
            }
        };
        lines.push(Styled { spans: changes.chunk_by(|a, b| a.0 == b.0).map(run).collect(), ..Styled::default() });
        lines
    }

    fn split(&self, area: Rect) -> (Rect, Rect) {
        let wanted = self.form.wanted_height().saturating_sub(2).min(500) as u16;
        canvas::split_top(area, wanted.min(area.height - area.height / 5))
    }

    pub fn fit(&mut self, area: Rect) {
        self.form.fit(self.split(area).0, true);
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, focused: bool) {
        let below = self.split(area).1;
        self.form.draw(canvas, focused);
        canvas.divider(below, Borders::TOP);
        let rows = self
            .comparison
            .iter()
            .flat_map(|line| canvas::wrap(&line.clone().with_margin(" "), below.width.into(), true));
        let mut rows: Vec<_> = rows.collect();
        // In a long text, start near the first change.
        let first_change = rows
            .iter()
            .skip(1)
            .position(|row| row.spans.iter().any(|(tone, _)| matches!(tone, Tone::Error | Tone::Success)));
        let overflow = (rows.len() + 1).saturating_sub(below.height.into());
        rows.drain(1..1 + first_change.unwrap_or(0).min(overflow));
        canvas.lines(canvas::split_top(below, 1).1, &rows);
    }
}
