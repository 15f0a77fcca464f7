//! Copying bytes between our own standard streams and a child's, so that neither side can tell that we are there.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::process::EndSignals;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

/// Runs the server to its end. `observe` sees each chunk before it is passed on.
pub async fn relay(
    mut command: tokio::process::Command,
    observe: impl Fn(Stream, &[u8]) + Clone + Send + 'static,
) -> io::Result<ExitStatus> {
    let mut signals = EndSignals::listen()?;
    // In our own process group, so that a host which kills that group gets the server too.
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let missing = || io::Error::from(ErrorKind::BrokenPipe);
    let to_server = child.stdin.take().ok_or_else(missing)?.into_owned_fd()?;
    let from_server = child.stdout.take().ok_or_else(missing)?.into_owned_fd()?;
    let errors = child.stderr.take().ok_or_else(missing)?.into_owned_fd()?;

    // Only the copying threads hold the host's pipes, so that a pipe closes when the server closes its own.
    let own = |stream: BorrowedFd| stream.try_clone_to_owned();
    let (from_host, to_host) = (own(io::stdin().as_fd())?, own(io::stdout().as_fd())?);
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&nothing).and_then(|()| rustix::stdio::dup2_stdout(&nothing))?;

    let (exited, alive) = io::pipe()?;
    let start = |stream, from: OwnedFd, to: OwnedFd| -> io::Result<JoinHandle<_>> {
        let (observe, exited) = (observe.clone(), exited.try_clone()?);
        Ok(std::thread::spawn(move || copy(from.into(), to.into(), &exited, |chunk| observe(stream, chunk))))
    };
    start(Stream::Stdin, from_host, to_server)?;
    let outputs =
        [start(Stream::Stdout, from_server, to_host)?, start(Stream::Stderr, errors, own(io::stderr().as_fd())?)?];

    let status = loop {
        tokio::select! {
            status = child.wait() => break status?,
            code = signals.next() => {
                let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
                let signal = Signal::from_named_raw(i32::from(code) - 128);
                id.zip(signal).into_iter().for_each(|(id, signal)| _ = kill_process(id, signal));
            }
        }
    };
    drop(alive);
    // A host that has stopped reading can still end us.
    let passing_on = tokio::task::spawn_blocking(|| {
        // A process that the server left behind may still write. It keeps its way to the host, and we end as the server did.
        for (from, to) in outputs.into_iter().filter_map(|output| output.join().ok()?.ok()?) {
            let _ = std::process::Command::new("cat").stdin(from).stdout(to).stderr(Stdio::null()).spawn();
        }
    });
    tokio::select! { _ = passing_on => {}, _ = signals.next() => {} }
    Ok(status)
}

/// Copies until the end, or until all that the server wrote before it exited is through. In that case it gives the two
/// ends back. Either may be non-blocking, as hosts leave their pipes.
fn copy(
    mut from: File,
    mut to: File,
    exited: &PipeReader,
    observe: impl Fn(&[u8]),
) -> io::Result<Option<(File, File)>> {
    let is_passing = |error: &io::Error| matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock);
    let wait = |on: &mut [PollFd], patience| rustix::io::retry_on_intr(|| poll(on, patience));
    let (mut chunk, mut left_at_exit) = (vec![0; 64 << 10], None);
    loop {
        let mut ends = [PollFd::new(&from, PollFlags::IN), PollFd::new(exited, PollFlags::IN)];
        wait(&mut ends, None)?;
        let has_writer = !ends[0].revents().contains(PollFlags::HUP);
        if !ends[1].revents().is_empty()
            && has_writer
            && *left_at_exit.get_or_insert(rustix::io::ioctl_fionread(&from)?) == 0
        {
            return Ok(Some((from, to)));
        }
        let mut rest = match from.read(&mut chunk) {
            Ok(0) => return Ok(None),
            Err(error) if is_passing(&error) => continue,
            length => &chunk[..length?],
        };
        left_at_exit = left_at_exit.map(|left| left.saturating_sub(rest.len() as u64));
        observe(rest);
        while !rest.is_empty() {
            match to.write(rest) {
                Err(error) if is_passing(&error) => _ = wait(&mut [PollFd::new(&to, PollFlags::OUT)], None)?,
                written => rest = &rest[written?..],
            }
        }
    }
}

/// Dies of the signal that the server died of, or else gives its exit code.
pub fn end_like(status: ExitStatus) -> u8 {
    let signal = status.signal().inspect(|signal| _ = signal_hook::low_level::emulate_default_handler(*signal));
    status.code().or(signal.map(|signal| 128 + signal)).unwrap_or(1) as u8
}
