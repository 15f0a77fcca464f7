//! Panel 5: four feeds. Each is a list that follows its newest entry, with the selected one shown in full.

use bytes::Bytes;
use ratatui::layout::{Position, Rect};
use ratatui::widgets::Borders;

use super::history::History;
use super::{Surroundings, exchange, tab_at, tabs};
use crate::diagnose::{Problem, Severity};
use crate::history::CallId;
use crate::monitor::{LogLine, Monitor};
use crate::styled::{Styled, Tone};
use crate::tui::action::Motion;
use crate::tui::canvas::{self, Canvas};
use crate::tui::document::{Export, Pattern, Viewer};
use crate::tui::scroll::Scroll;
use crate::wire::{self, Exchange};

/// How much of each message a filter looks at.
const FILTERED_BYTES: usize = 2 << 10;
const SIDE_BY_SIDE: u16 = 86;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tab {
    #[default]
    Wire,
    Log,
    History,
    Problems,
}

const TABS: [Tab; 4] = [Tab::Wire, Tab::Log, Tab::History, Tab::Problems];

#[derive(Default)]
struct Feed {
    ids: Vec<u64>,
    scroll: Scroll,
    /// `None` while it follows.
    pinned: Option<u64>,
    filter: String,
    dropped: u64,
}

#[derive(Default)]
pub struct Activity {
    pub tab: Tab,
    feeds: [Feed; 4],
    pub history: History,
    pub pretty: bool,
    /// The keys go to the entry's document and not to the list.
    pub reading: bool,
    pub viewer: Viewer,
    list: Rect,
    detail: Rect,
}

fn log_line(monitor: &Monitor, id: u64) -> Option<LogLine> {
    let lines = &monitor.log.lock().lines;
    lines.get(lines.binary_search_by_key(&id, |line| line.id).ok()?).cloned()
}

fn problem(monitor: &Monitor, id: u64) -> Option<Problem> {
    monitor.problems.lock().list.iter().find(|problem| problem.id == id).cloned()
}

fn severity_look(severity: Severity) -> (Tone, &'static str) {
    if severity == Severity::Error { (Tone::Error, "✗ ") } else { (Tone::Warning, "! ") }
}

impl Activity {
    fn feed(&self) -> &Feed {
        &self.feeds[self.tab as usize]
    }

    fn feed_mut(&mut self) -> &mut Feed {
        &mut self.feeds[self.tab as usize]
    }

    fn selected(&self) -> Option<u64> {
        self.feed().ids.get(self.feed().scroll.cursor).copied()
    }

    pub fn selected_problem(&self, monitor: &Monitor) -> Option<crate::diagnose::Diagnosis> {
        problem(monitor, self.selected().filter(|_| self.tab == Tab::Problems)?).map(|problem| problem.diagnosis)
    }

    pub fn switch_tab(&mut self, by: isize) {
        (self.tab, self.reading) = (TABS[(self.tab as isize + by).rem_euclid(4) as usize], false);
    }

    pub fn follow(&mut self, tab: Tab) {
        self.feeds[tab as usize].pinned = None;
    }

    pub fn show_newest(&mut self, tab: Tab) {
        (self.tab, self.reading) = (tab, false);
        self.follow(tab);
    }

    pub fn selected_call(&self) -> Option<CallId> {
        self.selected().filter(|_| self.tab == Tab::History).map(u64::cast_signed)
    }

    pub fn selected_exchange(&self, monitor: &Monitor) -> Option<Exchange> {
        monitor.wire.lock().get(self.selected().filter(|_| self.tab == Tab::Wire)?).cloned()
    }

    pub fn filter(&self) -> &str {
        &self.feed().filter
    }

    pub fn set_filter(&mut self, filter: String) {
        self.feed_mut().filter = filter;
    }

    pub fn apply(&mut self, motion: Motion) {
        self.feed_mut().scroll.apply(motion);
        self.feed_mut().pinned = self.selected().filter(|_| motion != Motion::Last);
    }

    pub fn read(&mut self) {
        self.feed_mut().pinned = self.selected();
        self.reading = self.selected().is_some();
    }

    pub fn is_over_detail(&self, position: Position) -> bool {
        self.detail.contains(position)
    }

