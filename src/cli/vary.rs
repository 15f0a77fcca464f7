//! `vary`.

use std::sync::Arc;

use serde_json::Value;

use super::args::VaryArgs;
use super::output::Output;
use super::selection::{load, usable};
use super::session::{Connected, Session};
use super::{Cli, Fault};
use crate::catalog::variation::{rename_fault, tag_fault};
use crate::catalog::{Filed, Tool, Variation, tokens};
use crate::config::{Change, Loader, VariationEdit};
use crate::styled::{Styled, Tone};
use crate::{check, text};

pub async fn run(args: VaryArgs, cli: &Cli) -> Result<(), Fault> {
    let mut loader = cli.loader()?;
    // The warning that variations await approval would be stale.
    let config = if args.approve { usable(loader.load()) } else { load(&mut loader) }?;
    let output = Output::default();
    let curation = &config.curation;
    let is_known = |urn: &String| {
        curation.variations.contains_key(urn) || curation.toolsets.values().any(|toolset| toolset.value.contains(urn))
    };
    match &args.tools[..] {
        [] if args.approve => {
            loader.approve_variations(curation)?;
            return output.done(format!("Approved {}", text::counted(curation.awaiting.len(), "variation")));
        }
        [] if args.changes_something() => {
            return Err(Fault::usage("Name the tool to vary", "For example: mcp-loupe vary echo --rename say"));
        }
        [] => {
            let listed = |(urn, filed): (&String, &Filed<Variation>), note: &str| {
                let heading = Styled::new(Tone::Key, urn)
                    .then(Tone::Muted, format!("  {}", loader.places.short(&filed.file)))
                    .then(Tone::Warning, note);
                [heading].into_iter().chain(filed.value.lines()).collect::<Vec<_>>()
            };
            let (applied, awaiting) = (curation.variations.iter(), curation.awaiting.iter());
            return output.lines(
                &applied
                    .flat_map(|entry| listed(entry, ""))
                    .chain(awaiting.flat_map(|entry| listed(entry, "  not approved")))
                    .collect::<Vec<_>>(),
            );
        }
        [urn] if (args.forget || args.move_to.is_some()) && !is_known(urn) => {
            return Err(Fault::usage(
                format!("No variation or toolset has the URN {urn}"),
                "vary lists the variations.",
            ));
        }
        [urn] if args.forget => {
            loader.reattach(urn, None)?;
            return output.done(format!("Forgot {urn}"));
        }
        [_, _, ..] if args.rename.is_some() || args.forget || args.move_to.is_some() => {
            return Err(Fault::usage("--rename, --move-to and --forget take one tool", ""));
        }
        _ => {}
    }
    if let Some(fault) = args.tags.iter().find_map(|tag| tag_fault(tag)) {
        return Err(Fault::usage(format!("Nothing was saved: {fault}"), ""));
    }
    let mut session = Session::of(cli, &config, None)?;
    let varying = session.run(async |session| match &args.move_to {
        Some(target) => {
            let tool = session.tool(target).await?;
            loader.reattach(&args.tools[0], Some(&tool.urn()))?;
            let catalog = session.workspace.catalog();
            let mended =
                catalog.orphans.iter().find(|orphan| orphan.urn == args.tools[0]).map(|orphan| &orphan.diagnosis);
            session.workspace.monitor.problems.lock().list.retain(|problem| Some(&problem.diagnosis) != mended);
            session.output.done(format!("Moved it to {}", tool.full_name()))
        }
        None => vary(session, &args, cli, &mut loader).await,
    });
    varying.await
}

