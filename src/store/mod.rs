//! The history and the drafts, in SQLite. One thread does all the work, and opens the file when it is first needed.
//!
//! Whatever is wrong with the file becomes a problem in the monitor. It never fails a call, and the file is left alone.

mod calls;
mod database;
mod drafts;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use calls::{Cleared, Listed, Seen};
pub use database::{Database, StoreError};

use crate::diagnose::{Diagnosis, Severity};
use crate::form::{Draft, Schema};
use crate::history::{CallId, Finished, Record};
use crate::monitor::Monitor;
use crate::wire::Secrets;
use crate::{limits, text};

/// How long a result waits for another program's lock. After that its record waits alone.
const RESULT_WAITS_FOR_LOCK: Duration = Duration::from_millis(500);
/// For a disk that has stopped answering.
const RESULT_WAITS_AT_MOST: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const SUBJECT: &str = "history";

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub struct Store {
    pub folder: PathBuf,
    monitor: Arc<Monitor>,
    keeps: AtomicBool,
    jobs: OnceLock<mpsc::Sender<Job>>,
    /// By subject: a draft with its schema.
    unwritten: Arc<Mutex<HashMap<String, (Bytes, Draft)>>>,
}

impl Store {
    /// It keeps nothing new until it is told to.
    pub fn new(folder: PathBuf, monitor: Arc<Monitor>) -> Store {
        Store { folder, monitor, keeps: false.into(), jobs: OnceLock::new(), unwritten: Arc::default() }
    }

    pub fn keeps(&self) -> bool {
        self.keeps.load(Ordering::Relaxed)
    }

    pub fn set_keeping(&self, keeps: bool) {
        self.keeps.store(keeps, Ordering::Relaxed);
    }

    pub fn exists(&self) -> bool {
        Database::at(&self.folder).path.exists()
    }

    /// A file that is touched whenever any copy of the program has changed the history.
    pub fn change_marker(&self) -> PathBuf {
        Database::change_marker(&self.folder)
    }