    pub fn click(&mut self, panel: Rect, position: Position, monitor: &Monitor) {
        if position.y == panel.y {
            let tab = position.x.checked_sub(panel.x + 3).and_then(|offset| tab_at(&tab_names(monitor), offset));
            self.switch_tab(tab.map_or(0, |tab| tab as isize - self.tab as isize));
        } else if self.list.contains(position) {
            let offset = position.y - self.list.y;
            self.feed_mut().scroll.click(offset);
            self.reading = false;
            self.apply(Motion::Rows(0));
        } else if self.detail.contains(position) {
            self.read();
            self.viewer.click(position.y - self.detail.y);
        }
    }

    /// The entries that pass the filter, how many were dropped, and the entry to follow.
    fn survey(&self, monitor: &Monitor) -> (Vec<u64>, u64, Option<u64>) {
        let terms: Vec<_> = self
            .filter()
            .split_whitespace()
            .map(|term| (term.starts_with('!'), Pattern::new(term.trim_start_matches('!'))))
            .collect();
        let passes = |parts: &[&[u8]]| {
            terms.iter().all(|(negated, term)| {
                term.as_ref().is_none_or(|term| parts.iter().any(|part| term.is_in(part)) != *negated)
            })
        };
        match self.tab {
            Tab::Wire => {
                let wire = monitor.wire.lock();
                let matches = |entry: &&Exchange| {
                    let flagged = if entry.is_flagged() { "flagged" } else { "" };
                    let words = [&entry.server, entry.heading.method.as_str(), exchange::outcome(entry).2, flagged]
                        .map(str::as_bytes);
                    let outermost = entry.frames.iter().take(2).chain(entry.frames.last());
                    let contents = outermost.map(|frame| &frame.bytes[..frame.bytes.len().min(FILTERED_BYTES)]);
                    passes(&words.into_iter().chain(contents).collect::<Vec<_>>())
                };
                let ids =
                    wire.iter().filter(|entry| terms.is_empty() || matches(entry)).map(|entry| entry.id).collect();
                (ids, wire.dropped(), wire.latest_request())
            }
            Tab::Log => {
                let log = monitor.log.lock();
                let lines = log
                    .lines
                    .iter()
                    .filter(|line| passes(&[&line.server, line.level.as_str(), &line.text].map(str::as_bytes)));
                (lines.map(|line| line.id).collect(), log.total - log.lines.len() as u64, None)
            }
            Tab::History => (self.history.list.search(self.filter()).map(CallId::cast_unsigned).collect(), 0, None),
            Tab::Problems => {
                let problems = monitor.problems.lock();
                let matches =
                    |problem: &&Problem| passes(&[&problem.server, problem.diagnosis.what.as_str()].map(str::as_bytes));
                (problems.list.iter().filter(matches).map(|problem| problem.id).collect(), problems.dropped, None)
            }
        }
    }

    fn split(&self, inner: Rect) -> (Rect, Rect) {
        let beyond_divider =
            |area: Rect, across| if across { canvas::split_top(area, 1).1 } else { canvas::split_left(area, 1).1 };
        match self.tab {
            Tab::Log if self.reading => (Rect::ZERO, inner),
            Tab::Log => (inner, Rect::ZERO),
            _ if inner.width >= SIDE_BY_SIDE => {
                let (list, rest) = canvas::split_left(inner, (inner.width * 2 / 5).clamp(42, 60));
                (list, beyond_divider(rest, false))
            }
            _ if inner.height < 10 => (Rect::ZERO, inner),
            _ => {
                let (list, rest) = canvas::split_top(inner, inner.height * 2 / 5);
                (list, beyond_divider(rest, true))
            }
        }
    }

    pub fn fit(&mut self, panel: Rect, around: Surroundings) {
        (self.list, self.detail) = self.split(canvas::inside(panel));
        // The history is too long to be searched for every frame.
        let is_known = self.tab == Tab::History
            && self.history.searched.replace(self.feeds[Tab::History as usize].filter.clone()).as_deref()
                == Some(self.filter());
        let (ids, dropped, newest) =
            if is_known { (std::mem::take(&mut self.feed_mut().ids), 0, None) } else { self.survey(around.monitor) };
        let height = self.list.height;
        let feed = self.feed_mut();
        let place = |id: u64| ids.partition_point(|other| *other < id);
        if feed.pinned.is_none() {
            // Bring the end into view first, for the notifications that came after the followed request.
            feed.scroll.cursor = ids.len();
            feed.scroll.fit(ids.len(), height);
        }
        feed.scroll.cursor = feed.pinned.or(newest).map_or(ids.len(), place);
        feed.scroll.fit(ids.len(), height);
        (feed.ids, feed.dropped) = (ids, dropped);
        if !self.detail.is_empty() {
            self.show_selected(around);
            self.viewer.fit(self.detail);
        }
    }

