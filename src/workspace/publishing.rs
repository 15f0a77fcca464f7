//! Putting our work where it is used: variations at Gram, and hand-written tools at Jarvis.

use std::sync::Arc;

use super::Server;
use crate::catalog::Curation;
use crate::config::{Loader, ToolFile};
use crate::diagnose::Failure;
use crate::source::{Direction, Plan};

impl Server {
    fn is_no(&self, kind: &str) -> Failure {
        Failure::unusable(format!("{} is no {kind} server", self.name()), format!("That needs kind = \"{kind}\"."))
    }

    pub async fn plan(&self, direction: Direction, curation: &Curation, overrules: bool) -> Result<Plan, Failure> {
        self.source()?.gram().ok_or_else(|| self.is_no("gram"))?.plan(direction, curation, overrules).await
    }

    pub async fn push(&self, plan: &Plan, curation: &Curation) -> Result<(), Failure> {
        let outcome = self.source()?.gram().ok_or_else(|| self.is_no("gram"))?.push(plan, curation).await;
        // A renamed tool answers only to its new name.
        self.refresh();
        outcome
    }

    /// Writes a pull into our files.
    pub fn pull(&self, plan: &Plan, loader: &mut Loader, curation: &Curation) -> Result<(), Failure> {
        let source = self.source()?;
        loader.save_variations(&plan.edits(), curation).map_err(Failure::config)?;
        if plan.added.len() + plan.removed.len() > 0 {
            loader.change_toolset(&plan.toolset, &plan.added, &plan.removed, curation).map_err(Failure::config)?;
        }
        source.gram().ok_or_else(|| self.is_no("gram"))?.note_agreed(plan)
    }

    /// Gives the outcome in words.
    pub async fn register(self: Arc<Self>, file: ToolFile) -> Result<String, Failure> {
        let written = file.usable().map_err(Failure::config)?;
        self.source()?.jarvis().ok_or_else(|| self.is_no("jarvis"))?.register(&written.name, &file.text).await?;
        self.refresh();
        let unfilled =
            if written.handler.placeholders().is_empty() { "" } else { "; its variables were sent unfilled" };
        let literals = written.handler.without_credentials(&written.name, &[]).1;
        let told = literals.first().map(|literal| format!("; it was given the credential in {}", literal.holder));
        Ok(format!("{} lists {} now{unfilled}{}", self.name(), written.name, told.unwrap_or_default()))
    }
}
