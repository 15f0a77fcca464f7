//! Answering questions without a screen: from `--answer`, on the terminal, or else by declining.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::OnceLock;

use tokio::sync::{Mutex, mpsc};

use super::output::Output;
use crate::config::{Input, variable_name};
use crate::form::{self, Draft, Path, Schema};
use crate::mcp::{Question, Reply, Topic};
use crate::styled::{Styled, Tone};
use crate::{browser, text};

/// The next line of stdin. There is one reader, so that a question which is withdrawn takes no later line with it.
pub(super) async fn typed_line() -> Option<String> {
    type Reader = (std::sync::mpsc::Sender<()>, mpsc::UnboundedReceiver<Option<String>>, bool);
    static READER: OnceLock<Mutex<Reader>> = OnceLock::new();
    let start = || {
        let ((want, wanted), (send, lines)) = (std::sync::mpsc::channel(), mpsc::unbounded_channel());
        std::thread::spawn(move || {
            wanted.iter().try_for_each(|()| send.send(io::stdin().lines().next().and_then(Result::ok)))
        });
        Mutex::new((want, lines, false))
    };
    let (want, lines, is_reading) = &mut *READER.get_or_init(start).lock().await;
    if !std::mem::replace(is_reading, true) {
        want.send(()).ok()?;
    }
    let line = lines.recv().await;
    *is_reading = false;
    line.flatten()
}

pub(super) async fn agrees(output: &Output, question: &str) -> bool {
    output.note(Tone::Warning, "confirm", &format!("{question} [y/N]"));
    typed_line().await.is_some_and(|line| matches!(line.trim(), "y" | "Y" | "yes"))
}

/// Asks on the terminal without echo, if there is one.
pub(super) fn ask_hidden(prompt: &str) -> Option<String> {
    let typed = io::stdin().is_terminal().then(|| rpassword::prompt_password(text::visible(prompt)).ok());
    typed.flatten().filter(|typed| !typed.is_empty())
}

pub(super) struct Answerer {
    pub output: Output,
    /// Each is used once, in order.
    pub prepared: VecDeque<String>,
    /// Not where stdin is a client's.
    pub may_ask: bool,
}

impl Answerer {
    pub async fn answer_all(mut self, mut questions: mpsc::Receiver<Question>) {
        let mut was_prepared = false;
        while let Some(Question { server, message, topic, mut reply }) = questions.recv().await {
            let answering = async {
                match topic {
                    Topic::Inputs(schema, inputs) => {
                        let filling = tokio::task::spawn_blocking(move || filled_inputs(&server, &schema, &inputs));
                        filling.await.ok().flatten().map_or(Reply::Decline, Reply::Accept)
                    }
                    Topic::Login { url, is_repeat } => self.log_in(&message, &url, is_repeat).await,
                    Topic::Visited if was_prepared && !self.has_terminal() => Reply::Consent,
                    topic => {
                        was_prepared = !self.prepared.is_empty();
                        self.answer(&server, &message, &topic).await
                    }
                }
            };
            let answer = tokio::select! { answer = answering => answer, () = reply.closed() => continue };
            let _ = reply.send(answer);
        }
    }

    fn has_terminal(&self) -> bool {
        self.may_ask && io::stdin().is_terminal()
    }

    fn browse(&self, url: &str) {
        browser::open(url).unwrap_or_else(|why| self.output.note(Tone::Muted, "no browser", &why));
    }

    async fn log_in(&self, message: &str, url: &str, is_repeat: bool) -> Reply {
        if is_repeat {
            self.output.note(Tone::Warning, "warning", message);
        } else {
            // Unmasked, as a mask would break it.
            Output::default().note(Tone::Accent, "open", url);
            self.output.note(
                Tone::Muted,
                "waiting",
                "if the browser is on another machine, paste the address at which it ends",
            );
            self.browse(url);
        }
        match typed_line().await {
            Some(line) => Reply::Text(line),
            None => std::future::pending().await,
        }
    }

