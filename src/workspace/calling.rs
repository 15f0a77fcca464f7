//! The one path that every call takes: waiting for its server, sending, and recording how it ended.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;

use super::{Server, Workspace};
use crate::catalog::{Sort, Tool};
use crate::diagnose::{Diagnosis, Failure, Severity};
use crate::export::call::{self as spelling, Format};
use crate::form::{Arguments, Draft, Schema};
use crate::history::{CallId, Finished, Withholding};
use crate::json::{Index, Json};
use crate::mcp::{self, Control, Raw, ToolResult};
use crate::source::Source;
use crate::text;
use crate::wire::Gist;

/// How a call ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub result: Result<ToolResult, Failure>,
    pub duration: Duration,
    /// Its place in the history.
    pub stored: Option<CallId>,
}

/// A call under way. If it is dropped, as when the program ends, it is stored as cancelled.
struct Running<'a> {
    server: &'a Server,
    control: &'a Control,
    call: Option<(Arc<Tool>, Arguments)>,
    started: Instant,
}

impl Running<'_> {
    fn store(&mut self, result: Result<ToolResult, Failure>) -> Option<impl Future<Output = Option<CallId>> + use<>> {
        let ((tool, arguments), shared) = (self.call.take()?, &self.server.shared);
        let ((target, settings), duration) = (self.server.reached(), self.started.elapsed());
        let (via, at, exchanges) = (shared.via, SystemTime::now() - duration, self.control.take_exchanges());
        let finished = Finished { via, target, settings, tool, arguments, at, duration, result, exchanges };
        Some(shared.store.record(finished, shared.monitor.secrets()))
    }

    /// The outcome is held back until it is stored, so that no call which was seen to end can be missing.
    async fn end(mut self, result: Result<ToolResult, Failure>) -> Outcome {
        let duration = self.started.elapsed();
        let stored = match self.store(result.clone()) {
            Some(storing) => storing.await,
            None => None,
        };
        Outcome { result, duration, stored }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.store(Err(Failure::Cancelled));
    }
}

/// A call made during a restart goes to the new process.
async fn ready(server: &Server, control: &Control) -> Result<Arc<dyn Source>, Failure> {
    server.shared.store.prepare();
    control.cancel.run_until_cancelled(server.settled()).await.ok_or(Failure::Cancelled)?;
    server.source()
}

impl Workspace {
    pub fn source_of(&self, server: &str) -> Result<Arc<dyn Source>, Failure> {
        self.server(server).ok_or(Failure::Disconnected)?.source()
    }

    /// The request that [`Workspace::call`] would send.
    pub fn preview(&self, tool: &Tool, arguments: &Arguments) -> Result<String, Failure> {
        self.source_of(&tool.server)?.preview(tool.source(), arguments.json())
    }

    /// The tool that its server calls `name`, as it is listed now.
    pub fn tool(&self, server: &str, name: &str) -> Option<Arc<Tool>> {
        let listed =
            self.catalog().tools.iter().find(|tool| *tool.server == *server && tool.source().name == name).cloned();
        // A resource or prompt can be asked for without its entry.
        listed.or_else(|| (Sort::of(name).0 != Sort::Tool).then(|| Tool::unlisted(&server.into(), name)))
    }

    /// Subscribes to a resource until this is dropped, or else gives the reason why the subscription has ended.
    pub fn follow<F: Fn()>(
        &self,
        resource: &Tool,
        arguments: &Arguments,
        on_update: F,
    ) -> impl Future<Output = Failure> + use<F> {
        let (source, asking) =
            (self.source_of(&resource.server), resource.sort.asking(resource.id(), arguments.json()));
        async move {
            match (source.as_ref().ok().and_then(|source| source.mcp()), asking) {
                (Some(client), Ok(asking)) => client.follow(&asking.subject, on_update).await,
                (_, Err(why)) => Failure::unusable(why, ""),
                (None, _) => Failure::Disconnected,
            }
        }
    }

    /// Sends one call and records how it ended. [`Arguments`] exist only once the form has passed them.
    pub fn call(
        &self,
        tool: Arc<Tool>,
        arguments: Arguments,
        control: Control,
    ) -> impl Future<Output = Outcome> + use<> {
        let server = self.server(&tool.server).cloned();
        arguments.disclose(&self.monitor);
        async move {
            let unsent = |failure| Outcome { result: Err(failure), duration: Duration::ZERO, stored: None };
            let Some(server) = server else { return unsent(Failure::Disconnected) };
            let source = match ready(&server, &control).await {
                Ok(source) => source,
                Err(failure) => return unsent(failure),
            };
            let call = Some((tool.clone(), arguments.clone()));
            let running = Running { server: &server, control: &control, call, started: Instant::now() };
            let result = source.call(tool.source(), arguments.json(), &control).await;
            let result = result.inspect(|result| (control.on_result)(result));
            let outcome = running.end(result.map_err(|failure| server.with_way_in(failure))).await;
            if let Some(diagnosis) = problem_of(&tool, &outcome) {
                server.reporter.problem(Severity::Error, diagnosis);
            }
            outcome
        }
    }

