//! Writing down what passes a tap, on a thread of its own so that the traffic never waits for a disk.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Instant, SystemTime};

use bytes::Bytes;

use super::Stream;
use crate::catalog::Tool;
use crate::diagnose::{Failure, RpcError};
use crate::form::Arguments;
use crate::history::{Finished, Target};
use crate::json::{self, Index};
use crate::mcp::ToolResult;
use crate::store::Store;
use crate::transport::{Line, LineSplitter, Pairs};
use crate::wire::{Content, Direction, Exchange, ExchangeId, Frame, Gist, Heading, Keeping, Kind, Secrets, Status};
use crate::{files, limits, text};

/// Of one message, in the recordings that we keep ourselves.
const KEPT_OF_MESSAGE: usize = 4 << 20;

enum Event {
    /// `follows_gap` says that chunks before it were dropped.
    Chunk {
        stream: Stream,
        bytes: Vec<u8>,
        at: Instant,
        follows_gap: bool,
    },
    End(String),
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    has_gap: [AtomicBool; 3],
}

/// Takes the traffic without ever waiting.
#[derive(Clone)]
pub struct Intake {
    events: mpsc::Sender<Event>,
    backlog: Arc<Backlog>,
}

impl Intake {
    pub(super) fn observe(&self, stream: Stream, bytes: &[u8]) {
        let is_full = self.backlog.bytes.load(Ordering::Relaxed) > limits::HISTORY_WAITING_BYTES;
        let follows_gap = self.backlog.has_gap[stream as usize].swap(is_full, Ordering::Relaxed);
        if !is_full {
            self.backlog.bytes.fetch_add(bytes.len(), Ordering::Relaxed);
            let _ = self.events.send(Event::Chunk { stream, bytes: bytes.into(), at: Instant::now(), follows_gap });
        }
    }
}

pub struct Recording {
    pub intake: Intake,
    thread: JoinHandle<io::Result<()>>,
}

impl Recording {
    /// Waits until all is written, with `remark` last, and tells if something could not be.
    pub fn end(self, remark: String) -> io::Result<()> {
        let _ = self.intake.events.send(Event::End(remark));
        self.thread.join().unwrap_or(Ok(()))
    }
}

/// A request that awaits its answer.
struct Open {
    exchange: Exchange,
    call: Option<(Arc<Tool>, Arguments)>,
}

pub struct Recorder {
    target: Arc<Target>,
    settings: Arc<Pairs>,
    secrets: Arc<Secrets>,
    store: Arc<Store>,
    start: Instant,
    /// What the names of our files start with.
    stem: String,
    /// The file in the data folder, and how much is in it. `None` once it cannot be written.
    own: Option<(PathBuf, BufWriter<File>, u64)>,
    parts: u32,
    /// `--wire`.
    asked_for: Option<BufWriter<File>>,
    failure: Option<io::Error>,
    last_exchange: ExchangeId,
    /// By the direction and the id of the request.
    open: HashMap<(bool, String), Open>,
    tools: HashMap<String, Arc<Tool>>,
}

