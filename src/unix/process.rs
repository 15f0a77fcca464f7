//! Child processes, each in a process group of its own that ends with us.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const GRACE_AFTER_EOF: Duration = Duration::from_millis(500);
const GRACE_AFTER_TERM: Duration = Duration::from_secs(1);

static GROUPS: LazyLock<watch::Sender<Vec<Pid>>> = LazyLock::new(|| watch::Sender::new(Vec::new()));

/// A child and its descendants. Dropping it kills whatever is left of them.
pub struct Group {
    pub child: Child,
    id: Pid,
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Group> {
        let child = command.process_group(0).spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).ok_or(io::ErrorKind::NotFound)?;
        GROUPS.send_modify(|groups| groups.push(id));
        Ok(Group { child, id })
    }

    /// Ends the group politely. The child's stdin should be closed first, as that is its cue to exit.
    pub async fn end(mut self) {
        let _ = timeout(GRACE_AFTER_EOF, self.child.wait()).await;
        // A launcher such as npx may have exited and left the real server behind.
        if kill_process_group(self.id, Signal::TERM).is_ok() {
            let all_gone = async {
                let _ = self.child.wait().await;
                while test_kill_process_group(self.id).is_ok() {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            let _ = timeout(GRACE_AFTER_TERM, all_gone).await;
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.id, Signal::KILL);
        GROUPS.send_modify(|groups| groups.retain(|id| *id != self.id));
    }
}

pub async fn all_ended() {
    let _ = GROUPS.subscribe().wait_for(Vec::is_empty).await;
}

/// The last resort, for a panic.
pub fn kill_all() {
    for id in GROUPS.borrow().iter() {
        let _ = kill_process_group(*id, Signal::KILL);
    }
}

/// Completes "The server …".
pub fn describe_exit(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with {code}"),
        (_, signal) => format!("died of signal {}", signal.unwrap_or_default()),
    }
}

/// Lets a large message through in fewer turns between the two processes, where the system allows it.
pub fn widen_pipe(pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
    #[cfg(not(target_os = "linux"))]
    let _ = pipe;
}

/// The signals that ask us to end. From its creation on, they no longer end the process by themselves.
pub struct EndSignals {
    listeners: Vec<(u8, tokio::signal::unix::Signal)>,
}

impl EndSignals {
    pub const INTERRUPT: u8 = 130;
    const QUIT: u8 = 131;

    pub fn listen() -> io::Result<EndSignals> {
        // A file that outgrows its limit is then a failed write, and not the end of a call.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        let kinds = [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit(), SignalKind::terminate()];
        let listen = |kind: SignalKind| Ok((128 + kind.as_raw_value() as u8, signal(kind)?));
        Ok(EndSignals { listeners: kinds.into_iter().map(listen).collect::<io::Result<_>>()? })
    }

    /// Waits for one, and gives the exit code that shells use for it.
    pub async fn next(&mut self) -> u8 {
        std::future::poll_fn(|context| {
            let mut listeners = self.listeners.iter_mut();
            let code = listeners.find_map(|(code, listener)| listener.poll_recv(context).is_ready().then_some(*code));
            code.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }

    /// Like [`EndSignals::next`], for when keys such as Ctrl-C are meant for another program.
    pub async fn next_not_from_keyboard(&mut self) -> u8 {
        loop {
            match self.next().await {
                Self::INTERRUPT | Self::QUIT => {}
                code => return code,
            }
        }
    }
}

/// Stops this process as Ctrl-Z does in a shell, and returns when it is resumed.
pub fn suspend_self() -> io::Result<()> {
    Ok(rustix::process::kill_current_process_group(Signal::TSTP)?)
}
