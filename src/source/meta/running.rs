//! Running an operation once: under one key until its job is seen to end, whatever happens to us meanwhile.

use std::time::{Duration, Instant};

use super::fields::{self, Reply};
use super::journal::{Page, Run};
use super::roles::{self, Argument, Given};
use super::{Meta, report};
use crate::catalog::Tool;
use crate::config::Kind;
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{self, Index, ObjectWriter};
use crate::mcp::{Control, Progress, ToolResult};
use crate::text;
use crate::transport::Pairs;

/// The field of each form that chooses between policy and live. It is taken out before the input is sent.
pub const MODE_ARGUMENT: &str = "_mode";
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Where an answer has several, the first of these counts: an envelope may say "ok" around a pending job.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Pending,
    Failed,
    Done,
}

/// Each with its key in `names`. The guide has only "pending" and "completed".
const STATES: [(State, &str, &[&str]); 3] = [
    (
        State::Pending,
        "pending_states",
        &["pending", "queued", "running", "accepted", "inprogress", "processing", "submitted", "started", "waiting"],
    ),
    (State::Done, "done_states", &["completed", "complete", "succeeded", "success", "done", "finished", "ok"]),
    (
        State::Failed,
        "failed_states",
        &["failed", "error", "errored", "cancelled", "canceled", "rejected", "denied", "expired"],
    ),
];

/// A call, taken apart.
struct Order<'a> {
    tool: &'a str,
    input: String,
    mode: String,
}

impl Meta {
    pub(super) fn mode_argument(&self) -> Option<Argument> {
        self.run.find(&roles::MODE, &self.extras, &[])
    }

    pub(super) fn usual_mode(&self) -> &str {
        self.extras.get("mode").unwrap_or("policy")
    }

