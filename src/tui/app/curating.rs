//! Variations, toolsets and exports in the TUI.

use std::collections::HashSet;
use std::sync::Arc;

use super::App;
use super::dispatch::Done;
use super::managing::said;
use crate::catalog::variation::tag_fault;
use crate::catalog::{Orphan, Sort, Tool};
use crate::config::VariationEdit;
use crate::diagnose::Diagnosis;
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Context, Curate, Panel};
use crate::tui::dialog::{Deed, Dialog, Menu, MenuItem, Purpose};
use crate::tui::document::Document;
use crate::tui::panels::detail::Tab;
use crate::{export, serve, text};

const FIRST_TOOLSET: &str = "default";

/// What is to be saved once the servers that it concerns have been named and saved.
pub enum Curating {
    Variations(Vec<VariationEdit>),
    Toolset { added: Vec<String>, removed: Vec<String> },
}

fn item(label: String, action: Curate) -> MenuItem {
    MenuItem { key: String::new(), label, action: Ok(Action::Curate(action)) }
}

impl App {
    pub(super) fn toolset_name(&self) -> &str {
        self.toolset
            .as_deref()
            .or(self.workspace.curation().toolsets.keys().next().map(String::as_str))
            .unwrap_or(FIRST_TOOLSET)
    }

    /// Shows in the list which tools are in the current toolset.
    pub(super) fn mark_toolset(&mut self) {
        self.tools.set_toolset(self.current_toolset());
    }

    /// Its name and its URNs.
    pub(super) fn current_toolset(&self) -> Option<(String, HashSet<String>)> {
        let name = self.toolset_name().to_owned();
        let members = self.workspace.curation().toolset(&name).ok().map(|urns| urns.iter().cloned().collect());
        members.or_else(|| self.toolset.as_ref().map(|_| HashSet::new())).map(|members| (name, members))
    }

    /// Takes in what has just been written. The watcher's full reload follows by itself.
    pub(super) fn recurate(&mut self) {
        self.config_generation += 1;
        self.workspace.set_curation(self.loader.curation(&self.entries()));
    }

    fn entries(&self) -> Vec<crate::config::Entry> {
        self.workspace.servers.iter().map(|server| (*server.entry()).clone()).collect()
    }

