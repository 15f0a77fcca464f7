//! The limits that `docs/limits.md` states, with what happens past each. Those of one source or of `serve` stand with it.

use std::time::Duration;

pub const MESSAGE_BYTES: usize = 256 << 20;
/// Levels of JSON that a tree, a schema or arguments may have.
pub const NESTING: usize = 120;
pub const CONFIG_BYTES: usize = 64 << 20;
pub const PAGES: usize = 10_000;
pub const INPUT_ROUNDS: usize = 10;
pub const REDIRECTS: usize = 5;
/// The highest list position that a `PATH=TEXT` pair may name.
pub const PATH_INDEX: usize = 10_000;

/// Kept of each sort, so that a flood of notifications or junk cannot push the requests out.
pub const WIRE_EXCHANGES: usize = 5_000;
pub const WIRE_BYTES: usize = 320 << 20;
pub const FRAMES_PER_EXCHANGE: usize = 1_000;
pub const LOG_LINES: usize = 10_000;
pub const LOG_LINE_BYTES: usize = 8 << 10;
pub const PROBLEMS: usize = 500;
/// The TUI keeps the last result of this many tools.
pub const KEPT_RESULTS: usize = 20;
/// Terminals drop longer OSC 52 sequences without a word.
pub const CLIPBOARD_BYTES: usize = 750_000;

/// Calls with a pin count towards neither.
pub const HISTORY_CALLS: u32 = 100_000;
pub const HISTORY_BYTES: u32 = 256 << 20;
/// Of one stored call's arguments, of its result, and of its traffic.
pub const HISTORY_VALUE_BYTES: usize = 16 << 20;
/// The arguments and the result are stored whole beside their frames.
pub const HISTORY_FRAME_BYTES: usize = 256 << 10;
/// Of calls that wait in memory for a locked store, and of a tap's traffic that waits to be written.
pub const HISTORY_WAITING_BYTES: usize = 64 << 20;
pub const DRAFTS: u32 = 200;
pub const DRAFT_BYTES: usize = 1 << 20;
/// A tap goes on in a new file after this many bytes, and this many files are kept.
pub const TAP_FILE_BYTES: u64 = 16 << 20;
pub const TAP_FILES: usize = 16;
pub const WATCHED_FILES: usize = 50_000;
/// The longer side of an image that is drawn.
pub const IMAGE_PIXELS: u32 = 16_384;

pub const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Progress restarts a call's timeout, up to this many timeouts in all.
pub const CALL_TIMEOUTS_WITH_PROGRESS: u32 = 10;
/// Generous, because `npx` and `uvx` download the server on first use.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a login waits for the browser.
pub const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
/// In one folder of hand-written tools.
pub const TOOL_FILES: usize = 10_000;
