//! Storing, finding, pinning and erasing calls.

use std::time::Duration;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};

use super::{Database, StoreError};
use crate::history::{CallId, Record, Status, Summary, Withholding};
use crate::{limits, text};

const SUMMARY: &str = "id, at, via, server, tool, status, micros, preview, words, pin";
/// Stands for the newest call.
const LAST: &str = "last";
/// The pages that even the smallest call changes.
const LOGGED_PER_COMMIT: usize = 20 << 10;

const PIECE_BYTES: usize = 256 << 10;

/// How far a list has read the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seen {
    revision: Option<i64>,
    last: CallId,
}

/// What a list needs to catch up.
pub struct Listed {
    pub seen: Seen,
    /// Whether `calls` are all of them, and not just the new ones.
    pub is_whole: bool,
    /// Older calls without a pin have been pruned.
    pub oldest: CallId,
    /// The oldest first.
    pub calls: Vec<Summary>,
}

pub enum Cleared {
    Calls { all: u32, pinned: u32 },
    DamagedFile,
}

fn summary(row: &Row) -> rusqlite::Result<Summary> {
    Ok(Summary {
        id: row.get(0)?,
        at: row.get(1)?,
        via: row.get(2)?,
        server: row.get(3)?,
        tool: row.get(4)?,
        status: Status::named(row.get_ref(5)?.as_str()?),
        duration: Duration::from_micros(row.get::<_, i64>(6)?.unsigned_abs()),
        preview: row.get(7)?,
        words: row.get(8)?,
        pin: row.get(9)?,
    })
}

fn parsed<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

fn record(row: &Row) -> rusqlite::Result<Record> {
    let (withheld, arguments) = (parsed(row, 12)?, row.get::<_, Option<String>>(13)?);
    Ok(Record {
        summary: summary(row)?,
        source_name: row.get(10)?,
        target: parsed(row, 11)?,
        arguments: arguments.map(|json| Withholding { json, withheld }),
        ending: row.get::<_, Option<Vec<u8>>>(14)?.map(Into::into),
        wire: row.get::<_, Vec<u8>>(15)?.into(),
    })
}

fn add(connection: &Connection, record: &Record) -> Result<CallId, StoreError> {
    let Summary { at, via, server, tool, status, duration, preview, words, .. } = &record.summary;
    let (status, micros, bytes) = (status.name(), duration.as_micros() as i64, record.size() as i64);
    let id = connection
        .prepare_cached("INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)")?
        .insert(params![at, via, server, tool, status, micros, preview, words, record.subject(), bytes])?;
    let target = serde_json::json!(record.target).to_string();
    let withheld = serde_json::json!(record.arguments.as_ref().map_or(&[][..], |given| &given.withheld)).to_string();
    let mut pieces = record.ending.iter().flat_map(|ending| ending.chunks(PIECE_BYTES));
    let (arguments, ending) = (record.arguments.as_ref().map(|given| &given.json), pieces.next());
    connection.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(params![
        id,
        record.source_name,
        target,
        withheld,
        arguments,
        ending,
        &record.wire[..]
    ])?;
    for piece in pieces {
        connection.prepare_cached("INSERT INTO pieces VALUES (?, ?)")?.execute(params![id, piece])?;
    }
    Ok(id)
}

/// Drops the oldest calls without a pin until the rest fit.
fn prune(connection: &Connection, (most_calls, most_bytes): (u32, u32)) -> rusqlite::Result<()> {
    let mut drop_oldest = connection.prepare_cached(
        "DELETE FROM calls WHERE (SELECT calls > ? OR bytes > ? FROM totals)
           AND id = (SELECT id FROM calls WHERE pin IS NULL ORDER BY id LIMIT 1)",
    )?;
    while drop_oldest.execute([most_calls, most_bytes])? > 0 {}
    Ok(())
}