    fn submit<T: Send + 'static>(&self, job: impl FnOnce(&mut Worker) -> T + Send + 'static) -> oneshot::Receiver<T> {
        let jobs = self.jobs.get_or_init(|| {
            let (jobs, queue) = mpsc::channel();
            let (database, monitor) = (Database::at(&self.folder), self.monitor.clone());
            std::thread::spawn(move || Worker { database, monitor, waiting: Vec::new(), lost: 0 }.work(&queue));
            jobs
        });
        let (done, outcome) = oneshot::channel();
        let _ = jobs.send(Box::new(move |worker| _ = done.send(job(worker))));
        outcome
    }

    /// Does `work` on the store's thread, whether or not the future is awaited.
    pub fn run<T, W>(&self, work: W) -> impl Future<Output = Result<T, Diagnosis>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&mut Database) -> Result<T, StoreError> + Send + 'static,
    {
        let outcome = self.submit(|Worker { database, .. }| work(database).map_err(|error| database.explain(&error)));
        async { outcome.await.unwrap_or_else(|_| Err(Diagnosis::new("The history has stopped working", "", ""))) }
    }

    /// Opens the file now, while a server is busy anyway.
    pub fn prepare(&self) {
        if self.keeps() && self.jobs.get().is_none() {
            self.submit(|worker| {
                worker.database.prepare();
                crate::wire::telltale::prepare();
            });
        }
    }

    fn submit_call(&self, call: Finished, secrets: Arc<Secrets>) -> Option<oneshot::Receiver<Option<CallId>>> {
        let storing = |worker: &mut Worker| {
            let patience = if worker.waiting.is_empty() { RESULT_WAITS_FOR_LOCK } else { Duration::ZERO };
            worker.waiting.push(call.record(secrets));
            worker.write_waiting(patience)
        };
        self.keeps().then(|| self.submit(storing))
    }

    /// Masks and stores a call, whether or not the future is awaited. Once it gives an id, the call outlasts a kill.
    pub fn record(&self, call: Finished, secrets: Arc<Secrets>) -> impl Future<Output = Option<CallId>> + use<> {
        let stored = self.submit_call(call, secrets);
        async { tokio::time::timeout(RESULT_WAITS_AT_MOST, stored?).await.ok()?.ok()? }
    }

    pub fn record_blocking(&self, call: Finished, secrets: Arc<Secrets>) {
        self.submit_call(call, secrets).map(oneshot::Receiver::blocking_recv);
    }

    /// Stores a form's draft without its credentials. Of several quick changes only the last is written.
    pub fn keep_draft(&self, subject: String, schema: Bytes, draft: Draft) {
        if !self.keeps() || self.unwritten.lock().insert(subject.clone(), (schema, draft)).is_some() {
            return;
        }
        let unwritten = self.unwritten.clone();
        self.submit(move |Worker { database, monitor, .. }| {
            let Some((schema, draft)) = unwritten.lock().remove(&subject) else { return };
            let draft = Schema::of_arguments(&schema)
                .without_credentials(&draft, &Arc::unwrap_or_clone(monitor.secrets()).for_keeping());
            let failure =
                database.keep_draft(&subject, &draft).err().map(|error| (Severity::Warning, database.explain(&error)));
            monitor.replace_problems("drafts", failure.into_iter().collect());
        });
    }

    /// Writes what still waits, before the program ends. Gives the reason if any call has not been stored.
    pub async fn finish(&self) -> Option<Diagnosis> {
        self.jobs.get()?;
        let finishing = self.submit(|worker| {
            worker.write_waiting(database::PATIENCE);
            worker.database.shrink_log_for_next_run();
            let lost = worker.lost + std::mem::take(&mut worker.waiting).len();
            let problems = worker.monitor.problems.lock();
            let problem = problems.list.iter().find(|problem| *problem.server == *SUBJECT).filter(|_| lost > 0)?;
            let what = format!("{}; {} not stored", problem.diagnosis.what, text::counted(lost, "call"));
            Some(Diagnosis { what, ..problem.diagnosis.clone() })
        });
        tokio::time::timeout(RESULT_WAITS_AT_MOST, finishing).await.ok()?.ok()?
    }

    /// Whether a problem is one of the store's, which [`Store::finish`] sums up.
    pub fn owns(subject: &str) -> bool {
        subject == SUBJECT
    }
}

struct Worker {
    database: Database,
    monitor: Arc<Monitor>,
    /// Records that found the file locked, the oldest first.
    waiting: Vec<Record>,
    lost: usize,
}

impl Worker {
    fn work(mut self, queue: &mpsc::Receiver<Job>) {
        loop {
            let job = match self.waiting.is_empty() {
                true => queue.recv().map_err(mpsc::RecvTimeoutError::from),
                false => queue.recv_timeout(RETRY_PAUSE),
            };
            match job {
                Ok(job) => job(&mut self),
                Err(mpsc::RecvTimeoutError::Timeout) => _ = self.write_waiting(Duration::ZERO),
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            // After the job has answered, since this is the step that waits for the disk.
            self.database.shrink_log();
        }
    }

    /// Gives the id of the newest.
    fn write_waiting(&mut self, patience: Duration) -> Option<CallId> {
        if self.waiting.is_empty() {
            return None;
        }
        let written = self.database.insert(&self.waiting, patience);
        let can_wait = self.waiting.iter().map(Record::size).sum::<usize>() <= limits::HISTORY_WAITING_BYTES;
        match &written {
            Err(error) if error.is_locked() && can_wait => {}
            Err(_) => self.lost += std::mem::take(&mut self.waiting).len(),
            Ok(_) => self.waiting.clear(),
        }
        // A loss stays on show even if later calls are stored.
        if written.is_err() || self.lost == 0 {
            let problem = written.as_ref().err().map(|error| (Severity::Warning, self.database.explain(error)));
            self.monitor.replace_problems(SUBJECT, problem.into_iter().collect());
        }
        written.ok()
    }
}
