//! A server as a child process: one message a line on stdin and stdout, free text on stderr.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::process::Stdio as Pipe;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Launch, Line, LineSplitter, Outgoing, Receiver};
use crate::diagnose::Failure;
use crate::limits;
use crate::monitor::Reporter;
use crate::unix::process::{self, Group};
use crate::wire::Frame;

const STDERR_TAIL_LINES: usize = 20;
const QUEUED_MESSAGES: usize = 256;
/// How long the exit and the end of the output may be apart before one is reported without the other.
const SETTLING: Duration = Duration::from_millis(300);

pub struct Stdio {
    outgoing: mpsc::Sender<Bytes>,
    reporter: Reporter,
    stop: CancellationToken,
    ended: CancellationToken,
    _stop_on_drop: DropGuard,
}

impl Stdio {
    pub fn start(launch: &Launch, receiver: Arc<dyn Receiver>, reporter: Reporter) -> Result<Stdio, Failure> {
        let group = spawn(launch)?;
        let (outgoing, queue) = mpsc::channel(QUEUED_MESSAGES);
        let (stop, ended) = (CancellationToken::new(), CancellationToken::new());
        let supervision = supervise(group, queue, receiver, reporter.clone(), stop.clone());
        let on_end = ended.clone().drop_guard();
        tokio::spawn(async move {
            supervision.await;
            drop(on_end);
        });
        Ok(Stdio { outgoing, reporter, _stop_on_drop: stop.clone().drop_guard(), stop, ended })
    }

    pub async fn send(&self, message: Outgoing) -> Result<(), Failure> {
        self.reporter.append(message.exchange, Frame::sent(message.bytes.clone()));
        // If the pipe is broken, the supervisor knows the cause and reports it.
        let _ = self.outgoing.send(message.bytes).await;
        Ok(())
    }

    /// For a last word, which is dropped if it would have to wait.
    pub fn send_now(&self, message: Bytes, exchange: crate::wire::ExchangeId) {
        if !self.stop.is_cancelled() && self.outgoing.try_send(message.clone()).is_ok() {
            self.reporter.append(exchange, Frame::sent(message));
        }
    }

    pub async fn close(&self) {
        self.stop.cancel();
        self.ended.cancelled().await;
    }
}

pub fn command_of(launch: &Launch) -> Result<Command, Failure> {
    let mut command = Command::new(&launch.program);
    if !launch.inherits_env {
        command.env_clear();
    }
    command.args(&launch.args).envs(launch.env.iter().cloned());
    if let Some(folder) = &launch.cwd {
        // The system would report a missing folder as a missing command.
        if !folder.is_dir() {
            let why = format!("{} is not a folder", folder.display());
            return Err(Failure::spawning(launch, &std::io::Error::new(ErrorKind::NotADirectory, why)));
        }
        command.current_dir(folder);
    }
    Ok(command)
}

fn spawn(launch: &Launch) -> Result<Group, Failure> {
    let mut command = command_of(launch)?;
    command.stdin(Pipe::piped()).stdout(Pipe::piped()).stderr(Pipe::piped());
    Group::spawn(&mut command).map_err(|error| Failure::spawning(launch, &error))
}

async fn supervise(
    mut group: Group,
    queue: mpsc::Receiver<Bytes>,
    receiver: Arc<dyn Receiver>,
    reporter: Reporter,
    stop: CancellationToken,
) {
    let child = &mut group.child;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return;
    };
    process::widen_pipe(&stdout);
    let tail = Arc::new(Mutex::new(VecDeque::new()));
    let writer = tokio::spawn(write_lines(stdin, queue, stop.clone()));
    let mut errors = tokio::spawn(read_stderr(stderr, reporter, tail.clone()));
    let mut output = tokio::spawn(read_stdout(stdout, receiver.clone()));

    let ending = async {
        let status = tokio::select! {
            status = child.wait() => {
                let _ = timeout(SETTLING, &mut output).await;
                status.ok()
            }
            _ = &mut output => timeout(SETTLING, child.wait()).await.ok().and_then(Result::ok),
        };
        let _ = timeout(SETTLING, &mut errors).await;
        let how = status.map_or("closed its stdout".into(), process::describe_exit);
        Failure::Exited { how, stderr: tail.lock().make_contiguous().join("\n") }
    };
    receiver.lost(stop.run_until_cancelled(ending).await.unwrap_or(Failure::Disconnected));
    stop.cancel();
    group.end().await;
    [writer, errors, output].iter().for_each(tokio::task::JoinHandle::abort);
}

/// Writes until told to stop, and then still what is queued: a cancellation, say.
async fn write_lines(mut stdin: ChildStdin, mut queue: mpsc::Receiver<Bytes>, stop: CancellationToken) {
    loop {
        let message = tokio::select! { biased; message = queue.recv() => message, () = stop.cancelled() => None };
        let Some(message) = message else { return };
        if stdin.write_all(&[&message[..], b"\n"].concat()).await.is_err() {
            return;
        }
    }
}

async fn read_stdout(stdout: impl AsyncRead + Unpin, receiver: Arc<dyn Receiver>) {
    read_lines(stdout, limits::MESSAGE_BYTES, |line| match line {
        Line::Whole(bytes) if bytes.trim_ascii().is_empty() => {}
        Line::Whole(bytes) => receiver.receive(Frame::received(bytes), None),
        Line::Overlong(start) => receiver.oversized(start),
    })
    .await;
}

/// For stderr alone: in a log, colours are decoration and not data.
pub fn without_colours(line: &str) -> String {
    strip_ansi_escapes::strip_str(line.replace('\t', "    "))
}

async fn read_stderr(stderr: impl AsyncRead + Unpin, reporter: Reporter, tail: Arc<Mutex<VecDeque<String>>>) {
    read_lines(stderr, limits::LOG_LINE_BYTES, |line| {
        let (bytes, ending) = match &line {
            Line::Whole(bytes) => (bytes, ""),
            Line::Overlong(start) => (start, "…"),
        };
        let text = without_colours(&String::from_utf8_lossy(bytes)) + ending;
        if !text.trim().is_empty() {
            reporter.log("stderr", &text);
            let mut tail = tail.lock();
            tail.push_back(text);
            if tail.len() > STDERR_TAIL_LINES {
                tail.pop_front();
            }
        }
    })
    .await;
}

async fn read_lines(mut source: impl AsyncRead + Unpin, limit: usize, mut emit: impl FnMut(Line)) {
    let mut splitter = LineSplitter::new(limit);
    let mut chunk = Vec::with_capacity(64 << 10);
    while let Ok(1..) = source.read_buf(&mut chunk).await {
        splitter.push(&chunk, &mut emit);
        chunk.clear();
        // A pipe that never runs dry must not keep this thread from other servers.
        tokio::task::yield_now().await;
    }
    splitter.finish().into_iter().for_each(emit);
}