    fn order<'a>(&self, tool: &'a Tool, arguments: &str) -> Result<Order<'a>, Failure> {
        let refused = |what: &str| Failure::unusable(format!("{what}, so nothing was run"), "");
        let index =
            Index::shallow(arguments.to_owned(), 1).ok().filter(|index| index.root().get(MODE_ARGUMENT).is_some());
        let chosen =
            index.as_ref().and_then(|index| index.root().present(MODE_ARGUMENT)).map(|mode| mode.text_or_raw());
        let mode = chosen.as_deref().unwrap_or(self.usual_mode()).to_owned();
        match mode.as_str() {
            "live" if self.mode_argument().is_none() => return Err(self.run.unrecognised(&roles::MODE, "")),
            "live" | "policy" => {}
            _ => return Err(refused("_mode must be policy or live")),
        }
        let input = index
            .as_ref()
            .map_or(arguments.into(), |index| ObjectWriter::copy_of(Some(index.root()), &[MODE_ARGUMENT]).finish());
        Ok(Order { tool: &tool.name, input, mode })
    }

    /// A gateway with jobs is never sent a run without a key.
    pub(super) fn takes_key(&self) -> Result<bool, Failure> {
        let has_place =
            self.extras.name("key_header").is_some() || self.run.find(&roles::KEY, &self.extras, &[]).is_some();
        match has_place || self.job.is_none() {
            true => Ok(has_place),
            false => Err(self.run.unrecognised(&roles::KEY, ", or names.key_header if the key is a header")),
        }
    }

    /// The run tool's arguments, and the header that has the key if one does.
    fn submission(&self, order: &Order, run: Option<&Run>) -> Result<(Given, Pairs), Failure> {
        let (tool, extras) = (&self.run, &self.extras);
        let (key, mode) = (tool.find(&roles::KEY, extras, &[]), self.mode_argument());
        let input = tool.need(&roles::INPUT, extras, &[&key, &mode])?;
        let name = tool.need(&roles::TOOL, extras, &[&key, &mode, &Some(input.clone())])?;
        let is_text = input.is("string") && !input.is("object");
        let mut given = vec![
            name.with_text(order.tool),
            (input.name, if is_text { json::quote(&order.input) } else { order.input.clone() }),
        ];
        let wanted = run.map_or(&order.mode, |run| &run.mode);
        given.extend(mode.as_ref().map(|mode| mode.with_text(mode.choice(wanted).unwrap_or(wanted))));
        given.extend(key.zip(run).map(|(argument, run)| argument.with_text(&run.key)));
        let header = extras.name("key_header").zip(run).map(|(name, run)| (name.to_owned(), run.key.clone()));
        Ok((given, header.into_iter().collect()))
    }

    /// For a preview or a copy: with the key of the unfinished run if there is one, and else with one that we never use.
    pub(super) fn unsent_run(&self, tool: &Tool, arguments: &str) -> Result<(String, Pairs), Failure> {
        let order = self.order(tool, arguments)?;
        let run =
            || self.journal.page(order.tool, &order.input).read().or_else(|| Run::new(order.tool, &order.mode).ok());
        let (given, header) = self.submission(&order, self.takes_key()?.then(run).flatten().as_ref())?;
        let contract = self.known.lock().contract(order.tool);
        Ok((
            self.run.arguments(
                given,
                &self.extras,
                &contract.as_deref().into_iter().chain(&self.context).collect::<Vec<_>>(),
            ),
            header,
        ))
    }

    async fn submit(&self, order: &Order<'_>, run: Option<&Run>, control: &Control) -> Result<Reply, Failure> {
        let ((given, headers), contract) = (self.submission(order, run)?, self.known.lock().contract(order.tool));
        self.ask(&self.run, given, contract.as_deref(), &control.with_headers(headers)).await
    }

    async fn fetch(&self, job: &str, control: &Control) -> Result<Reply, Failure> {
        let unknown = || {
            Diagnosis::new(
                "The job is pending, and no meta-tool is known to fetch it",
                "",
                "Set names.job_tool in the server's entry.",
            )
        };
        let tool = self.job.as_ref().ok_or_else(|| Failure::config(unknown()))?;
        let argument = tool.need(&roles::JOB, &self.extras, &[])?;
        let id = if argument.is("string") && !job.starts_with('"') { json::quote(job) } else { job.into() };
        self.ask(tool, vec![(argument.name, id)], None, control).await
    }

    /// The state with its own word, or none if the answer has no state at all.
    fn state_of(&self, reply: &Reply) -> Result<Option<(State, String)>, Failure> {
        let words = reply
            .root()
            .map(|root| fields::find_all(root, &fields::STATUS, &self.extras, fields::is_scalar))
            .unwrap_or_default();
        let states = words.into_iter().map(|word| self.state_called(word.text_or_raw().into(), reply));
        Ok(states.collect::<Result<Vec<_>, _>>()?.into_iter().min())
    }

    fn state_called(&self, word: String, reply: &Reply) -> Result<(State, String), Failure> {
        let is_listed = |setting| {
            self.extras
                .name(setting)
                .is_some_and(|words| words.split(',').any(|one| one.trim().eq_ignore_ascii_case(&word)))
        };
        let listed = STATES.iter().find(|(_, setting, _)| is_listed(setting));
        let state = listed.or_else(|| STATES.iter().find(|(.., usual)| usual.contains(&&*fields::plain(&word))));
        let unknown = || {
            let what = format!("The job's state {:?} is not recognised", text::excerpt(&word, 40));
            Failure::protocol(reply.puzzling(what, "pending_states, names.done_states or names.failed_states"))
        };
        Ok((state.ok_or_else(unknown)?.0, word))
    }

    pub(super) async fn run_operation(
        &self,
        tool: &Tool,
        arguments: &str,
        control: &Control,
    ) -> Result<ToolResult, Failure> {
        let order = self.order(tool, arguments)?;
        if !self.takes_key()? {
            return Ok(self.submit(&order, None, control).await?.result);
        }
        // What would refuse it does so before it has a page in the journal.
        self.submission(&order, None)?;
        let (page, name, mode) =
            (self.journal.page(order.tool, &order.input), order.tool.to_owned(), order.mode.clone());
        let (mut run, is_resumed) = page.begin(move || Run::new(&name, &mode), control.as_new).await?;
        let outcome = self.see_through(&order, &page, &mut run, is_resumed, control).await;
        outcome.map_err(|failure| {
            let diagnosis = failure.diagnosis();
            let next = if run.job.is_some() { "fetches that job" } else { "uses the same key" };
            let is_cancelled = matches!(failure, Failure::Cancelled);
let why = if is_cancelled { "We have stopped waiting, but the gateway's job may go on.".into() } else { diagnosis.why };
let fix = format!("{} Sending the same call again {next}. To start a second job, run it as new (--new, or in the form's menu).", diagnosis.fix);
failure.explained(Diagnosis { why, fix: fix.trim().into(), ..diagnosis })
        })
    }

    async fn see_through(
        &self,
        order: &Order<'_>,
        page: &Page,
        run: &mut Run,
        is_resumed: bool,
        control: &Control,
    ) -> Result<ToolResult, Failure> {
        let (started, mut pause, mut told) = (Instant::now(), FIRST_PAUSE, String::new());
        // A gateway that has forgotten the job still knows what the key means.
        let fetched = match &run.job {
            Some(job) => match self.fetch(job, control).await {
                Ok(reply) if !reply.result.is_error || reply.text(&fields::JOB_ID, &self.extras).is_some() => {
                    Some(reply)
                }
                Ok(_) | Err(Failure::Rpc(_)) => None,
                Err(failure) => return Err(failure),
            },
            None => None,
        };
        let mut reply = if let Some(reply) = fetched { reply } else { self.submit(order, Some(run), control).await? };
        loop {
            let job = reply.find(&fields::JOB_ID, &self.extras, fields::is_scalar).map(|id| id.raw_text().into_owned());
            let names_job = job.is_some();
            if names_job && job != run.job && (run.job.is_none() || told.is_empty()) {
                run.job = job;
                page.settle(run, false).await;
            }
            let state = match self.state_of(&reply) {
                Ok(Some(state)) if names_job || !reply.result.is_error => state,
                // Neither the end of a job nor proof that none began, so the key stays.
                _ if reply.result.is_error => return Ok(report::refusal(&reply, run, self.info.why_missing)),
                Ok(_) if self.job.is_none() => (State::Done, String::new()),
                Ok(_) => return Err(Failure::protocol(reply.unrecognised(&fields::STATUS))),
                Err(unknown) => return Err(unknown),
            };
            let (State::Pending, word) = state else {
                page.settle(run, true).await;
                let has_failed = state.0 == State::Failed
                    || reply.result.is_error
                    || reply.find(&fields::ERROR, &self.extras, |error| error.says_something()).is_some();
                let dates_results = self.kind == Kind::ConvergeSense;
                return Ok(report::Ending {
                    reply: &reply,
                    run,
                    has_failed,
                    is_resumed,
                    dates_results,
                    wanted_mode: &order.mode,
                }
                .result(&self.extras));
            };
            let job = run.job.clone().ok_or_else(|| Failure::protocol(reply.unrecognised(&fields::JOB_ID)))?;
            let status = format!("job {} is {}", text::excerpt(job.trim_matches('"'), 80), text::excerpt(&word, 40));
            if status != std::mem::replace(&mut told, status.clone()) {
                (control.on_progress)(Progress { done: 0.0, total: None, message: Some(status.clone()) });
            }
            let Some(left) = self.settings.call_timeout.checked_sub(started.elapsed()) else {
                let after = self.settings.call_timeout;
                let diagnosis = Diagnosis::new(
                    format!("After {}, {status}", text::duration(after)),
                    "It goes on at the gateway.",
                    "--timeout waits longer.",
                );
                return Err(Failure::TimedOut { method: "tools/call".into(), after, despite_progress: true }
                    .explained(diagnosis));
            };
            control.cancel.run_until_cancelled(tokio::time::sleep(pause.min(left))).await.ok_or(Failure::Cancelled)?;
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
            reply = self.fetch(&job, control).await?;
        }
    }
}
