//! Using a recalled call again: finding or starting its server, then sending it or filling in its form.

use std::sync::Arc;

use super::dispatch::Done;
use super::managing::said;
use super::recalling::{Fetched, Intent, Recalled};
use super::{App, Effect, Message};
use crate::config::{Connection, Definition, Entry, Template};
use crate::form::{Arguments, Draft};
use crate::history::Target;
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::action::Panel;
use crate::tui::dialog::{Deed, Dialog};
use crate::tui::panels::activity::Tab;
use crate::tui::panels::{detail, servers};
use crate::wire::{Exchange, MASK};
use crate::workspace::{Phase, Server};

fn words(definition: &Definition) -> Vec<String> {
    let Connection::Stdio(stdio) = &definition.masked().connection else { return Vec::new() };
    let word = |word: &Template| {
        word.map(|part| {
            if let crate::config::Part::Input(_) = part { crate::config::Part::Text(MASK.into()) } else { part.clone() }
        })
        .to_string()
    };
    [&stdio.command].into_iter().chain(&stdio.args).map(word).collect()
}

impl App {
    /// A tapped command is also the server whose entry taps it. For a form, any entry that runs it will do.
    pub(super) fn server_at(&self, target: &Target, intent: Intent) -> Option<&Arc<Server>> {
        let (servers, identity) = (&self.workspace.servers, target.identity());
        let command = target.typed().as_ref().map(words).filter(|words| !words.is_empty());
        let runs_it = |server: &&Arc<Server>| {
            let own = server.entry().definition.as_ref().map(words).unwrap_or_default();
            let before = command.as_ref().and_then(|command| own.strip_suffix(&command[..]));
            before.is_some_and(|before| {
                before.iter().any(|word| word == "tap") || (before.is_empty() && intent == Intent::Reopen)
            })
        };
        let is_alike = |server: &&Arc<Server>| intent == Intent::Reopen && server.reached().0.identity() == identity;
        let same = servers.iter().find(|server| server.reached().0.is_same_as(target));
        same.or_else(|| servers.iter().find(is_alike)).or_else(|| servers.iter().find(runs_it))
    }

    pub(super) fn server_of_exchange(&self, exchange: &Exchange) -> Result<String, String> {
        let Some(recorded) = self.recorded.get(&exchange.server).filter(|_| exchange.is_recorded) else {
            return Ok(exchange.server.to_string());
        };
        let same = recorded.target.as_ref().and_then(|target| self.server_at(target, Intent::Reopen));
        Ok(same.or(self.workspace.server(&recorded.name)).map_or_else(|| self.server(), Ok)?.name().into())
    }

    pub(super) fn proceed_at(&mut self, target: &Target, recalled: Recalled) -> Done {
        if let Some(server) = self.server_at(target, recalled.intent).cloned() {
            return self.proceed(server.name(), recalled);
        }
        let mut entry =
            target.entry(&self.loader.places).map_err(|why_not| format!("{}. {}", why_not.what, why_not.why))?;
        let mut names = text::numberings("-").map(|number| format!("{}{number}", entry.name));
        entry.name = names.find(|name| self.workspace.server(name).is_none()).unwrap_or_default();
        let lead = Styled::new(
            Tone::Plain,
            "The call went to a server that is not running here. It will get this program's environment, not a host's.",
        );
        let lines =
            [lead, Styled::default()].into_iter().chain(servers::definition_lines(&entry, self.around())).collect();
        self.dialogs.push(Dialog::confirm(
            format!("Start {}?", entry.name),
            lines,
            Deed::StartFor(Box::new((entry, recalled))),
        ));
        Ok(())
    }

    pub(super) fn start_for(&mut self, entry: Entry, recalled: Recalled) -> Done {
        let name = entry.name.clone();
        self.loader.add_typed(vec![entry]);
        self.reload();
        self.proceed(&name, recalled)
    }

