//! Serving one client on stdin and stdout.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::session::{self, Session};
use super::{Gateway, Outgoing, Refusal, answer};
use crate::diagnose::RpcError;
use crate::limits;
use crate::transport::{Line, LineSplitter};

/// A script that pipes requests in closes stdin at once, and still wants its answers.
const GRACE_AFTER_EOF: Duration = Duration::from_secs(5);

/// Returns when the client has closed stdin.
pub async fn serve_stdio(gateway: &Arc<Gateway>) {
    let (session, runtime) = (Session::new(gateway), tokio::runtime::Handle::current());
    let (sink, mut outgoing) = mpsc::unbounded_channel();
    let ((read_all, input_ended), (wrote_all, output_ended)) = (oneshot::channel::<()>(), oneshot::channel::<()>());
    // Threads of their own, since the runtime's stdin and stdout take a detour for every message.
    std::thread::spawn(move || {
        while let Some(Outgoing::Aside(message) | Outgoing::Answer(message, _)) = outgoing.blocking_recv() {
            if io::stdout().write_all((message + "\n").as_bytes()).is_err() {
                break;
            }
        }
        drop(wrote_all);
    });
    let reader = session.clone();
    std::thread::spawn(move || {
        let _in_runtime = runtime.enter();
        let mut lasting = Vec::new();
        let mut take = |line| match line {
            Line::Whole(bytes) if bytes.trim_ascii().is_empty() => {}
            Line::Overlong(_) => {
                _ = sink.send(answer("null", Err(Refusal::new(RpcError::INVALID_REQUEST, "The message is too large"))))
            }
            Line::Whole(bytes) => match session::parse(bytes) {
                Err(refusal) => _ = sink.send(refusal),
                Ok(message) => {
                    let method = message.root().text_of("method").unwrap_or_default().into_owned();
                    if method == "notifications/initialized" {
                        let announcing = tokio::spawn(reader.announce_changes(sink.clone(), None));
                        lasting.push(Box::new(move || announcing.abort()) as Box<dyn FnOnce()>);
                    }
                    if let Some(cancel) =
                        reader.receive(message, sink.clone(), Vec::new()).filter(|_| method == "subscriptions/listen")
                    {
                        lasting.push(Box::new(move || cancel.cancel()));
                    }
                }
            },
        };
        let (mut splitter, mut chunk) = (LineSplitter::new(limits::MESSAGE_BYTES), vec![0; 64 << 10]);
        while let Ok(length @ 1..) = io::stdin().read(&mut chunk) {
            splitter.push(&chunk[..length], &mut take);
        }
        splitter.finish().into_iter().for_each(take);
        lasting.into_iter().for_each(|end| end());
        drop(read_all);
    });
    let _ = input_ended.await;
    let _ = tokio::time::timeout(GRACE_AFTER_EOF, output_ended).await;
    session.ended.cancel();
}
