//! The timeouts, revision and log level that an entry or the flags state.

use std::time::Duration;

use crate::limits;
use crate::mcp::{Revision, Settings};

/// Someone who shortens a call's timeout does not want to wait two minutes for a mute server, but one must still start.
const SHORTEST_IMPLIED_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tuning {
    pub protocol: Option<Revision>,
    pub timeout: Option<Duration>,
    pub connect_timeout: Option<Duration>,
    pub log_level: Option<&'static str>,
}

impl Tuning {
    pub fn seconds(text: &str) -> Result<Duration, String> {
        let seconds = text.parse().ok().filter(|seconds| (0.001..=1e7).contains(seconds));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| "expected seconds, from 0.001 to 10000000".into())
    }

    pub fn log_level(text: &str) -> Result<&'static str, String> {
        let levels = crate::mcp::LOG_LEVELS;
        levels.into_iter().find(|level| *level == text).ok_or_else(|| format!("the levels are {}", levels.join(", ")))
    }

    pub fn or(self, other: Tuning) -> Tuning {
        Tuning {
            protocol: self.protocol.or(other.protocol),
            timeout: self.timeout.or(other.timeout),
            connect_timeout: self.connect_timeout.or(other.connect_timeout),
            log_level: self.log_level.or(other.log_level),
        }
    }

    /// These flags, laid over an entry's own settings.
    pub fn settings(self, own: Tuning, extras: &super::Extras) -> Settings {
        let root = |(key, path): &(String, String)| {
            Some((key.strip_prefix("roots.")?.into(), url::Url::from_file_path(path).ok()?.into()))
        };
        let both = self.or(own);
        let implied = self.timeout.map(|timeout| timeout.max(SHORTEST_IMPLIED_CONNECT_TIMEOUT));
        Settings {
            protocol: both.protocol,
            connect_timeout: both.connect_timeout.or(implied).unwrap_or(limits::CONNECT_TIMEOUT),
            call_timeout: both.timeout.unwrap_or(limits::CALL_TIMEOUT),
            handshake: true,
            roots: extras.0.iter().filter_map(root).collect(),
            log_level: both.log_level,
            prefers_tasks: extras.get("prefer_tasks") == Some("true"),
        }
    }
}
