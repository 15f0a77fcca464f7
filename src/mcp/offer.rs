//! What we declare to a server: our capabilities, and how much of its log we want.

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{META, Relay, Settings};

pub const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub struct Offer {
    /// Without any, the capability is not declared: some servers take an empty list to mean no access.
    pub roots: Option<Value>,
    pub log_level: Mutex<Option<&'static str>>,
}

impl Offer {
    pub fn of(settings: &Settings) -> Offer {
        let roots = settings.roots.iter().map(|(name, uri)| json!({"uri": uri, "name": name}));
        Offer { roots: (!settings.roots.is_empty()).then(|| roots.collect()), log_level: settings.log_level.into() }
    }

    /// As JSON. For a relayed call, what can be asked is what its client can be asked.
    pub fn capabilities(&self, is_modern: bool, relay: Option<&Relay>) -> String {
        let mut all = relay.map_or_else(
            || json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}}),
            |relay| relay.capabilities.clone(),
        );
        if self.roots.is_some() {
            all["roots"] = json!({});
        }
        if is_modern {
            all["extensions"] = json!({format!("{META}tasks"): {}});
        }
        all.to_string()
    }
}