fn id_of(connection: &Connection, wanted: &str) -> Result<CallId, StoreError> {
    let query = match wanted.trim_start_matches('#').parse::<CallId>() {
        Ok(_) => "SELECT max(id) FROM calls WHERE id = CAST(ltrim(?, '#') AS INTEGER)",
        Err(_) if wanted == LAST => "SELECT max(id) FROM calls WHERE ? IS NOT NULL",
        Err(_) => "SELECT max(id) FROM calls WHERE pin = ?",
    };
    if let Some(id) = connection.query_row(query, [wanted], |row| row.get(0))? {
        return Ok(id);
    }
    let mut pins = connection.prepare("SELECT pin FROM calls WHERE pin IS NOT NULL")?;
    let pins = pins.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
    let meant = text::nearest(wanted, pins.iter().map(String::as_str));
    let hint = meant.first().map(|meant| format!(". Did you mean {meant}?")).unwrap_or_default();
    Err(StoreError::Refused(format!("The history has no call {wanted}{hint}")))
}

impl Database {
    /// Stores all or none, and gives the id of the last.
    pub fn insert(&mut self, records: &[Record], patience: Duration) -> Result<CallId, StoreError> {
        let transaction = self.connect(true, patience)?.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let id = records.iter().try_fold(0, |_, record| add(&transaction, record))?;
        prune(&transaction, (limits::HISTORY_CALLS, limits::HISTORY_BYTES))?;
        transaction.commit()?;
        self.logged += (LOGGED_PER_COMMIT + records.iter().map(Record::size).sum::<usize>()) as u64;
        self.mark_changed();
        Ok(id)
    }

    pub fn list(&mut self, seen: Seen) -> Result<Listed, StoreError> {
        let snapshot = self.existing()?.transaction()?;
        let state = "SELECT revision, (SELECT id FROM calls WHERE pin IS NULL ORDER BY id LIMIT 1) FROM totals";
        let (revision, oldest) = snapshot.query_row(state, [], |row| Ok((row.get(0)?, row.get::<_, Option<_>>(1)?)))?;
        let is_whole = seen.revision != revision;
        let after = if is_whole { 0 } else { seen.last };
        let mut newer = snapshot.prepare(&format!("SELECT {SUMMARY} FROM calls WHERE id > ? ORDER BY id"))?;
        let calls = newer.query_map([after], summary)?.collect::<Result<Vec<_>, _>>()?;
        let seen = Seen { revision, last: calls.last().map_or(after, |call| call.id) };
        Ok(Listed { seen, is_whole, oldest: oldest.unwrap_or(CallId::MAX), calls })
    }

    /// The newest calls that pass, the newest first.
    pub fn newest(&mut self, most: usize, passes: impl Fn(&Summary) -> bool) -> Result<Vec<Summary>, StoreError> {
        let mut all = self.existing()?.prepare(&format!("SELECT {SUMMARY} FROM calls ORDER BY id DESC"))?;
        let passing = all.query_map([], summary)?.filter(|call| call.as_ref().map_or(true, &passes));
        Ok(passing.take(most).collect::<Result<_, _>>()?)
    }

    /// The whole arguments of each call, unless they were too large or the call has gone.
    pub fn arguments(&mut self, calls: &[Summary]) -> Result<Vec<Option<String>>, StoreError> {
        let snapshot = self.existing()?.transaction()?;
        let mut query = snapshot.prepare("SELECT arguments FROM details WHERE id = ?")?;
        calls.iter().map(|call| Ok(query.query_row([call.id], |row| row.get(0)).optional()?.flatten())).collect()
    }

    /// `wanted` is an id, a pin or `last`.
    pub fn find(&mut self, wanted: &str) -> Result<Record, StoreError> {
        let snapshot = self.existing()?.transaction()?;
        let query = format!(
            "SELECT {SUMMARY}, source_name, target, withheld, arguments, ending, wire
             FROM calls JOIN details USING (id) WHERE id = ?"
        );
        let id = id_of(&snapshot, wanted)?;
        let mut found = snapshot.query_row(&query, [id], record)?;
        let mut pieces = snapshot.prepare("SELECT bytes FROM pieces WHERE id = ? ORDER BY rowid")?;
        let rest: Vec<Vec<u8>> = pieces.query_map([id], |row| row.get(0))?.collect::<Result<_, _>>()?;
        found.ending = found.ending.map(|first| [&first[..], &rest.concat()].concat().into());
        Ok(found)
    }

