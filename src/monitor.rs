//! What servers leave behind for a front to show: the wire log, log lines and problems.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::diagnose::{Breach, Diagnosis, Problems, Severity};
use crate::limits;
use crate::mcp::Control;
use crate::wire::{ExchangeId, Frame, Heading, Secrets, Status, WireLog};

#[derive(Clone, Debug)]
pub struct LogLine {
    pub id: u64,
    pub server: Arc<str>,
    /// Since the first line.
    pub after: Duration,
    /// `stderr`, the level of a log notification, or `loupe` for our own remarks.
    pub level: String,
    pub text: String,
}

#[derive(Default)]
pub struct Log {
    pub lines: VecDeque<LogLine>,
    /// How many lines there have been, dropped ones included.
    pub total: u64,
    started: Option<Instant>,
}

#[derive(Default)]
pub struct Monitor {
    pub wire: Mutex<WireLog>,
    pub log: Mutex<Log>,
    pub problems: Mutex<Problems>,
    secrets: Mutex<Arc<Secrets>>,
    changed: Notify,
}

impl Monitor {
    pub fn secrets(&self) -> Arc<Secrets> {
        self.secrets.lock().clone()
    }

    pub fn learn_secrets<T>(&self, learn: impl FnOnce(&mut Secrets) -> T) -> T {
        learn(Arc::make_mut(&mut self.secrets.lock()))
    }

    /// Makes `current` the only problems of `subject`.
    pub fn replace_problems(&self, subject: &str, current: Vec<(Severity, Diagnosis)>) {
        let mut problems = self.problems.lock();
        if !current.is_empty() || problems.list.iter().any(|known| *known.server == *subject) {
            problems.replace(&subject.into(), current);
            self.announce_change();
        }
    }

    pub fn announce_change(&self) {
        self.changed.notify_one();
    }

    /// Waits until something has changed since the last wait. A flood of changes wakes it once.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }
}

/// One server's way to write to the [`Monitor`].
#[derive(Clone)]
pub struct Reporter {
    pub server: Arc<str>,
    pub monitor: Arc<Monitor>,
}

impl Reporter {
    pub fn open(&self, heading: Heading, status: Status) -> ExchangeId {
        self.write_wire(|wire| wire.open(&self.server, heading, status))
    }

    pub fn append(&self, exchange: ExchangeId, frame: Frame) {
        self.write_wire(|wire| wire.append(exchange, frame));
    }

    pub fn close(&self, exchange: ExchangeId, status: Status) {
        self.write_wire(|wire| wire.close(exchange, status));
    }

    /// Opens an exchange with its first frame.
    pub fn record(&self, heading: Heading, status: Status, frame: Frame) -> ExchangeId {
        self.write_wire(|wire| {
            let exchange = wire.open(&self.server, heading, status);
            wire.append(exchange, frame);
            exchange
        })
    }

    pub fn write_wire<T>(&self, write: impl FnOnce(&mut WireLog) -> T) -> T {
        let outcome = write(&mut self.monitor.wire.lock());
        self.monitor.announce_change();
        outcome
    }

    pub fn log(&self, level: &str, text: &str) {
        let text = crate::text::excerpt(text, limits::LOG_LINE_BYTES).into_owned();
        let level = crate::text::excerpt(level, 9).into_owned();
        let mut log = self.monitor.log.lock();
        log.total += 1;
        let after = log.started.get_or_insert_with(Instant::now).elapsed();
        let line = LogLine { id: log.total, server: self.server.clone(), after, level, text };
        log.lines.push_back(line);
        if log.lines.len() > limits::LOG_LINES {
            log.lines.pop_front();
        }
        self.monitor.announce_change();
    }

    /// Logs something that we did, such as connecting.
    pub fn remark(&self, text: &str) {
        self.log("loupe", text);
    }

    pub fn problem(&self, severity: Severity, diagnosis: Diagnosis) {
        self.monitor.problems.lock().add(&self.server, severity, diagnosis);
        self.monitor.announce_change();
    }

    /// Warns of something that the protocol does not allow, which `check` counts as an error.
    pub fn breach(&self, breach: Breach, diagnosis: Diagnosis) {
        self.monitor.problems.lock().add(&self.server, Severity::Warning, diagnosis).breach = Some(breach);
        self.monitor.announce_change();
    }

    pub fn warn(&self, diagnosis: Diagnosis) {
        self.problem(Severity::Warning, diagnosis);
    }
}

/// Closes an exchange however it ends, also when its future is dropped, and hands a copy to the call that it is part of.
pub struct OpenExchange<'a> {
    pub id: ExchangeId,
    /// What it is closed with.
    pub status: Status,
    reporter: &'a Reporter,
    control: Option<&'a Control>,
}

impl<'a> OpenExchange<'a> {
    pub fn new(reporter: &'a Reporter, heading: Heading, meanwhile: Status, control: Option<&'a Control>) -> Self {
        OpenExchange { id: reporter.open(heading, meanwhile), status: Status::Cancelled, reporter, control }
    }
}

impl Drop for OpenExchange<'_> {
    fn drop(&mut self) {
        self.reporter.write_wire(|wire| {
            wire.close(self.id, self.status);
            self.control
                .zip(wire.get(self.id))
                .inspect(|(control, exchange)| control.add_exchange((*exchange).clone()));
        });
    }
}
