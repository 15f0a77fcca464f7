//! Reading recordings into a monitor: a saved file at once, and running taps as they write.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::history::Target;
use crate::limits;
use crate::monitor::{Monitor, Reporter};
use crate::transport::{self, LineSplitter};
use crate::wire::{Kind, Line, Playback};

/// A server in a recording.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// What its traffic is filed under in the monitor.
    pub label: Arc<str>,
    pub name: String,
    /// Only a tap knows it.
    pub target: Option<Target>,
}

/// One recording, which a long tap spreads over several files.
#[derive(Default)]
struct Reel {
    playback: Playback,
    servers: HashMap<String, Recorded>,
    frames: usize,
    unreadable: usize,
}

struct Reader {
    file: File,
    lines: LineSplitter,
}

impl Reader {
    fn of(file: File) -> Reader {
        // Escaping makes a line longer than its message.
        Reader { file, lines: LineSplitter::new(3 * limits::MESSAGE_BYTES) }
    }

    /// Plays all the whole lines that are there now.
    fn play(&mut self, reel: &mut Reel, prefix: &str, monitor: &Arc<Monitor>) -> io::Result<()> {
        let mut chunk = vec![0; 64 << 10];
        while let length @ 1.. = self.file.read(&mut chunk)? {
            self.lines.push(&chunk[..length], |line| reel.play(line, prefix, monitor));
        }
        Ok(())
    }
}

impl Reel {
    fn play(&mut self, line: transport::Line, prefix: &str, monitor: &Arc<Monitor>) {
        let (transport::Line::Whole(bytes) | transport::Line::Overlong(bytes)) = line;
        let text = crate::text::decode(&bytes).unwrap_or_default();
        let Ok(line) = serde_json::from_str::<Line>(&text) else {
            self.unreadable += usize::from(!bytes.trim_ascii().is_empty());
            return;
        };
        let server = self.servers.entry(line.server.clone()).or_insert_with(|| Recorded {
            label: format!("{prefix}:{}", line.server).into(),
            name: line.server.clone(),
            target: None,
        });
        let reporter = Reporter { server: server.label.clone(), monitor: monitor.clone() };
        let text = line.text.as_deref().unwrap_or_default();
        match line.kind {
            Kind::Start => server.target = serde_json::from_str(text).ok(),
            Kind::Stderr => reporter.log("stderr", &transport::without_colours(text)),
            Kind::Remark => reporter.remark(text),
            Kind::Message | Kind::HttpHead | Kind::SseEvent => {
                self.frames += 1;
                reporter.write_wire(|wire| self.playback.play(&server.label, line, wire));
            }
        }
    }

    fn end(&self, monitor: &Monitor) {
        self.playback.end(&mut monitor.wire.lock());
        monitor.announce_change();
    }
}

/// Plays a file that `--wire` or a tap has saved. Gives its servers, and in words what was in it.
pub fn play_file(path: &Path, monitor: &Arc<Monitor>) -> Result<(Vec<Recorded>, String), String> {
    let failed = |why: String| format!("Cannot open {}: {why}", path.display());
    let mut reel = Reel::default();
    let mut playing = || {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let mut reader = Reader::of(File::open(path)?);
        reader.play(&mut reel, "file", monitor)?;
        reader.lines.finish().into_iter().for_each(|line| reel.play(line, "file", monitor));
        Ok(())
    };
    playing().map_err(|error| failed(error.to_string()))?;
    reel.end(monitor);
    if reel.servers.is_empty() {
        return Err(failed("it holds no line as --wire and tap write them, in UTF-8".into()));
    }
    let skipped =
        (reel.unreadable > 0).then(|| format!("; skipped {}", crate::text::counted(reel.unreadable, "damaged line")));
    let summary = format!(
        "Opened {}: {}{}",
        path.display(),
        crate::text::counted(reel.frames, "frame"),
        skipped.unwrap_or_default()
    );
    Ok((reel.servers.into_values().collect(), summary))
}

/// The taps that run now, and those that start from now on.
pub struct Following {
    data_folder: PathBuf,
    /// `None` before the first look.
    known: Option<HashSet<PathBuf>>,
    readers: Vec<(PathBuf, Reader)>,
    /// By the part of the file name that a tap's files share.
    reels: HashMap<String, Reel>,
}

fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into()
}

impl Following {
    pub fn new(data_folder: &Path) -> Following {
        Following { data_folder: data_folder.into(), known: None, readers: Vec::new(), reels: HashMap::new() }
    }

    pub fn folder(&self) -> PathBuf {
        super::folder(&self.data_folder)
    }

    /// Plays what has been written since the last time, and gives the servers that are being tapped.
    pub fn catch_up(&mut self, monitor: &Arc<Monitor>) -> Vec<Recorded> {
        let present = super::recordings(&self.data_folder);
        for path in present.iter().filter(|path| self.known.as_ref().is_none_or(|known| !known.contains(*path))) {
            let file = File::open(path).ok().filter(|file| self.known.is_some() || super::is_being_written(file));
            self.readers.extend(file.map(|file| (path.clone(), Reader::of(file))));
        }
        super::sweep(&self.data_folder);
        self.known = Some(present.into_iter().collect());
        self.readers.retain_mut(|(path, reader)| {
            // Asked first, so that nothing written before the end is missed.
            let goes_on = super::is_being_written(&reader.file);
            reader.play(self.reels.entry(stem(path)).or_default(), "tap", monitor).is_ok() && goes_on
        });
        let servers = self.reels.values().flat_map(|reel| reel.servers.values().cloned()).collect();
        let has_ended = |name: &String, _: &mut Reel| self.readers.iter().all(|(path, _)| stem(path) != *name);
        self.reels.extract_if(has_ended).for_each(|(_, reel)| reel.end(monitor));
        servers
    }
}