    /// The call of the same tool that came before this one.
    pub fn previous(&mut self, call: &Record) -> Result<Record, StoreError> {
        let Summary { id, tool, .. } = &call.summary;
        let query = "SELECT id FROM calls WHERE id < ? AND subject = ? ORDER BY id DESC LIMIT 1";
        let found = self.existing()?.query_row(query, params![id, call.subject()], |row| row.get::<_, CallId>(0));
        let first = || StoreError::Refused(format!("The history has no call of {tool} before #{id}"));
        self.find(&found.optional()?.ok_or_else(first)?.to_string())
    }

    /// Gives a call a name, or with none takes it away.
    pub fn pin(&mut self, wanted: &str, name: Option<&str>) -> Result<CallId, StoreError> {
        let is_unfit = |name: &str| {
            name == LAST
                || !name.starts_with(char::is_alphabetic)
                || name.chars().count() > 100
                || name.contains(char::is_control)
        };
        if name.is_some_and(is_unfit) {
            let why = "A pin's name starts with a letter, is one line of up to 100 characters, and is not \"last\"";
            return Err(StoreError::Refused(why.into()));
        }
        let transaction = self.existing()?.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let id = id_of(&transaction, wanted)?;
        if let Some((name, Ok(other))) = name.map(|name| (name, id_of(&transaction, name)))
            && other != id
        {
            return Err(StoreError::Refused(format!("#{other} is pinned as {name} already; unpin it first")));
        }
        transaction.execute("UPDATE calls SET pin = ? WHERE id = ?", params![name, id])?;
        transaction.commit()?;
        self.mark_changed();
        Ok(id)
    }

    /// Says what it has done.
    pub fn remove(&mut self, wanted: &str) -> Result<String, StoreError> {
        let id = id_of(self.existing()?, wanted)?;
        let was_tapped =
            self.existing()?.query_row("SELECT via = 'tap' FROM calls WHERE id = ?", [id], |row| row.get(0))?;
        self.erase(&format!("DELETE FROM calls WHERE id = {id}"))?;
        Ok(format!("Erased #{id}{}", if was_tapped { "; its tap's recording stays until history clear" } else { "" }))
    }

    /// Erases the calls and the drafts. A file too damaged for that is deleted.
    pub fn clear(&mut self, keep_pins: bool) -> Result<Cleared, StoreError> {
        let which = if keep_pins { "FROM calls WHERE pin IS NULL" } else { "FROM calls" };
        let mut clear = || {
            let count = format!("SELECT count(*), count(pin) {which}");
            let (all, pinned) = self.existing()?.query_row(&count, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
            self.erase(&format!("DELETE {which}; DELETE FROM drafts")).map(|()| Cleared::Calls { all, pinned })
        };
        match clear() {
            Err(error) if error.is_damage() && !keep_pins => Ok(self.delete_files().map(|()| Cleared::DamagedFile)?),
            outcome => outcome,
        }
    }

    fn erase(&mut self, deletion: &str) -> Result<(), StoreError> {
        let transaction = self.existing()?.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(&format!("{deletion}; UPDATE totals SET revision = revision + 1"))?;
        transaction.commit()?;
        self.mark_changed();
        self.erase_deleted()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_keeps_pins_and_a_list_can_follow_it() {
        let folder = tempfile::tempdir().unwrap();
        let mut database = Database::at(folder.path());
        database.insert(&vec![Record::sample("t", "{}"); 6], Duration::ZERO).unwrap();
        database.pin("2", Some("kept")).unwrap();
        let seen = database.list(Seen::default()).unwrap().seen;
        let mut left_within = |limits| {
            prune(database.existing().unwrap(), limits).unwrap();
            database.newest(9, |_| true).unwrap().iter().map(|call| call.id).collect::<Vec<_>>()
        };
        assert_eq!(left_within((3, u32::MAX)), [6, 5, 4, 2]);
        assert_eq!(left_within((3, Record::sample("t", "{}").size() as u32)), [6, 2]);
        assert_eq!(left_within((0, 0)), [2]);

        database.insert(&[Record::sample("t", "{}")], Duration::ZERO).unwrap();
        let listed = database.list(seen).unwrap();
        assert_eq!((listed.is_whole, listed.oldest, listed.calls.len()), (false, 7, 1));
    }
}
