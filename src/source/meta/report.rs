//! A job's end as a tool's result, with how current its data is where nobody can miss it.

use jiff::Timestamp;

use super::fields::{self, Field, Reply};
use super::journal::Run;
use crate::config::Extras;
use crate::json::{Json, Type};
use crate::mcp::{Remarks, ToolResult};
use crate::text;

const FACTS: [(&str, &Field); 4] = [
    ("snapshot", &fields::SNAPSHOT),
    ("warnings", &fields::WARNINGS),
    ("connector", &fields::CONNECTOR_DIGEST),
    ("contract", &fields::CONTRACT_DIGEST),
];
/// A later time in seconds would be past the year 5000, so it is in milliseconds.
const MOST_SECONDS: f64 = 1e11;

/// A run that is picked up later than this is no longer as fresh as it was.
const STILL_CURRENT_SECONDS: i64 = 300;

pub struct Ending<'a> {
    pub reply: &'a Reply,
    pub run: &'a Run,
    pub has_failed: bool,
    pub is_resumed: bool,
    /// A run that is resumed keeps the mode that it began with.
    pub wanted_mode: &'a str,
    /// The gateway is known to say how fresh each result is, so silence is no sign of freshness.
    pub dates_results: bool,
}

fn age(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        7_200..172_800 => format!("{} h", seconds / 3_600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// The time as given, and how long before now that was. The words stay true in the history.
fn observation(time: Json) -> String {
    let of_number = |number: f64| {
        Timestamp::from_millisecond(if number < MOST_SECONDS { number * 1e3 } else { number } as i64).ok()
    };
    let parsed = time.number().map_or_else(|| time.text()?.parse().ok(), of_number);
    let given = parsed
        .filter(|_| time.kind() == Type::Number)
        .map_or_else(|| text::excerpt(&time.text_or_raw(), 60).into(), |time| time.to_string());
    match parsed.map(|then: Timestamp| Timestamp::now().as_second() - then.as_second()) {
        Some(seconds @ 0..) => format!("{given}, {} before this call", age(seconds.unsigned_abs())),
        _ => given,
    }
}

impl Ending<'_> {
    pub fn result(&self, extras: &Extras) -> ToolResult {
        let reply = self.reply;
        let freshness = reply.find(&fields::FRESHNESS, extras, |_| true);
        let freshness = freshness
            .and_then(|value| ["status", "state"].into_iter().find_map(|key| value.text_of(key)).or(value.text()));
        let freshness = freshness.map(|word| text::excerpt(&word, 30).to_lowercase());
        let observed = reply.find(&fields::OBSERVED, extras, fields::is_scalar).map(observation);
        let mut remarks = Remarks::default();
        let mut fact = |label: &str, text: Option<String>| remarks.facts.extend(text.map(|text| (label.into(), text)));
        let expects_dates = self.dates_results && !self.has_failed;
        let unrecognised =
            |field: &Field| expects_dates.then(|| format!("not recognised; set names.{}", field.setting));
        fact("freshness", freshness.clone().or_else(|| unrecognised(&fields::FRESHNESS)));
        fact("observed", observed.clone().or_else(|| unrecognised(&fields::OBSERVED)));
        FACTS.into_iter().for_each(|(label, field)| fact(label, reply.words(field, extras)));
        let job = self.run.job.as_ref().map(|job| format!("{}, ", job.trim_matches('"'))).unwrap_or_default();
        let resumed = if self.is_resumed { format!(", resumed from {}", self.run.began) } else { String::new() };
        fact("job", Some(format!("{job}{}, key {}{resumed}", self.run.mode, self.run.key)));

        let observed = observed.map(|when| format!(" It was observed at {when}.")).unwrap_or_default();
        let warnings = reply
            .words(&fields::WARNINGS, extras)
            .filter(|codes| codes != "none")
            .map(|codes| format!(" Warnings: {codes}."));
        let is_long_ago = self
            .run
            .began
            .parse()
            .is_ok_and(|began: Timestamp| Timestamp::now().as_second() - began.as_second() > STILL_CURRENT_SECONDS);
        let is_earlier = self.is_resumed && (is_long_ago || self.wanted_mode != self.run.mode);
        let earlier = format!(
            "EARLIER RUN: this is the result of the {} run begun at {}; run it as new for another.",
            self.run.mode, self.run.began
        );
        let caveat = match freshness.as_deref() {
            Some("fresh") | None if is_earlier => Some(("earlier run", &*earlier)),
            Some("fresh") => None,
            Some("cached") => Some(("cached", "CACHED: this comes from a retained observation.")),
            Some("stale") => Some(("stale", "STALE: this is not current.")),
            None if !expects_dates => None,
            _ => Some(("freshness unknown", "FRESHNESS UNKNOWN: do not take this for current.")),
        };
        remarks.caveat = caveat.map(|(word, _)| word.into());
        // In the content itself, so that an agent behind serve and a script on stdout get it too.
        let lead = match caveat {
            _ if self.has_failed => Some(format!(
                "The job failed{}",
                reply.words(&fields::ERROR, extras).map_or(".".into(), |error| format!(": {error}"))
            )),
            caveat => caveat.map(|(_, sentence)| format!("{sentence}{observed}{}", warnings.unwrap_or_default())),
        };
        // All of the answer: it is the gateway's word on the data, and its shape is not certain.
        match reply.root() {
            Some(answer) => ToolResult::of_data(lead.as_deref(), Some(answer), self.has_failed, &remarks),
            None => reply.result.with_remarks(&remarks),
        }
    }
}

/// The gateway's own error, with what is known about a tool that it does not find.
pub fn refusal(reply: &Reply, run: &Run, why_missing: Option<&str>) -> ToolResult {
    let said = text::excerpt_bytes(&reply.result.raw, 2_000).to_lowercase().replace('_', " ");
    let is_missing =
        ["not found", "unknown tool", "unavailable", "not available"].iter().any(|words| said.contains(words));
    let mut remarks = Remarks::default();
    remarks
        .facts
        .extend(why_missing.filter(|_| is_missing && run.job.is_none()).map(|why| ("missing".into(), why.into())));
    remarks.facts.push(("key".into(), format!("{}; the same call keeps it until it is run as new", run.key)));
    reply.result.with_remarks(&remarks)
}
