//! Taking in the config files: at the start, after our own edits, and when someone else changes them.

use std::sync::Arc;

use super::{App, Effect, Message};
use crate::config::{Config, Loader};
use crate::diagnose::{Diagnosis, Severity};
use crate::styled::{Styled, Tone};
use crate::tui::keymap::Keymap;
use crate::tui::theme::Theme;

impl App {
    /// Reads the files now, because the next step depends on them.
    pub(super) fn reload(&mut self) {
        self.config_generation += 1;
        let config = self.loader.load();
        self.apply_config(config);
    }

    /// Reads the files off the UI task: another host's can be many megabytes.
    pub(super) fn reload_in_background(&mut self) {
        self.config_generation += 1;
        let (mut loader, generation) = (self.loader.clone(), self.config_generation);
        self.effects.push(Effect::Work(Box::new(move || {
            let config = loader.load();
            Message::Reloaded(generation, Box::new((loader, config)))
        })));
    }

    pub(super) fn take_reloaded(&mut self, generation: u64, (loader, config): (Loader, Config)) {
        if generation == self.config_generation {
            self.loader = loader;
            self.apply_config(config);
        }
    }

    pub(super) fn apply_config(&mut self, config: Config) {
        let Config { entries, look, errors, warnings, files, .. } = config.clone();
        let (keymap, mut mistakes) = Keymap::remapped(&look.keys);
        let theme = look.theme.as_ref().filter(|_| self.options.theme.is_none());
        let theme = theme.map(|theme| {
            Theme::load_from(&theme.value.1, &theme.value.0)
                .map_err(|why| Diagnosis::new(format!("{}: {why}", theme.place), "", ""))
        });
        match theme {
            Some(Err(mistake)) => mistakes.push(mistake),
            // A theme stepped to by hand stays until the setting itself changes.
            _ if look.theme == self.look.theme || self.options.theme.is_some() => {}
            theme => self.theme = theme.and_then(Result::ok).or_else(|| Theme::load(None).ok()).unwrap_or_default(),
        }
        (self.keymap, self.look) = (keymap, look);

        let invalid = entries.iter().filter_map(|entry| entry.definition.clone().err());
        let problems = errors.iter().cloned().map(|error| (Severity::Error, error));
        let problems: Vec<_> = problems
            .chain(invalid.chain(warnings).chain(mistakes).map(|warning| (Severity::Warning, warning)))
            .collect();
        self.workspace.monitor.problems.lock().replace(&Arc::from("config"), problems);
        if let Some(error) = errors.first().filter(|_| errors != self.config_errors) {
            self.toast = Some(Styled::new(Tone::Error, &error.what));
        }
        self.config_errors = errors;

        let selected = self.workspace.servers.get(self.servers.cursor).map(|server| server.entry().origin().clone());
        self.workspace.configure(&config, entries);
        // By its file and not its name, which an approval can change.
        selected.inspect(|old| self.select_server(|origin| origin.file == old.file && origin.name == old.name));
        self.effects.push(Effect::Watch(files, config.folders));
    }

    pub(super) fn select_server(&mut self, wanted: impl Fn(&crate::config::Origin) -> bool) {
        let found = self.workspace.servers.iter().position(|server| server.entry().origins.iter().any(&wanted));
        self.servers.cursor = found.unwrap_or(self.servers.cursor).min(self.workspace.servers.len().saturating_sub(1));
    }
}
