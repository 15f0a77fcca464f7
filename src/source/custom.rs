//! A folder of hand-written tools, each with an HTTP endpoint or a command as its handler.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::{Connecting, Later, Source, Tools, rest};
use crate::catalog::{Provenance, Tool};
use crate::config::{Answers, Entry, HandWritten, Tuning};
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{Index, ObjectWriter};
use crate::mcp::{Control, Post, Recipe, Remarks, Revision, ServerInfo, ToolResult};
use crate::monitor::{OpenExchange, Reporter};
use crate::transport::{Address, Endpoint, Fetch, Launch, Pairs, Web, command_of, without_colours};
use crate::unix::process::{Group, describe_exit};
use crate::wire::{Direction, Frame, Heading, Status};
use crate::{limits, text};

pub struct Custom {
    entry: Entry,
    flags: Tuning,
    call_timeout: Duration,
    environment: Pairs,
    reporter: Reporter,
    info: ServerInfo,
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> Result<Bytes, Failure> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(limits::MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes).await;
    }
    if bytes.len() > limits::MESSAGE_BYTES { Err(Failure::TooLarge) } else { Ok(bytes.into()) }
}

/// The arguments are the body, or where there can be none, the query.
fn request(address: &Address, method: &str, arguments: &str) -> Fetch {
    let mut fetch = Fetch::post(address.url.clone(), "application/json, */*;q=0.8", arguments.to_owned().into());
    if matches!(method, "GET" | "DELETE") {
        fetch = Fetch::get(address.url.clone(), "application/json, */*;q=0.8");
        for member in Index::shallow(arguments.to_owned(), 1).iter().flat_map(|all| all.root().children()) {
            fetch.url.query_pairs_mut().append_pair(&member.key().unwrap_or_default(), &member.text_or_raw());
        }
    }
    Fetch { method: method.parse().unwrap_or_default(), ..fetch }
}

impl Custom {
    pub fn connect(how: Connecting) -> Result<Custom, Failure> {
        let folder =
            how.extras.get("folder").ok_or_else(|| Failure::unusable("There is no folder", "Set it in the entry."))?;
        if !std::path::Path::new(folder).is_dir() {
            how.reporter.warn(Diagnosis::new(
                format!("{folder} is not a folder yet"),
                "It is made when a tool is written in the TUI.",
                "",
            ));
        }
        let (entry, environment, reporter) = (how.entry.clone(), how.front.environment.clone(), how.reporter.clone());
        Ok(Custom {
            entry,
            flags: how.flags,
            call_timeout: how.settings.call_timeout,
            environment,
            reporter,
            info: ServerInfo::without_handshake(Revision::CUSTOM),
        })
    }

    /// Its variables are filled only now, so that one which is missing costs only this tool.
    fn handler(&self, tool: &Tool) -> Result<(&HandWritten, Endpoint), Failure> {
        let written = self
            .entry
            .tool_files
            .iter()
            .flat_map(|file| &file.tool)
            .find(|written| written.name == tool.name)
            .ok_or(Failure::Disconnected)?;
        let endpoint = self
            .reporter
            .monitor
            .learn_secrets(|secrets| self.entry.of_handler(written).resolve(&Answers::new(), secrets));
        Ok((written, endpoint.map_err(Failure::config)?))
    }

    async fn run(
        &self,
        name: &str,
        launch: &Launch,
        arguments: &str,
        patience: Duration,
        control: &Control,
    ) -> Result<ToolResult, Failure> {
        let mut command = command_of(launch)?;
        command.envs(self.environment.clone()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut group = Group::spawn(&mut command).map_err(|error| Failure::spawning(launch, &error))?;
        let mut open = OpenExchange::new(
            &self.reporter,
            Heading::new(Direction::Sent, "run", Some(name)),
            Status::Pending,
            Some(control),
        );
        self.reporter.append(open.id, Frame::sent(arguments.to_owned()));
        let (stdin, stdout, stderr) = (group.child.stdin.take(), group.child.stdout.take(), group.child.stderr.take());
        // A command need not read its input. Once it has ended, so does whatever it left holding its pipes.
        let writing = async { Ok(async { stdin?.write_all(format!("{arguments}\n").as_bytes()).await.ok() }.await) };
        let ending = async move {
            group.child.wait().await.map(|status| (status, drop(group)).0).map_err(|_| Failure::NoAnswer)
        };
        let running = tokio::time::timeout(patience, async {
            tokio::try_join!(writing, read_all(stdout), read_all(stderr), ending)
        });
        let outcome = control.cancel.run_until_cancelled(running).await.ok_or(Failure::Cancelled)?;
        open.status = Status::Failed;
        let (_, output, errors, status) = outcome.map_err(|_| Failure::TimedOut {
            method: Failure::A_CALL.into(),
            after: patience,
            despite_progress: false,
        })??;
        self.reporter.append(open.id, Frame::received(output.clone()));
        let errors = String::from_utf8_lossy(&errors[errors.len().saturating_sub(limits::LOG_LINE_BYTES * 8)..])
            .lines()
            .map(without_colours)
            .collect::<Vec<_>>();
        errors.iter().for_each(|line| self.reporter.log("stderr", line));
        open.status = if status.success() { Status::Answered } else { Status::ToolError };
        let last_words = self
            .reporter
            .monitor
            .secrets()
            .mask_text(&errors[errors.len().saturating_sub(20)..].join("\n"))
            .into_owned();
        let lead = (!status.success())
            .then(|| format!("The command {}.\n{}", describe_exit(status), text::excerpt(&last_words, 4_000)));
        Ok(rest::result_of(lead.as_deref().map(str::trim_end), &output, None, !status.success(), &Remarks::default()))
    }
}

impl Source for Custom {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> Later<'_, Tools> {
        let server = &self.reporter.server;
        let tool = |written: &HandWritten| {
            let provenance =
                Provenance { urn: Tool::urn_of("function", server, &written.name), ..Provenance::default() };
            Some(Arc::new(Tool::of_definition(server, written.definition.clone())?.with_provenance(provenance)))
        };
        let usable = self
            .entry
            .tool_files
            .iter()
            .filter_map(|file| file.usable().map_err(|mistake| self.reporter.warn(mistake)).ok());
        Box::pin(std::future::ready(Ok(usable.filter_map(tool).collect())))
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        Ok(match self.handler(tool)? {
            (written, Endpoint::Http(address)) => rest::preview(&request(&address, written.method, arguments)),
            (written, _) => ObjectWriter::default()
                .text("command", &written.handler.masked().target())
                .raw("stdin", arguments)
                .finish(),
        })
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        Box::pin(async {
            let (written, endpoint) = self.handler(tool)?;
            let patience = self.flags.or(written.handler.tuning).timeout.unwrap_or(self.call_timeout);
            match endpoint {
                Endpoint::Stdio(launch) => self.run(&tool.name, &launch, arguments, patience, control).await,
                Endpoint::Http(address) => {
                    rest::call(
                        &Web::new(&address, &self.reporter)?,
                        &request(&address, written.method, arguments),
                        patience,
                        control,
                    )
                    .await
                }
            }
        })
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        let said = |failure: Failure| failure.diagnosis().what;
        let (written, Endpoint::Http(address)) = self.handler(tool).map_err(said)? else {
            return Err("curl cannot run a command".into());
        };
        let web = Web::new(&address, &self.reporter).map_err(said)?;
        Ok(Recipe::of(&web, Post::of(&web, &request(&address, written.method, arguments))))
    }
}