    /// Goes on as soon as the server is connected.
    pub(super) fn proceed(&mut self, name: &str, recalled: Recalled) -> Done {
        let server = self.workspace.server(name).ok_or_else(|| format!("{name} has gone"))?.clone();
        let entry = server.entry();
        match server.state().phase {
            Phase::Ready { .. } => return self.use_when_found(server, recalled),
            Phase::Connecting { .. } => {}
            _ if entry.starts() => server.restart(),
            _ => return Err(format!("{name} is {}; see Servers", entry.standing())),
        }
        self.last_busy = None;

        self.awaiting_connection = Some((server, recalled));
        Ok(())
    }

    pub(super) fn resume_recalling(&mut self) -> Done {
        let has_settled =
            |(server, _): &mut (Arc<Server>, _)| !matches!(server.state().phase, Phase::Connecting { .. });
        let Some((server, recalled)) = self.awaiting_connection.take_if(has_settled) else { return Ok(()) };
        let has_moved_on = self.focus != Panel::Activity || !self.dialogs.is_empty();
        match server.state().phase {
            Phase::Failed(failure) => Err(format!("{}: {}", server.name(), said(failure.diagnosis()))),
            // A form that opens by itself would take keys that were meant for something else.
            Phase::Ready { .. } if recalled.intent == Intent::Reopen && has_moved_on => {
                Err(format!("{} is connected now; open the call again", server.name()))
            }
            Phase::Ready { .. } => self.use_when_found(server, recalled),
            _ => Ok(()),
        }
    }

    /// A gateway may have to be asked for the tool first.
    fn use_when_found(&mut self, server: Arc<Server>, recalled: Recalled) -> Done {
        if self.workspace.tool(server.name(), &recalled.tool).is_some() || !self.workspace.lists_in_part() {
            return self.use_again(&server, recalled);
        }
        self.effects.push(Effect::Task(Box::pin(async move {
            server.seek_named(std::slice::from_ref(&recalled.tool)).await;
            Message::Fetched(Ok(Fetched::Sought(server, Box::new(recalled))))
        })));
        Ok(())
    }

    pub(super) fn use_again(&mut self, server: &Server, Recalled { intent, tool, arguments }: Recalled) -> Done {
        self.take_in_tools();
        let tool = self.workspace.tool(server.name(), &tool).ok_or_else(|| {
            format!("{} no longer lists {tool}. {}", server.name(), self.workspace.why_missing().unwrap_or_default())
        })?;
        let settings = server.reached().1;
        let (json, missing) = arguments.restored(|withheld| withheld.within(&settings));
        let whole = Arguments::exact(&tool.input_schema, &json);
        if let Intent::Copy(format) = intent {
            let fresh = arguments.withheld.is_empty().then(|| self.workspace.withholding(&tool, &whole));
            return self.copy(self.workspace.spell(format, &tool, fresh.as_ref().unwrap_or(&arguments))?.into());
        }

        if self.focus == Panel::Activity {
            self.tools.go_to(&tool);
            self.about_server = false;
        }
        if intent == Intent::Replay && missing.is_empty() {
            self.activity.follow(Tab::History);
            return self.request_call(tool, whole, false);
        }
        let mut draft = Draft::from_json(&json).map_err(|problem| format!("Its text {problem}"))?;
        missing.iter().for_each(|withheld| *draft.reach(&withheld.place()) = Draft::default());
        self.detail.tab = detail::Tab::Call;
        self.detail.show(detail::Subject::Tool(tool), &self.catalog.tools);
        self.focus_on(Panel::Detail);
        let form = self.detail.form_mut().ok_or("There is no form here")?;
        form.replace_draft(draft);
        let Some(first) = missing.first() else { return Ok(()) };
        form.go_to_path(&first.place());
        let paths: Vec<_> = missing.iter().map(|withheld| withheld.path.as_str()).collect();
        Err(format!("Credentials are not stored; fill in {}", paths.join(", ")))
    }
}