/// Variations and toolsets are keyed by a server's name, so one given on the command line is named and saved first.
pub(super) fn save_typed_servers(
    tools: &[Arc<Tool>],
    session: &Connected,
    cli: &Cli,
    loader: &mut Loader,
) -> Result<(), Fault> {
    let entries = session
        .workspace
        .servers
        .iter()
        .map(|server| server.entry())
        .filter(|entry| tools.iter().any(|tool| *tool.server == entry.name));
    for entry in entries.filter(|entry| entry.is_from_command_line()) {
        if cli.servers.name.is_none() {
            return Err(Fault::usage(
                "The server needs a name to be saved under",
                "Add --name NAME; the server is then saved too.",
            ));
        }
        if !loader.defines(&entry.name) {
            let change = Change::new(
                loader.destination(),
                &entry.name,
                entry.definition.clone()?.anchored(&loader.places.project),
                None,
            );
            loader.save(&change)?;
            session.output.note(
                Tone::Muted,
                "saved",
                &format!("the server {} in {}", change.name, change.destination.shown),
            );
        }
    }
    Ok(())
}

async fn vary(session: &Connected<'_>, args: &VaryArgs, cli: &Cli, loader: &mut Loader) -> Result<(), Fault> {
    let (tools, output) = (session.tools(&args.tools).await?, session.output);
    let mut edits = Vec::new();
    for tool in &tools {
        let wanted = args.applied_to(tool).map_err(|error| Fault::usage(error.to_string(), ""))?;
        if let Some(name) = wanted.name.as_ref().filter(|_| args.rename.is_some()) {
            if let Some(fault) = rename_fault(tool, name, &session.workspace.catalog().tools) {
                return Err(Fault::usage(format!("Nothing was saved: the name {name} {fault}"), ""));
            }
            check::of_name(name, &tool.server)
                .for_each(|rule| output.note(Tone::Warning, "warning", &format!("{name}: {}", rule.why)));
        }
        args.description
            .as_deref()
            .and_then(check::of_description)
            .inspect(|rule| output.note(Tone::Warning, "warning", rule.why));
        edits.push(VariationEdit::of(tool, wanted));
    }
    if edits.iter().any(|edit| edit.began != edit.wanted) {
        save_typed_servers(&tools, session, cli, loader)?;
        let files = loader.save_variations(&edits, session.workspace.curation())?;
        files.iter().for_each(|file| output.note(Tone::Success, "saved", &file.shown));
    }
    let shown = |(tool, edit): (&Arc<Tool>, &VariationEdit)| {
        let cost = tokens::label(Tool::varied(&Arc::new(tool.source().clone()), edit.wanted.clone(), true).tokens());
        [Styled::new(Tone::Key, &edit.urn).then(Tone::Muted, format!("  {cost}"))]
            .into_iter()
            .chain(edit.wanted.lines())
            .collect::<Vec<_>>()
    };
    output.lines(&tools.iter().zip(&edits).flat_map(shown).collect::<Vec<_>>())
}

impl VaryArgs {
    /// Each flag's value by its field. A null resets the field.
    fn settings(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let texts = [
            ("name", &self.rename),
            ("description", &self.description),
            ("title", &self.title),
            ("confirm", &self.confirm),
            ("confirm_prompt", &self.confirm_prompt),
        ];
        let hints = [
            ("read_only_hint", &self.read_only),
            ("destructive_hint", &self.destructive),
            ("idempotent_hint", &self.idempotent),
            ("open_world_hint", &self.open_world),
        ];
        let texts = texts.into_iter().filter_map(|(key, text)| Some((key, text.as_deref()?.into())));
        let hints = hints.into_iter().filter_map(|(key, hint)| Some((key, hint.as_ref()?.parse::<bool>().ok().into())));
        texts.chain(hints).chain(self.no_tags.then(|| ("tags", Value::Array(Vec::new()))))
    }

    fn changes_something(&self) -> bool {
        self.settings().next().is_some()
            || self.reset.is_some()
            || !self.tags.is_empty()
            || !self.untags.is_empty()
            || self.forget
            || self.move_to.is_some()
    }

    fn applied_to(&self, tool: &Tool) -> Result<Variation, serde_json::Error> {
        let mut fields = tool.variation().map(Variation::fields).unwrap_or_default();
        self.reset.iter().for_each(|reset| fields.retain(|key, _| !reset.is_empty() && !reset.contains(key)));
        fields.extend(self.settings().map(|(key, value)| (key.into(), value)));
        Ok(Variation::from_fields(fields)?.retagged(tool, &self.tags, &self.untags))
    }
}
