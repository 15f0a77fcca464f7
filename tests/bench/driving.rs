//! Running the real binary, in a pseudo-terminal or as a command, and timing it.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

pub const ESC: &str = "\x1b[27u";
const LOUPE: &str = env!("CARGO_BIN_EXE_mcp-loupe");
const PATIENCE: Duration = Duration::from_secs(60);
const FRAME_MILLIS: f64 = 16.0;
const QUIET: Duration = Duration::from_millis(60);

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Where the system tells it.
pub fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes / 1e3)
}

pub fn command(home: &Path, line: &str) -> Command {
    let mut command = Command::new(LOUPE);
    command.args(line.split(' ')).current_dir(home).env_clear().env("HOME", home);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn time_command(home: &Path, line: &str) -> f64 {
    let started = Instant::now();
    let output = command(home, line).stdout(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    millis(started.elapsed())
}

pub struct Screen {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    /// With the time of arrival, so that the emulator's own time does not count.
    output: Receiver<(Instant, Vec<u8>)>,
    emulator: vt100::Parser,
    pressed: Instant,
    _terminal: Box<dyn MasterPty + Send>,
}

impl Screen {
    pub fn start(home: &Path) -> Screen {
        let terminal = native_pty_system().openpty(PtySize { rows: 45, cols: 160, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(LOUPE);
        command.cwd(home);
        command.env_clear();
        command.env("HOME", home);
        let (pressed, child) = (Instant::now(), terminal.slave.spawn_command(command).unwrap());
        let (mut reader, (arrived, output)) = (terminal.master.try_clone_reader().unwrap(), channel());
        std::thread::spawn(move || {
            let mut chunk = vec![0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut chunk) {
                let _ = arrived.send((Instant::now(), chunk[..length].to_vec()));
            }
        });
        let emulator = vt100::Parser::new(45.try_into().unwrap(), 160.try_into().unwrap(), 0);
        Screen {
            child,
            keyboard: terminal.master.take_writer().unwrap(),
            output,
            emulator,
            pressed,
            _terminal: terminal.master,
        }
    }

    fn text(&self) -> String {
        self.emulator.screen().contents()
    }

    pub fn press(&mut self, keys: &str) -> &mut Screen {
        self.pressed = Instant::now();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn take(&mut self, patience: Duration) -> Option<Instant> {
        let (arrived, bytes) = self.output.recv_timeout(patience).ok()?;
        self.emulator.process(&bytes);
        Some(arrived)
    }

    fn wait(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> f64 {
        let mut arrived = self.pressed;
        while !holds(&self.text()) {
            arrived = self.take(PATIENCE).unwrap_or_else(|| panic!("no {what} on\n{}", self.text()));
        }
        millis(arrived.saturating_duration_since(self.pressed))
    }

    /// From the last key, or the start, until `text` shows.
    pub fn until(&mut self, text: &str) -> f64 {
        self.wait(text, |screen| screen.contains(text))
    }

    pub fn settle(&mut self) -> &mut Screen {
        while self.take(QUIET).is_some() {}
        self
    }

    /// Presses the keys one at a time on a quiet screen, and gives the longest time until a frame.
    pub fn slowest(&mut self, keys: &[&str]) -> f64 {
        let time = |key: &&str| {
            let arrived = self.settle().press(key).take(PATIENCE).unwrap();
            millis(arrived.saturating_duration_since(self.pressed))
        };
        let times: Vec<_> = keys.iter().map(time).collect();
        for (key, time) in keys.iter().zip(&times).filter(|(_, time)| **time > FRAME_MILLIS) {
            eprintln!("{key:?} took {time:.0} ms");
        }
        times.into_iter().fold(0.0, f64::max)
    }

    /// Moves between two panels until `text` shows, and gives the longest time until the key bar has followed.
    pub fn slowest_until(&mut self, text: &str) -> f64 {
        let (mut slowest, mut rounds_after) = (0.0, 0);
        // A little longer, for the work that follows an arrival.
        while rounds_after < 10 {
            rounds_after += usize::from(self.text().contains(text));
            for (key, is_on_servers) in [("\x1b1", true), ("\x1b2", false)] {
                let has_followed = |screen: &str| screen.contains("a add") == is_on_servers;
                slowest = self.press(key).wait("key bar", has_followed).max(slowest);
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        slowest
    }

    pub fn peak_megabytes(&self) -> f64 {
        peak_megabytes(self.child.process_id().unwrap()).unwrap_or(f64::NAN)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