    /// The tools that an action on many is about: a server's, a group's, or all that the list shows.
    pub(super) fn tools_in_view(&self) -> Result<Vec<Arc<Tool>>, &'static str> {
        let tools: Vec<_> = match self.focus {
            Panel::Servers => self
                .catalog
                .tools
                .iter()
                .filter(|tool| self.server().is_ok_and(|server| *server.name() == *tool.server))
                .cloned()
                .collect(),
            _ => self.tools.in_view(),
        };
        Some(tools.into_iter().filter(|tool| tool.sort == Sort::Tool).collect())
            .filter(|tools: &Vec<_>| !tools.is_empty())
            .ok_or("There is no tool here")
    }

    pub(super) fn curate(&mut self, action: Curate) -> Done {
        let curation = self.workspace.curation().clone();
        match action {
            Curate::Vary | Curate::Toggle | Curate::Tag
                if self.detail.tool().is_some_and(|tool| tool.sort != Sort::Tool) =>
            {
                return Err("Only tools can be varied and served".into());
            }
            Curate::Vary => {
                self.detail.tool().ok_or("There is no tool here")?;
                self.detail.tab = Tab::Variation;
                self.focus_on(Panel::Detail);
            }
            Curate::Revert => self.detail.drop_variation_edit(),
            Curate::Toggle if self.tools.selected_group().is_none() => {
                self.toggle(&[self.tools.selected().ok_or("There is no tool here")?.clone()])?
            }
            Curate::Toggle | Curate::ToggleAll => self.toggle(&self.tools_in_view()?)?,
            Curate::OnlyToolset => self.tools.toggle_only_toolset()?,
            Curate::Tag => {
                let one = self.tools.selected().filter(|_| !self.tools.is_narrowed()).map(|tool| vec![tool.clone()]);
                self.dialogs.push(Dialog::prompt(Purpose::Tag(one.map_or_else(|| self.tools_in_view(), Ok)?), ""));
            }
            Curate::Toolsets => {
                let listed = curation.toolsets.iter().enumerate().map(|(at, (name, set))| {
                    item(format!("{name} · {}", text::counted(set.value.len(), "tool")), Curate::UseToolset(at))
                });
                let delete = curation
                    .toolsets
                    .contains_key(self.toolset_name())
                    .then(|| item(format!("Delete {}…", self.toolset_name()), Curate::DeleteToolset));
                let items = listed.chain([item("New toolset…".into(), Curate::NewToolset)]).chain(delete).collect();
                self.dialogs.push(Dialog::Menu(Menu::new("Toolsets".into(), items, Some(Context::Picking))));
            }
            Curate::UseToolset(at) => {
                self.toolset = curation.toolsets.keys().nth(at).cloned();
                self.mark_toolset();
            }
            Curate::NewToolset => self.dialogs.push(Dialog::prompt(Purpose::Toolset, "")),
            Curate::DeleteToolset => {
                let lines = vec![Styled::new(Tone::Plain, "Its tools and their variations stay.")];
                self.dialogs.push(Dialog::confirm(
                    format!("Delete the toolset {}?", self.toolset_name()),
                    lines,
                    Deed::DeleteToolset,
                ));
            }
            Curate::Export => {
                let title = format!("Export {}", text::counted(self.tools_in_view()?.len(), "tool"));
                let formats = [
                    ("catalog: an agent registration block", Curate::ExportCatalog),
                    ("raw: full definitions", Curate::ExportRaw),
                    ("markdown: a reference", Curate::ExportMarkdown),
                    ("overlay: variations as x-gram, for an OpenAPI document", Curate::ExportOverlay),
                ];
                self.dialogs.push(Dialog::Menu(Menu::new(
                    title,
                    formats.map(|(label, action)| item(label.into(), action)).into(),
                    Some(Context::Picking),
                )));
            }
            Curate::ExportCatalog => self.show_export("catalog", export::tools::catalog)?,
            Curate::ExportRaw => self.show_export("raw", export::tools::raw)?,
            Curate::ExportMarkdown => self.show_export("markdown", export::tools::markdown)?,
            Curate::ExportOverlay => {
                let (tools, mut page) = (self.tools_in_view()?, self.around().document());
                page.lines(
                    export::overlay::remarks(&tools)?.into_iter().map(|remark| Styled::new(Tone::Warning, remark)),
                );
                page.prose(&export::overlay::overlay(&tools).into());
                self.open_reader("overlay export".into(), page);
            }
            Curate::Snippet => {
                let toolset = Some(self.toolset_name()).filter(|name| curation.toolsets.contains_key(*name));
                let (snippet, warnings) = serve::snippet(toolset, &self.loader, &self.entries(), &curation);
                let (title, mut page) =
                    (format!("Serve {} to an agent", toolset.unwrap_or("all tools")), Document::default());
                page.lines(warnings.into_iter().map(|warning| Styled::new(Tone::Warning, warning)));
                page.heading(&format!("Paste this into the host's config; {} copies it.", self.keymap.key_of("copy")));
                page.prose(&snippet.into());
                self.open_reader(title, page);
            }
            Curate::Reattach(suggestion) => {
                let orphan = self.selected_orphan().ok_or("It is no longer orphaned")?;
                let target = suggestion.map(|at| orphan.suggestions.get(at).ok_or("That tool has gone")).transpose()?;
                self.loader.reattach(&orphan.urn, target.map(|tool| tool.urn()).as_deref()).map_err(said)?;
                self.recurate();
                self.say(target.map_or("Deleted".into(), |tool| format!("Re-attached to {}", tool.name)));
            }
        }
        Ok(())
    }

    fn show_export(&mut self, format: &str, write: fn(&[Arc<Tool>]) -> String) -> Done {
        let (tools, mut document) = (self.tools_in_view()?, self.around().document());
        let (title, size) = (
            format!("{format} export of {}", text::counted(tools.len(), "tool")),
            tools.iter().map(|tool| tool.raw.len()).sum(),
        );
        self.open_reader_later(title, size, move || {
            document.prose(&write(&tools).into());
            document
        });
        Ok(())
    }

    /// Adds the tools to the toolset, or drops them if all are in it.
    fn toggle(&mut self, tools: &[Arc<Tool>]) -> Done {
        let urns: Vec<_> = tools.iter().map(|tool| tool.urn()).collect();
        let (added, removed) =
            if tools.iter().all(|tool| self.tools.is_member(tool)) { (Vec::new(), urns) } else { (urns, Vec::new()) };
        self.save_curating(Curating::Toolset { added, removed })
    }

    pub(super) fn name_toolset(&mut self, name: &str) -> Done {
        self.loader.change_toolset(name, &[], &[], self.workspace.curation()).map_err(said)?;
        self.toolset = Some(name.into());
        self.recurate();
        self.mark_toolset();
        Ok(())
    }

    pub(super) fn delete_toolset(&mut self) -> Done {
        let name = self.toolset_name().to_owned();
        self.loader.delete_toolset(&name, self.workspace.curation()).map_err(said)?;
        self.toolset = None;
        self.recurate();
        Ok(())
    }

    /// `typed` is tags to add, and with a `-` before them tags to remove.
    pub(super) fn tag(&mut self, tools: &[Arc<Tool>], typed: &str) -> Done {
        let words = typed.split([' ', ',']).filter(|word| !word.is_empty());
        let (removed, added): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
        let bare = |words: Vec<&str>| {
            words.into_iter().map(|word| word.trim_start_matches(['-', '#']).to_owned()).collect::<Vec<_>>()
        };
        let (removed, added) = (bare(removed), bare(added));
        added.iter().find_map(|tag| tag_fault(tag)).map_or(Ok(()), Err)?;
        self.dialogs.pop();
        let edit = |tool: &Arc<Tool>| {
            VariationEdit::of(tool, tool.variation().cloned().unwrap_or_default().retagged(tool, &added, &removed))
        };
        self.save_curating(Curating::Variations(tools.iter().map(edit).collect()))
    }

    pub(super) fn save_variation(&mut self) -> Done {
        let tab = self.detail.variation_mut().ok_or("There is no variation here")?;
        if let Some(error) = tab.form.reading().errors().next() {
            return Err(format!("Not saved: {error}"));
        }
        if !tab.is_unsaved() {
            return Err("Nothing has changed".into());
        }
        let edit = tab.edit();
        self.save_curating(Curating::Variations(vec![edit]))?;
        if self.awaiting_server.is_none() {
            self.detail.drop_variation_edit();
        }
        Ok(())
    }

    /// URNs hold the server's name, so a server from the command line is named and saved first.
    fn save_curating(&mut self, curating: Curating) -> Done {
        self.awaiting_server = None;
        let urns: Vec<_> = match &curating {
            Curating::Variations(edits) => edits.iter().map(|edit| &edit.urn).collect(),
            Curating::Toolset { added, .. } => added.iter().collect(),
        };
        let is_unsaved = |entry: &crate::config::Entry| {
            entry.is_from_command_line() && !self.loader.defines(&entry.name) && urns.iter().any(|urn| entry.owns(urn))
        };
        if let Some(entry) = self.entries().into_iter().find(is_unsaved) {
            self.offer_new_server(&entry.name, entry.definition.map_err(said)?);
            self.toast = Some(Styled::new(
                Tone::Warning,
                "Name and save the server first: what you change is kept under its name",
            ));
            self.awaiting_server = Some((entry.name, curating));
            return Ok(());
        }
        let (curation, toolset) = (self.workspace.curation().clone(), self.toolset_name().to_owned());
        let outcome = match &curating {
            Curating::Variations(edits) => self.loader.save_variations(edits, &curation).map(|files| {
                files.first().map_or("Nothing has changed".into(), |file| {
                    format!("Saved {} in {}", text::counted(edits.len(), "variation"), file.shown)
                })
            }),
            Curating::Toolset { added, removed } => {
                self.loader.change_toolset(&toolset, added, removed, &curation).map(|file| {
                    let (verb, count, place) = if added.is_empty() {
                        ("Dropped", removed.len(), "from")
                    } else {
                        ("Added", added.len(), "to")
                    };
                    format!("{verb} {} {place} {toolset} in {}", text::counted(count, "tool"), file.shown)
                })
            }
        };
        self.recurate();
        self.say(outcome.map_err(said)?);
        Ok(())
    }

    /// Goes on with what waited for a server, which has now been saved as `name`.
    pub(super) fn resume_curating(&mut self, old_name: &str, name: &str, mut curating: Curating) -> Done {
        let renamed = |urn: &mut String| *urn = crate::catalog::with_source(urn, old_name, name).unwrap_or(urn.clone());
        match &mut curating {
            Curating::Variations(edits) => edits.iter_mut().for_each(|edit| renamed(&mut edit.urn)),
            Curating::Toolset { added, .. } => added.iter_mut().for_each(renamed),
        }
        let is_variation = matches!(curating, Curating::Variations(_));
        self.save_curating(curating)?;
        if is_variation {
            self.detail.drop_variation_edit();
        }
        self.focus_on(Panel::Tools);
        Ok(())
    }

    fn selected_problem(&self) -> Option<Diagnosis> {
        self.activity.selected_problem(&self.workspace.monitor)
    }

    fn selected_orphan(&self) -> Option<Orphan> {
        let problem = self.selected_problem()?;
        self.catalog.orphans.iter().find(|orphan| orphan.diagnosis == problem).cloned()
    }

    /// Offers the remedies of the selected problem, if it has any.
    pub(super) fn offer_remedies(&mut self) -> bool {
        let curation = self.workspace.curation();
        let dialog = if let Some(orphan) = self.selected_orphan() {
            let moves = orphan
                .suggestions
                .iter()
                .enumerate()
                .map(|(at, tool)| item(format!("Re-attach it to {}", tool.name), Curate::Reattach(Some(at))));
            let keep = MenuItem { key: String::new(), label: "Keep it for now".into(), action: Ok(Action::Redraw) };
            Dialog::Menu(Menu::new(
                orphan.urn.clone(),
                moves.chain([keep, item("Delete it".into(), Curate::Reattach(None))]).collect(),
                Some(Context::Picking),
            ))
        } else if self.selected_problem().is_some_and(|problem| Some(problem) == self.loader.awaiting_warning(curation))
        {
            let lines = curation
                .awaiting
                .iter()
                .flat_map(|(urn, filed)| [Styled::new(Tone::Key, urn)].into_iter().chain(filed.value.lines()));
            Dialog::confirm(
                "Apply the project's variations?".into(),
                lines.collect(),
                Deed::ApproveVariations(curation.clone()),
            )
        } else {
            return false;
        };
        self.dialogs.push(dialog);
        true
    }
}
