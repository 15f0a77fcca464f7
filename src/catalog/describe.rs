//! A tool in words: what it is for, what it takes and what it returns.

use super::{Tool, tokens};
use crate::form::{self, OutlineRow, Schema};
use crate::styled::{Styled, Tone};

impl Tool {
    /// Its annotations, tags and cost on one line.
    pub fn marks(&self) -> Styled {
        if self.sort != super::Sort::Tool {
            let size = self.member(&["size"]).and_then(|size| size.parse().ok()).map(crate::text::size);
            let facts =
                [Some(self.label().into()).filter(|label| label != self.id()), self.member(&["mimeType"]), size]
                    .into_iter()
                    .flatten()
                    .map(|fact| format!(" · {fact}"));
            return Styled::new(Tone::Keyword, self.sort.word()).then(Tone::Muted, facts.collect::<String>());
        }
        let tone = |word| if word == "destructive" { Tone::Warning } else { Tone::Muted };
        let varied = self.variation().map(|_| {
            if self.name == self.source().name { "varied".into() } else { format!("was {}", self.source().name) }
        });
        let asks =
            self.confirmation().0.filter(|confirm| *confirm != super::Confirm::Never).map(|_| "asks first".into());
        let operation = self
            .provenance()
            .and_then(|known| known.operation.as_ref())
            .map(|(method, path)| format!("{} {path}", method.to_uppercase()));
        let task =
            self.task_support().filter(|support| support != "forbidden").map(|support| format!("task {support}"));
        let tags = Some(self.tags()).filter(|tags| !tags.is_empty()).map(|tags| format!("tags: {}", tags.join(", ")));
        let marks = operation.into_iter().chain(varied).chain(asks).chain(task).map(|mark| (Tone::Keyword, mark));
        let marks = marks.chain(self.hints().words().into_iter().map(|word| (tone(word), word.to_owned())));
        let marks = marks.chain(tags.into_iter().chain([tokens::label(self.tokens())]).map(|mark| (Tone::Muted, mark)));
        Styled {
            spans: marks.flat_map(|mark| [(Tone::Muted, " · ".into()), mark]).skip(1).collect(),
            ..Styled::default()
        }
    }

    /// The JSON text `arguments` without its credentials.
    pub fn masked_arguments(&self, arguments: &str) -> String {
        let mut secrets = crate::wire::Secrets::default();
        form::Arguments::exact(&self.input_schema, arguments).add_credentials_to(&mut secrets);
        secrets.mask_text(arguments).into_owned()
    }

    /// `remarks` stand before the schemas.
    pub fn describe(&self, remarks: Vec<Styled>) -> Vec<Styled> {
        let mut lines: Vec<_> = self.title().map(|title| Styled::new(Tone::Strong, title)).into_iter().collect();
        lines.extend(Styled::lines(Tone::Plain, "", &self.description()));
        lines.push(self.marks());
        lines.extend((!remarks.is_empty()).then(Styled::default).into_iter().chain(remarks));
        let output = self.output_schema.as_ref().map(|schema| ("Output", Schema::of_value(schema)));
        for (heading, schema) in [("Input", Schema::of_arguments(&self.input_schema))].into_iter().chain(output) {
            lines.extend((!lines.is_empty()).then(Styled::default));
            lines.push(Styled::new(Tone::Accent, heading));
            let rows = form::outline(schema.field());
            lines.extend(rows.is_empty().then(|| Styled::new(Tone::Muted, "no fields")));
            lines.extend(rows.iter().flat_map(describe_row));
        }
        lines
    }
}

fn describe_row(row: &OutlineRow) -> Vec<Styled> {
    let margin = "│ ".repeat(row.depth);
    let name = Styled::new(Tone::Key, &row.label).then(Tone::Warning, if row.required { "*" } else { "" });
    let facts: String = row.facts.iter().map(|fact| format!(" · {fact}")).collect();
    let heading = name.then(Tone::Keyword, format!("  {}", row.kind)).then(Tone::Plain, facts).with_margin(&margin);
    let (margin, description) = (margin + "  ", row.description.as_deref().unwrap_or_default());
    [Styled { hang: 4, ..heading }].into_iter().chain(Styled::lines(Tone::Muted, &margin, description)).collect()
}

/// "13 tools (echo, sum, …)".
pub fn summary(tools: &[std::sync::Arc<Tool>]) -> String {
    const NAMED: usize = 5;
    let tools: Vec<_> = tools.iter().filter(|tool| tool.sort == super::Sort::Tool).collect();
    let names: Vec<_> = tools.iter().take(NAMED).map(|tool| crate::text::excerpt(&tool.name, 60)).collect();
    let names = if names.is_empty() {
        String::new()
    } else {
        format!(" ({}{})", names.join(", "), if tools.len() > NAMED { ", …" } else { "" })
    };
    crate::text::counted(tools.len(), "tool") + &names
}
