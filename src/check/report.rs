//! Findings for people and for programs, grouped by rule.

use serde_json::{Value, json};

use super::{Finding, Level, Rule, rules};
use crate::styled::{Styled, Tone};
use crate::text;

const SHOWN_WARNINGS: usize = 10;
const SHOWN_NOTES: usize = 3;

impl Level {
    fn look(self) -> (Tone, &'static str) {
        match self {
            Level::Error => (Tone::Error, "error"),
            Level::Warning => (Tone::Warning, "warning"),
            Level::Note => (Tone::Muted, "note"),
        }
    }
}

fn by_rule(findings: &[Finding]) -> impl Iterator<Item = (&'static Rule, Vec<&Finding>)> {
    let mut rules = rules::ALL.to_vec();
    rules.sort_by_key(|rule| rule.level);
    let of_rule =
        |rule: &'static Rule| (rule, findings.iter().filter(|finding| finding.rule.id == rule.id).collect::<Vec<_>>());
    rules.into_iter().map(of_rule).filter(|(_, findings)| !findings.is_empty())
}

/// Errors and changes are listed in full. Of any other rule the first few findings are, unless `all` are wanted.
pub fn report(findings: &[Finding], name: impl Fn(&Finding) -> String, all: bool) -> Vec<Styled> {
    let mut lines = Vec::new();
    let indented = |line: Styled| Styled { hang: 2, ..line.with_margin("  ") };
    for (rule, findings) in by_rule(findings) {
        let (tone, level) = rule.level.look();
        let count = if findings.len() > 1 { format!(" ({})", findings.len()) } else { String::new() };
        lines.extend((!lines.is_empty()).then(Styled::default));
        lines.push(
            Styled::new(tone, format!("{level}[{}]: ", rule.id))
                .then(Tone::Strong, rule.title)
                .then(Tone::Muted, count),
        );
        let explanation = [("Why: ", rule.why), ("Fix: ", rule.fix)].into_iter().filter(|(_, text)| !text.is_empty());
        lines
            .extend(explanation.map(|(label, text)| indented(Styled::new(Tone::Muted, label).then(Tone::Plain, text))));
        let shown = match rule.level {
            _ if all || rule.level == Level::Error || rule == &rules::CHANGE => findings.len(),
            Level::Note => SHOWN_NOTES,
            _ => SHOWN_WARNINGS,
        };
        for finding in findings.iter().take(shown) {
            let parts = [
                (Tone::Key, name(finding)),
                (Tone::Muted, finding.path.clone()),
                (Tone::Plain, finding.detail.clone()),
            ];
            let parts = parts.into_iter().filter(|(_, text)| !text.is_empty());
            let spans = parts.flat_map(|part| [(Tone::Plain, "  ".into()), part]).skip(1);
            lines.push(indented(Styled {
                spans: [(Tone::Muted, "- ".into())].into_iter().chain(spans).collect(),
                ..Styled::default()
            }));
            lines.extend(
                finding.own_fix.iter().map(|fix| indented(Styled::new(Tone::Muted, "  Fix: ").then(Tone::Plain, fix))),
            );
        }
        let more = findings.len().saturating_sub(shown);
        lines.extend(
            (more > 0).then(|| indented(Styled::new(Tone::Muted, format!("- and {more} more, which --all lists")))),
        );
    }
    lines
}

/// "1 error, 2 warnings, 0 notes".
pub fn tally(findings: &[Finding]) -> String {
    let count = |level: Level| {
        text::counted(findings.iter().filter(|finding| finding.rule.level == level).count(), level.look().1)
    };
    [Level::Error, Level::Warning, Level::Note].map(count).join(", ")
}

pub fn json(findings: &[Finding]) -> Value {
    let object = |finding: &Finding| {
        let Finding { rule, server, tool, path, detail, own_fix } = finding;
        json!({
            "rule": rule.id,
            "level": rule.level.look().1,
            "server": **server,
            "tool": Some(tool).filter(|tool| !tool.is_empty()),
            "path": path,
            "message": if detail.is_empty() { rule.title.into() } else { format!("{}: {detail}", rule.title) },
            "why": rule.why,
            "fix": own_fix.as_deref().unwrap_or(rule.fix),
        })
    };
    by_rule(findings).flat_map(|(_, findings)| findings).map(object).collect()
}
