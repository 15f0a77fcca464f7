pub mod client;
pub mod http;
pub mod script;
pub mod terminal;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub const LOUPE: &str = env!("CARGO_BIN_EXE_mcp-loupe");

/// Only there so that a broken test ends. `LOUPE_PATIENCE` gives other seconds.
fn patience() -> Duration {
    Duration::from_secs(std::env::var("LOUPE_PATIENCE").map_or(60, |seconds| seconds.parse().unwrap()))
}

pub fn wait_until(mut holds: impl FnMut() -> bool, what: impl Fn() -> String) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < patience(), "gave up waiting for {}", what());
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Whether the process runs. One that has ended but that nobody has reaped does not.
pub fn is_running(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id.trim()]).output().map(|output| output.stdout);
    let state = state.or_else(|_| {
        std::fs::read(format!("/proc/{}/stat", id.trim()))
            .map(|stat| stat.rsplit(|byte| *byte == b')').next().unwrap().to_vec())
    });
    state.is_ok_and(|state| state.trim_ascii().first().is_some_and(|state| *state != b'Z'))
}

pub const DATA: &str = ".local/share/mcp-loupe";
pub const USER_FILE: &str = ".config/mcp-loupe/config.toml";

pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

/// A home and working folder of its own, so that no test sees the developer's files or another test's.
pub struct Home(tempfile::TempDir);

impl Home {
    pub fn new() -> Home {
        Home(tempfile::tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    pub fn wait_for_file(&self, name: &str, text: &str) -> String {
        wait_until(
            || self.read(name).contains(text),
            || format!("{text:?} in {name}, which holds {:?}", self.read(name)),
        );
        self.read(name)
    }

    /// Whether any file in the data folder holds these bytes.
    pub fn stores(&self, text: &str) -> bool {
        let holds = |file: &PathBuf| {
            std::fs::read(file).is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
        };
        files(&self.path().join(DATA)).iter().any(holds)
    }

    fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear().env("HOME", self.path());
        command.env("PATH", std::env::var_os("PATH").unwrap()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.program(LOUPE);
        command.args(args);
        command
    }

    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.program("sh");
        command.arg(script);
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.run_with(line, &[])
    }

    pub fn run_with(&self, line: &str, env: &[(&str, &str)]) -> Run {
        self.command(words(line)).envs(env.iter().copied()).output().unwrap().into()
    }
}

pub fn run(line: &str) -> Run {
    Home::new().run(line)
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Run {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Run {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn prints(&self, stdout: &str) -> &Run {
        assert_eq!(self.stdout.trim_end(), stdout, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Run {
        assert!(self.stderr.contains(text), "no {text:?} in {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}