    fn show_selected(&mut self, around: Surroundings) {
        let (tab, id, pretty, monitor) = (self.tab, self.selected().unwrap_or(0), self.pretty, around.monitor);
        let mut document = around.document();
        match tab {
            Tab::Wire => {
                let wire = monitor.wire.lock();
                let version = wire.get(id).map(|entry| entry.frames.len() + entry.dropped_frames);
                let entry = wire.get(id).cloned();
                drop(wire);
                self.viewer.show((tab, id, pretty), (version, around.revealed), monitor, || {
                    (entry.as_ref().map_or(0, exchange::size), move || {
                        entry.inspect(|entry| exchange::add_to(&mut document, entry, pretty));
                        document
                    })
                });
            }
            Tab::History => self.history.show(&mut self.viewer, pretty, around),
            Tab::Log | Tab::Problems => {
                let problem = problem(monitor, id).filter(|_| tab == Tab::Problems);
                self.viewer.show(
                    (tab, id),
                    (problem.as_ref().map(|problem| problem.count), around.revealed),
                    monitor,
                    || {
                        problem.inspect(|problem| {
                            document.lines(problem.diagnosis.styled(severity_look(problem.severity).0))
                        });
                        if let Some(line) = log_line(monitor, id).filter(|_| tab == Tab::Log) {
                            document.text(&line.text.into());
                        }
                        (0, move || document)
                    },
                );
            }
        }
    }

    /// The selected entry as text, or with `all` every entry that passes the filter.
    pub fn export(&self, all: bool, around: Surroundings) -> Result<Export, String> {
        let ids: Vec<_> = if all { self.feed().ids.clone() } else { self.selected().into_iter().collect() };
        let (monitor, secrets) = (around.monitor, around.secrets().unwrap_or_default());
        let exchanges = || {
            let wire = monitor.wire.lock();
            ids.iter().filter_map(|id| wire.get(*id).cloned()).collect::<Vec<_>>()
        };
        let text = |lines: Vec<String>| secrets.mask(&lines.join("\n").into());
        let (bytes, extension) = match self.tab {
            _ if ids.is_empty() => return Err("There is no entry".into()),
            Tab::History => return Err("mcp-loupe history --json writes the history out".into()),
            Tab::Wire if all => {
                let mut file = Vec::new();
                wire::write_json_lines(&exchanges(), &monitor.secrets(), usize::MAX, &mut file)
                    .map_err(|error| error.to_string())?;
                (Bytes::from(file), "jsonl")
            }
            Tab::Wire => {
                let frames: Vec<_> =
                    exchanges().into_iter().flat_map(|entry| entry.frames).map(|frame| frame.bytes).collect();
                (secrets.mask(&frames.join(&b'\n').into()), "txt")
            }
            Tab::Log => {
                let lines = ids.iter().filter_map(|id| log_line(monitor, *id));
                (text(lines.map(|line| format!("{} {} {}", line.server, line.level, line.text)).collect()), "log")
            }
            Tab::Problems => {
                let lines = ids
                    .iter()
                    .filter_map(|id| problem(monitor, *id))
                    .flat_map(|problem| problem.diagnosis.styled(Tone::Plain));
                (text(lines.map(|line| line.plain()).collect()), "txt")
            }
        };
        Ok(Export { bytes, extension: extension.into() })
    }