    async fn answer(&mut self, server: &str, message: &str, topic: &Topic) -> Reply {
        let prepared = if let Topic::Visited = topic { None } else { self.prepared.pop_front() };
        if prepared.is_none() && !self.has_terminal() {
            let how = if self.may_ask { "--answer prepares an answer" } else { "no one client could be asked" };
            self.output.note(
                Tone::Warning,
                "declined",
                &format!("{server} asked \"{}\"; {how}", text::flowing(message, 500)),
            );
            self.output.remark(&topic.details());
            return Reply::Decline;
        }
        self.output.note(Tone::Accent, &format!("{server} asks"), &text::flowing(message, 5_000));
        self.output.remark(&topic.details());
        let reply = match (prepared.as_deref(), topic.schema().map(|schema| Schema::of_arguments(&schema))) {
            (Some("decline"), _) => Ok(Reply::Decline),
            (Some("cancel"), _) => Ok(Reply::Cancel),
            (Some("accept"), None) => Ok(Reply::Consent),
            (Some(_), None) => Err("only accept, decline or cancel answers it".into()),
            (Some(given), Some(schema)) => filled(given, &schema, topic),
            (None, None) => {
                let question = if let Topic::Visited = topic { "Go on?" } else { "Open it in the browser?" };
                Ok(if agrees(&self.output, question).await { Reply::Consent } else { Reply::Decline })
            }
            (None, Some(schema)) => Ok(self.fill_in(&schema).await.map_or(Reply::Decline, Reply::Accept)),
        };
        if let (Ok(Reply::Consent), Topic::Visit(url)) = (&reply, topic) {
            self.browse(url.as_str());
        }
        reply.unwrap_or_else(|why| {
            self.output.note(Tone::Warning, "declined", &format!("the prepared answer does not fit: {why}"));
            Reply::Decline
        })
    }

    /// Asks for each field until its text fits.
    async fn fill_in(&self, schema: &Schema) -> Option<form::Arguments> {
        let (mut draft, rows) = (schema.defaults(), form::rows(schema.field(), &Draft::default()));
        self.output.note(Tone::Muted, "keys", "Enter skips a field, and Ctrl-D declines");
        for row in rows.iter().filter(|row| row.depth == 0 && row.role == form::Role::Property) {
            let facts =
                [row.field.description.iter().cloned().collect(), vec![row.field.type_label()], row.field.facts()]
                    .concat();
            loop {
                let label = format!("{}{}  ", row.label, if row.required { "*" } else { "" });
                self.output.remark(&[Styled::new(Tone::Key, label).then(Tone::Muted, facts.join(" · "))]);
                let (line, mut tried) = (typed_line().await?, draft.clone());
                match row.field.list() {
                    _ if line.is_empty() => {}
                    Some(_) => {
                        *tried.reach(&row.path) = Draft::from_json(
                            &serde_json::json!(line.split(',').map(str::trim).collect::<Vec<_>>()).to_string(),
                        )
                        .ok()?
                    }
                    None => tried.type_at(&row.path, &line),
                }
                let reading = schema.read(&tried);
                let Some(error) = reading.errors().find(|error| error.path.is_within(&row.path)) else {
                    draft = tried;
                    break;
                };
                self.output.note(Tone::Error, "no", &error.to_string());
            }
        }
        let confirmed = !rows.is_empty() || agrees(&self.output, "Accept?").await;
        schema.read(&draft).arguments().filter(|_| confirmed)
    }
}

/// A JSON object is laid over the defaults, `accept` takes them as they are, and for sampling any text is the answer.
fn filled(given: &str, schema: &Schema, topic: &Topic) -> Result<Reply, String> {
    let mut draft = schema.defaults();
    match topic {
        Topic::Sampling(_) => draft.type_at(&Path::default().key("text"), given),
        _ if given == "accept" => {}
        _ if !given.trim_start().starts_with('{') => {
            return Err("a form takes a JSON object, accept, decline or cancel".into());
        }
        _ => Draft::from_json(given)?
            .members()
            .iter()
            .for_each(|(key, value)| *draft.reach(&Path::default().key(key)) = value.clone()),
    }
    let reading = schema.read(&draft);
    reading
        .arguments()
        .map(Reply::Accept)
        .ok_or_else(|| reading.errors().map(ToString::to_string).collect::<Vec<_>>().join("; "))
}

fn filled_inputs(server: &str, schema: &[u8], inputs: &[Input]) -> Option<form::Arguments> {
    let mut draft = Draft::default();
    for input in inputs {
        draft.type_at(&Path::default().key(&input.id), &input_value(server, input)?);
    }
    Schema::of_arguments(schema).read(&draft).arguments()
}

/// From the environment, or else asked on the terminal without echo, or else the default.
fn input_value(server: &str, input: &Input) -> Option<String> {
    // An input called `path` must not pick up PATH.
    let upper_case = || std::env::var(variable_name(&input.id)).ok().filter(|_| input.secret);
    let asked =
        || ask_hidden(&format!("{server}: {} ({}): ", input.description.as_deref().unwrap_or("input"), input.id));
    std::env::var(&input.id).ok().or_else(upper_case).or_else(asked).or_else(|| input.default.clone())
}