    /// The tool that a message calls, listed or not.
    pub fn tool_called(&self, server: &str, message: &Bytes) -> Option<Arc<Tool>> {
        let gist = Gist::of(message);
        let name = gist.subject.filter(|_| gist.method.as_deref() == Some("tools/call"))?;
        Some(self.tool(server, &name).unwrap_or_else(|| Tool::unlisted(&server.into(), &name)))
    }

    /// The same, or for a batch all that it calls.
    pub fn tools_called(&self, server: &str, message: &Bytes) -> Vec<Arc<Tool>> {
        let batch = Index::shallow(message.clone(), 1).ok();
        let items = batch.iter().flat_map(|batch| batch.root().items()).map(Json::shared);
        items.chain([message.clone()]).filter_map(|message| self.tool_called(server, &message)).collect()
    }

    /// Sends a message as it is, and gives the result if it has one. A call among them is stored like any other.
    pub fn send_raw(
        &self,
        server: &str,
        raw: Raw,
        control: Control,
    ) -> impl Future<Output = Result<Option<Bytes>, Failure>> + use<> {
        let (tool, server) = (self.tool_called(server, &raw.message), self.server(server).cloned());
        let call = tool.clone().map(|tool| {
            let arguments = Arguments::exact(&tool.input_schema, &mcp::arguments_of(&raw.message));
            arguments.disclose(&self.monitor);
            (tool, arguments)
        });
        // Any other message may hold credentials too, which only their names give away.
        self.monitor.learn_secrets(|secrets| secrets.add_telltales(&raw.message));
        async move {
            let server = server.ok_or(Failure::Disconnected)?;
            let source = ready(&server, &control).await?;
            let running = Running { server: &server, control: &control, call, started: Instant::now() };
            let answer = source.line().send_raw(raw, tool.as_deref().map(Tool::source), &control).await;
            let read = |result: Option<Bytes>| Some(ToolResult::read(Index::shallow(result?, 3).ok()?.root()));
            running.end(answer.clone().and_then(|result| read(result).ok_or(Failure::NoAnswer))).await;
            answer
        }
    }

    /// `arguments` as the history would store them.
    pub fn withholding(&self, tool: &Tool, arguments: &Arguments) -> Withholding {
        let settings = self.server(&tool.server).map(|server| server.reached().1).unwrap_or_default();
        Withholding::new(
            arguments.json(),
            arguments.credentials(),
            &Arc::unwrap_or_clone(self.monitor.secrets()).for_keeping(),
            &settings,
        )
    }

    /// A call of a connected server's tool, to be pasted elsewhere.
    pub fn spell(&self, format: Format, tool: &Tool, arguments: &Withholding) -> Result<String, String> {
        let server = self.server(&tool.server).ok_or("Its server has gone")?;
        match format {
            Format::Json => Ok(spelling::json(&tool.source().name, arguments)),
            Format::Curl => {
                let source = server.source().map_err(|failure| failure.diagnosis().what)?;
                spelling::curl(&*source, tool, arguments, &self.monitor)
            }
            Format::Command => {
                let reading = Schema::of_arguments(&tool.input_schema).read(&Draft::from_json(&arguments.json)?);
                let is_masked = |path: String| arguments.withheld.iter().any(|withheld| withheld.path == path);
                let force = reading.errors().any(|error| !is_masked(error.path.to_string()));
                Ok(spelling::command(&server.reached().0, &tool.name, arguments, force, &self.shared.folder))
            }
        }
    }
}

fn problem_of(tool: &Tool, outcome: &Outcome) -> Option<Diagnosis> {
    match &outcome.result {
        Ok(result) if result.is_error => {
            let said = result.texts().next();
            let why = "The call arrived, and the tool answered with isError.";
            let diagnosis =
                Diagnosis::new(format!("{} reported an error", tool.name), why, "Read its message and the log.");
            Some(diagnosis.with_evidence(text::excerpt_bytes(said.unwrap_or(&result.raw), 1_000)))
        }
        // The server reports its own end.
        Ok(_) => None,
        Err(failure)
            if matches!(failure.cause(), Failure::Cancelled | Failure::Disconnected | Failure::Exited { .. }) =>
        {
            None
        }
        Err(failure) => {
            let diagnosis = failure.diagnosis();
            Some(diagnosis.about(&tool.name))
        }
    }
}