    pub fn draw(&self, canvas: &mut Canvas, panel: Rect, focused: bool, around: Surroundings) {
        let (feed, names) = (self.feed(), tab_names(around.monitor));
        let mut title = Styled::new(Tone::Muted, "5 ");
        title.spans.extend(tabs(&names, self.tab as usize));
        if let Some((tone, _)) =
            title.spans.last_mut().filter(|(tone, name)| *tone == Tone::Muted && name.contains('('))
        {
            *tone = Tone::Warning;
        }
        let notes = [
            (!feed.filter.is_empty()).then(|| format!("/{} · {}", feed.filter, feed.ids.len())),
            (self.tab == Tab::History && self.history.is_off).then(|| "switched off".into()),
            (feed.dropped > 0).then(|| format!("{} oldest dropped", feed.dropped)),
            (self.tab == Tab::Wire && panel.height > 1)
                .then(|| if self.pretty { "pretty" } else { "exact bytes" }.into()),
        ];
        let notes: Vec<_> = notes.into_iter().flatten().collect();
        let note = if notes.is_empty() { Styled::default() } else { Styled::new(Tone::Muted, notes.join(" · ")) };
        let inner = canvas.panel(panel, &title, &note, focused);
        if feed.ids.is_empty() {
            let no_history = self.history.why_empty();
            return canvas.hint(
                inner,
                match self.tab {
                    _ if !feed.filter.is_empty() => "No entry matches the filter.",
                    Tab::Wire => "Every message to and from a server shows here.",
                    Tab::Log => "What servers write to stderr or log shows here.",
                    Tab::History => &no_history,
                    Tab::Problems => "Nothing has gone wrong.",
                },
            );
        }
        if !self.list.is_empty() && !self.detail.is_empty() {
            let side = if self.list.y == self.detail.y { Borders::LEFT } else { Borders::TOP };
            let (beside, below) =
                (canvas::split_left(inner, self.list.width).1, canvas::split_top(inner, self.list.height).1);
            canvas.divider(if side == Borders::LEFT { beside } else { below }, side);
        }
        if !self.list.is_empty() {
            feed.scroll.draw(canvas, self.list, focused && !self.reading, |canvas, at, row| {
                let Some((left, right)) = self.row(feed.ids[at], around) else { return };
                let (left_area, right_area) =
                    canvas::split_left(row, row.width.saturating_sub(canvas::line_width(&right) as u16));
                canvas.line(left_area, &left);
                canvas.line(right_area, &right);
            });
        }
        if !self.detail.is_empty() {
            self.viewer.draw(canvas, focused && self.reading);
        }
    }

    fn row(&self, id: u64, around: Surroundings) -> Option<(Styled, Styled)> {
        let server = |name: &str| {
            if around.several_servers { format!(" {} ", crate::text::excerpt(name, 10)) } else { " ".into() }
        };
        Some(match self.tab {
            Tab::History => self.history.row(id.cast_signed(), self.list.width)?,
            Tab::Wire => {
                let wire = around.monitor.wire.lock();
                let entry = wire.get(id)?;
                let status = exchange::status(entry);
                let mut right = Styled::new(
                    Tone::Muted,
                    if entry.is_recorded {
                        format!(" {} ", crate::text::excerpt(&entry.server, 12))
                    } else {
                        server(&entry.server)
                    } + &" ".repeat(8usize.saturating_sub(canvas::line_width(&status))),
                );
                right.spans.extend(status.spans);
                (exchange::heading(entry, around.masked(entry.heading.subject.as_deref().unwrap_or_default())), right)
            }
            Tab::Log => {
                let line = log_line(around.monitor, id)?;
                let tone = match line.level.as_str() {
                    "error" | "critical" | "alert" | "emergency" => Tone::Error,
                    "warning" => Tone::Warning,
                    "loupe" => Tone::Muted,
                    _ => Tone::Keyword,
                };
                let source = if around.several_servers || line.server.contains(':') {
                    canvas::fitted(&line.server, 10) + " "
                } else {
                    String::new()
                };
                let lead = Styled::new(Tone::Muted, format!("{:7.2} {source}", line.after.as_secs_f64()))
                    .then(tone, format!("{:7} ", line.level));
                (
                    lead.then(if tone == Tone::Muted { tone } else { Tone::Plain }, around.masked(&line.text)),
                    Styled::default(),
                )
            }
            Tab::Problems => {
                let problem = problem(around.monitor, id)?;
                let (tone, mark) = severity_look(problem.severity);
                let times = if problem.count > 1 { format!(" ×{}", problem.count) } else { String::new() };
                let left = Styled::new(tone, mark).then(Tone::Plain, around.masked(&problem.diagnosis.what));
                (left, Styled::new(Tone::Muted, times + &server(&problem.server)))
            }
        })
    }
}

fn tab_names(monitor: &Monitor) -> [String; 4] {
    let count = monitor.problems.lock().list.len();
    [
        "Wire".into(),
        "Log".into(),
        "History".into(),
        if count > 0 { format!("Problems ({count})") } else { "Problems".into() },
    ]
}
