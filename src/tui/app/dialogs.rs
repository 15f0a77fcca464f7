//! Opening dialogs, and what keys do in them.

use std::path::Path;

use bytes::Bytes;

use super::dispatch::Done;
use super::{App, Effect};
use crate::json;
use crate::mcp::{Question, Reply, Topic};
use crate::tui::action::{Action, Panel, ServerAction};
use crate::tui::dialog::{Deed, Dialog, Purpose};
use crate::tui::document::{Document, Export, Pattern, Viewer};
use crate::tui::input::Input;
use crate::tui::panels::servers;

impl App {
    /// Changes the text of the prompt or palette on top, if there is one.
    pub(super) fn type_in_dialog(&mut self, change: impl FnOnce(&mut Input)) -> bool {
        match self.dialogs.last_mut() {
            Some(Dialog::Menu(menu)) if menu.query.is_some() => {
                menu.query.as_mut().map(change);
                menu.filter();
            }
            Some(Dialog::Prompt { purpose, input }) => {
                change(input);
                let text = input.text();
                if matches!(purpose, Purpose::Filter) {
                    self.activity.set_filter(text);
                } else if let Purpose::Narrow { mistake } = purpose {
                    *mistake = self.results.narrow(&text).err();
                } else if matches!(purpose, Purpose::Find { .. }) {
                    let found = self.viewer_mut().is_some_and(|viewer| viewer.search(&text));
                    if let Some(Dialog::Prompt { purpose, .. }) = self.dialogs.last_mut() {
                        *purpose = Purpose::Find { missing: !found };
                    }
                }
            }
            _ => return false,
        }
        true
    }

    pub(super) fn perform_in_dialog(&mut self, action: Action) -> Done {
        let Some(dialog) = self.dialogs.last_mut() else { return Ok(()) };
        match (dialog, action) {
            (Dialog::Question { .. }, Action::Back) => self.answer(Reply::Cancel),
            (Dialog::Question { .. }, Action::Decline) => self.answer(Reply::Decline),
            (Dialog::Confirm { deed: Deed::Consent(_), .. }, Action::Back) => self.answer(Reply::Decline),
            (Dialog::Confirm { deed: Deed::Consent(_), .. }, Action::Confirm) => self.answer(Reply::Consent),
            (
                Dialog::Prompt { purpose: Purpose::Login(Question { topic: Topic::Login { url, .. }, .. }), .. },
                Action::Copy,
            ) => {
                let url = url.clone();
                self.copy(url.into())?;
            }
            (Dialog::Tool(_), Action::Back | Action::Server(ServerAction::Discard)) => {
                self.close_tool_form(action != Action::Back)
            }
            (Dialog::Server(_), Action::Back) => self.close_server_form(false),
            (Dialog::Server(_), Action::Server(ServerAction::Discard)) => self.close_server_form(true),
            (Dialog::Server(_), Action::Server(way)) => self.keep_credentials(way == ServerAction::UseVariables)?,
            (Dialog::Composer(_), Action::Back) => self.close_composer(),
            (Dialog::InnerJson(_), Action::Back) => self.close_inner_json(),
            (
                Dialog::Question { .. }
                | Dialog::Server(_)
                | Dialog::Tool(_)
                | Dialog::Composer(_)
                | Dialog::InnerJson(_),
                _,
            ) => self.perform_on_form(action)?,
            (dialog, Action::Back) => {
                if dialog.takes_bar() {
                    self.type_in_dialog(|input| *input = Input::default());
                }
                self.dialogs.pop();
            }
            (Dialog::Reader { .. }, _) => self.perform_on_document(action)?,
            (_, Action::Edit(edit)) => _ = self.type_in_dialog(|input| _ = input.edit(edit)),
            (Dialog::Menu(menu), Action::Move(motion)) => menu.scroll.apply(motion),
            (Dialog::Menu(menu), _) => {
                let chosen = if action == Action::Open {
                    menu.selected().ok_or("No action matches")?.action.clone()?
                } else {
                    action
                };
                self.dialogs.pop();
                self.perform(chosen)?;
            }
            (Dialog::Prompt { .. }, Action::Open) => self.accept_prompt()?,
            (Dialog::Confirm { viewer, .. }, Action::Move(motion)) => {
                viewer.scroll(motion.rows(10).clamp(-10_000, 10_000))
            }
            (Dialog::Confirm { .. }, Action::Confirm) => match self.dialogs.pop() {
                Some(Dialog::Confirm { deed: Deed::Call(tool, arguments, as_new), .. }) => {
                    self.confirmations.agree(&tool);
                    self.call(tool, arguments, as_new);
                }
                Some(Dialog::Confirm { deed: Deed::Sync(planned), .. }) => self.carry_out(planned)?,
                Some(Dialog::Confirm { deed: Deed::Erase(id), .. }) => self.erase(id),
                Some(Dialog::Confirm { deed: Deed::SendRaw(server, raw), .. }) => self.send_raw(&server, raw),
                Some(Dialog::Confirm { deed: Deed::StartFor(wanted), .. }) => self.start_for(wanted.0, wanted.1)?,
                Some(Dialog::Confirm { deed: Deed::DeleteToolset, .. }) => self.delete_toolset()?,
                Some(Dialog::Confirm { deed: Deed::ApproveVariations(shown), .. }) => {
                    self.loader.approve_variations(&shown).map_err(|error| error.what)?;
                    self.reload();
                }
                Some(Dialog::Confirm { deed: Deed::Approve(entry), .. }) => self.approve(&entry)?,
                Some(Dialog::Confirm { deed: Deed::Remove(entry), .. }) => self.remove_server(&entry)?,
                _ => self.effects.push(Effect::Quit),
            },
            _ => {}
        }
        Ok(())
    }