impl Recorder {
    pub fn new(target: Target, settings: Pairs, secrets: Secrets, store: Arc<Store>, asked_for: Option<File>) -> Self {
        let stem = format!("{}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
        let (own, parts, failure, last_exchange, open, tools) = Default::default();
        let (target, settings, secrets) = (target.into(), settings.into(), secrets.into());
        let (start, asked_for) = (Instant::now(), asked_for.map(BufWriter::new));
        Recorder {
            target,
            settings,
            secrets,
            store,
            start,
            stem,
            own,
            parts,
            asked_for,
            failure,
            last_exchange,
            open,
            tools,
        }
    }

    pub fn start(self) -> Recording {
        let ((events, queue), backlog) = (mpsc::channel(), Arc::<Backlog>::default());
        let intake = Intake { events, backlog: backlog.clone() };
        Recording { intake, thread: std::thread::spawn(move || self.work(&queue, &backlog)) }
    }

    fn work(mut self, queue: &mpsc::Receiver<Event>, backlog: &Backlog) -> io::Result<()> {
        self.store.prepare();
        self.begin_part();
        let streams = [Stream::Stdin, Stream::Stdout, Stream::Stderr];
        let mut splitters = streams.map(|_| LineSplitter::new(limits::MESSAGE_BYTES));
        let last_words = loop {
            let event = queue.try_recv().or_else(|_| {
                self.each_file(|file| file.flush());
                queue.recv()
            });
            match event.unwrap_or(Event::End(String::new())) {
                Event::End(remark) => break remark,
                Event::Chunk { stream, bytes, at, follows_gap } => {
                    backlog.bytes.fetch_sub(bytes.len(), Ordering::Relaxed);
                    if follows_gap {
                        splitters[stream as usize].skip_line();
                        self.note(Kind::Remark, "some traffic came faster than it could be recorded".into());
                    }
                    splitters[stream as usize].push(&bytes, |line| self.take(stream, line, at));
                }
            }
        };
        for (stream, line) in streams.into_iter().zip(splitters.map(LineSplitter::finish)) {
            line.into_iter().for_each(|line| self.take(stream, line, Instant::now()));
        }
        for open in std::mem::take(&mut self.open).into_values() {
            self.store_call(open, Err(Failure::Exited { how: "ended first".into(), stderr: String::new() }));
        }
        self.note(Kind::Remark, last_words);
        self.each_file(|file| file.flush());
        self.leave_part();
        self.failure.map_or(Ok(()), Err)
    }

    fn each_file(&mut self, write: impl Fn(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(error)) = self.own.as_mut().map(|(_, file, _)| write(file)) {
            self.leave_part();
            self.failure = Some(error);
        }
        if let Some(Err(error)) = self.asked_for.as_mut().map(write) {
            (self.asked_for, self.failure) = (None, Some(error));
        }
    }

    /// With the history off, a recording is there only to be watched while it is made.
    fn leave_part(&mut self) {
        self.own.take().filter(|_| !self.store.keeps()).inspect(|(path, ..)| _ = fs::remove_file(path));
    }

    fn begin_part(&mut self) {
        self.leave_part();
        self.parts += 1;
        let folder = super::folder(&self.store.folder);
        let path = folder.join(format!(
            "{}.{:04}{}",
            self.stem,
            self.parts,
            if self.store.keeps() { ".jsonl" } else { super::PASSING }
        ));
        let creating = || {
            files::private_folder(&folder)?;
            // Locked before it can be seen, or it could be taken for one that has ended.
            let file = tempfile::Builder::new().append(true).tempfile_in(&folder)?;
            file.as_file().lock()?;
            file.persist(&path).map_err(|failure| failure.error)
        };
        match creating() {
            Ok(file) => self.own = Some((path, BufWriter::new(file), 0)),
            Err(error) => self.failure = Some(error),
        }
        super::sweep(&self.store.folder);
        self.note(Kind::Start, serde_json::json!(*self.target).to_string());
    }

    fn note(&mut self, kind: Kind, text: String) {
        self.write(0, kind, &Frame::received(text));
    }

    fn write(&mut self, exchange: ExchangeId, kind: Kind, frame: &Frame) {
        let mut failure = None;
        let line = |most_bytes| {
            let keeping = Keeping { start: self.start, secrets: &self.secrets, most_bytes };
            keeping.line(exchange, &self.target.name, frame).of_kind(kind)
        };
        if let Some((_, file, size)) = &mut self.own {
            *size += 100 + frame.bytes.len().min(KEPT_OF_MESSAGE) as u64;
            failure = line(KEPT_OF_MESSAGE).write(file).err();
        }
        failure = self.asked_for.as_mut().and_then(|file| line(usize::MAX).write(file).err()).or(failure);
        self.failure = self.failure.take().or(failure);
        if self.own.as_ref().is_some_and(|(.., size)| *size > limits::TAP_FILE_BYTES) {
            self.begin_part();
        }
    }

    fn take(&mut self, stream: Stream, line: Line, at: Instant) {
        let direction = if stream == Stream::Stdin { Direction::Sent } else { Direction::Received };
        let bytes = match line {
            Line::Whole(bytes) if bytes.trim_ascii().is_empty() => return,
            Line::Whole(bytes) => bytes,
            Line::Overlong(_) => {
                let size = text::size(limits::MESSAGE_BYTES);
                return self.note(Kind::Remark, format!("a line of over {size} passed, and was not recorded"));
            }
        };
        let frame = Frame { at, ..Frame::new(direction, Content::Message, bytes) };
        match stream {
            Stream::Stderr => self.write(0, Kind::Stderr, &frame),
            _ => self.take_message(frame),
        }
    }

    fn take_message(&mut self, frame: Frame) {
        let (gist, is_sent) = (Gist::of(&frame.bytes), frame.direction == Direction::Sent);
        let answered = gist.outcome.and_then(|_| self.open.remove(&(!is_sent, gist.id.clone()?)));
        if let Some(mut open) = answered {
            // Its credentials may have been forgotten since, and the answer may repeat them.
            open.call.iter().for_each(|(_, arguments)| arguments.teach(Arc::make_mut(&mut self.secrets)));
            self.write(open.exchange.id, Kind::Message, &frame);
            open.exchange.frames.push(frame.clone());
            return self.take_answer(open, &frame.bytes);
        }
        let call = self.read_call(&gist, &frame.bytes).filter(|_| is_sent);
        self.last_exchange += 1;
        let frame = if gist.opening_status() == Status::Junk {
            frame.flagged("not a request, nor the answer to one")
        } else {
            frame
        };
        self.write(self.last_exchange, Kind::Message, &frame);
        match (gist.method.as_deref(), gist.id) {
            (Some(method), Some(id)) if self.open.len() < limits::WIRE_EXCHANGES => {
                let heading = Heading::new(frame.direction, method, None);
                let mut exchange =
                    Exchange::new(self.last_exchange, &self.target.name.as_str().into(), heading, Status::Pending);
                (exchange.started, exchange.frames) = (frame.at, vec![frame]);
                self.open.insert((is_sent, id), Open { exchange, call });
            }
            (Some("notifications/cancelled"), None) => {
                let message = Index::shallow(frame.bytes.clone(), 2).ok();
                let id = message.as_ref().and_then(|message| message.root().get("params")?.get("requestId"));
                if let Some(open) = id.and_then(|id| self.open.remove(&(is_sent, Gist::id_text(id)))) {
                    self.store_call(open, Err(Failure::Cancelled));
                }
            }
            _ => {}
        }
    }

    /// Also learns its credentials.
    fn read_call(&mut self, gist: &Gist, message: &Bytes) -> Option<(Arc<Tool>, Arguments)> {
        let name = gist.subject.as_ref().filter(|_| gist.method.as_deref() == Some("tools/call"))?;
        let tool =
            self.tools.get(name).cloned().unwrap_or_else(|| Tool::unlisted(&self.target.name.as_str().into(), name));
        let arguments = Arguments::relayed(&tool.input_schema, &crate::mcp::arguments_of(message));
        arguments.teach(Arc::make_mut(&mut self.secrets));
        Some((tool, arguments))
    }

    fn take_answer(&mut self, open: Open, answer: &Bytes) {
        let Ok(answer) = Index::shallow(answer.clone(), 4) else { return };
        let result = answer.root().get("result").unwrap_or(answer.root());
        if open.exchange.heading.method == "tools/list" {
            let server = self.target.name.as_str().into();
            let listed = result.get("tools").into_iter().flat_map(json::Json::items);
            let tools = listed.filter_map(|entry| Tool::read(&server, entry));
            self.tools.extend(tools.map(|tool| (tool.name.clone(), Arc::new(tool))));
        }
        match answer.root().present("error") {
            Some(error) => self.store_call(open, Err(Failure::Rpc(RpcError::read(error)))),
            // The host will send the call again, with its answers.
            None if result.text_of("resultType").as_deref() == Some("input_required") => {}
            None => self.store_call(open, Ok(ToolResult::read(result))),
        }
    }

    fn store_call(&self, Open { exchange, call }: Open, result: Result<ToolResult, Failure>) {
        let Some((tool, arguments)) = call else { return };
        let ended = exchange.frames.get(1).map_or_else(Instant::now, |answer| answer.at);
        let finished = Finished {
            via: "tap",
            target: self.target.clone(),
            settings: self.settings.clone(),
            tool,
            arguments,
            at: SystemTime::now() - exchange.started.elapsed(),
            duration: ended - exchange.started,
            result,
            exchanges: vec![exchange],
        };
        // Waiting here lets the backlog, which is bounded, take up a slow disk.
        self.store.record_blocking(finished, self.secrets.clone());
    }
}