    /// The prompt stays, with its text, if that is refused.
    fn accept_prompt(&mut self) -> Done {
        let Some(Dialog::Prompt { purpose, input }) = self.dialogs.last() else { return Ok(()) };
        let text = input.text();
        match purpose {
            Purpose::Narrow { mistake: Some(mistake) } => return Err(format!("The path is not valid: {mistake}")),
            Purpose::Find { .. } | Purpose::Filter | Purpose::Narrow { .. } => {}
            Purpose::Login(_) => {
                self.answer(Reply::Text(text));
                return Ok(());
            }
            Purpose::Pin(id) => self.pin(*id, text.trim().into()),
            Purpose::Recording => self.open_recording(crate::files::expand_home(text.trim())),
            Purpose::Snippet => return self.add_from_snippet(&text),
            Purpose::Tag(tools) => return self.tag(&tools.clone(), &text),
            Purpose::Toolset => self.name_toolset(text.trim())?,
            Purpose::Key { .. } | Purpose::Save(_) if text.is_empty() => return Err("Type a name".into()),
            Purpose::Key { map, old } => {
                let (map, old) = (map.clone(), old.clone());
                self.form_mut().map(|form| form.name_key(&map, old.as_deref(), &text)).transpose()?;
            }
            Purpose::Save(export) => {
                let path = crate::files::expand_home(&text);
                if path.exists() {
                    return Err(format!("{text} exists already, and is never overwritten"));
                }
                self.effects.push(Effect::Save(path, export.bytes.clone()));
            }
        }
        self.dialogs.pop();
        Ok(())
    }

    pub(super) fn close_inner_json(&mut self) {
        let Some(Dialog::InnerJson(inner)) = self.dialogs.pop() else { return };
        self.form_mut().zip(inner.text()).into_iter().for_each(|(form, text)| form.take_edited(&text));
    }

    pub(super) fn offer_to_save(&mut self, export: Export) {
        let tool = match self.focus {
            Panel::Result => self.results.in_view().map(|call| &call.tool),
            Panel::Activity => None,
            _ => self.detail.tool(),
        };
        let name = crate::files::unused_name(Path::new("."), tool.map_or("", |tool| &tool.name), &export.extension);
        self.dialogs.push(Dialog::prompt(Purpose::Save(export), &name));
    }

    pub(super) fn open_reader(&mut self, title: String, document: Document) {
        self.dialogs.push(Dialog::Reader { title, viewer: Viewer::of(document) });
    }

    /// Shows one JSON value on its own: a string as its text, which may be JSON in turn.
    pub(super) fn open_value(&mut self, title: String, value: Bytes, pattern: Option<Pattern>) {
        let mut document = self.around().document();
        self.open_reader_later(title, value.len(), move || {
            document.text(&if value.starts_with(b"\"") { json::decode(&value).into_owned().into() } else { value });
            document
        });
        self.viewer_mut().into_iter().for_each(|viewer| viewer.pattern.clone_from(&pattern));
    }

    /// Opens a document that is made from `size` bytes, off the UI task if they are many.
    pub(super) fn open_reader_later(
        &mut self,
        title: String,
        size: usize,
        build: impl FnOnce() -> Document + Send + 'static,
    ) {
        let mut viewer = Viewer::default();
        viewer.show((), (), &self.workspace.monitor, || (size, build));
        self.dialogs.push(Dialog::Reader { title, viewer });
    }

    pub(super) fn open_server_page(&mut self) -> Done {
        let server = self.server()?;
        self.open_reader(server.name().into(), servers::page(server, false, self.around()));
        Ok(())
    }
}
