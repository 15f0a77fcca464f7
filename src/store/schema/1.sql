-- What a list shows and a search reads. Ids are never used twice.
CREATE TABLE calls (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  at INTEGER NOT NULL, -- milliseconds since 1970
  via TEXT NOT NULL,
  server TEXT NOT NULL,
  tool TEXT NOT NULL,
  status TEXT NOT NULL,
  micros INTEGER NOT NULL,
  preview TEXT NOT NULL,
  words TEXT NOT NULL,
  subject TEXT NOT NULL, -- the same for all calls of one tool of one server
  bytes INTEGER NOT NULL,
  pin TEXT
);
CREATE UNIQUE INDEX pins ON calls (pin) WHERE pin IS NOT NULL;

CREATE TABLE details (
  id INTEGER PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
  source_name TEXT NOT NULL,
  target TEXT NOT NULL,
  withheld TEXT NOT NULL,
  arguments TEXT, -- this and the ending are null if they were too large
  ending BLOB, -- its first piece
  wire BLOB NOT NULL
);

-- The rest of a long ending, in order. SQLite would copy one large value twice before writing it.
CREATE TABLE pieces (id INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE, bytes BLOB NOT NULL);
CREATE INDEX pieces_of_call ON pieces (id);

CREATE TABLE drafts (
  subject TEXT PRIMARY KEY,
  at INTEGER NOT NULL,
  draft TEXT NOT NULL
);

-- Of the calls without a pin. The revision counts the changes that are neither a new call nor pruning.
CREATE TABLE totals (calls INTEGER NOT NULL, bytes INTEGER NOT NULL, revision INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0, abs(random() / 2));

CREATE TRIGGER added AFTER INSERT ON calls BEGIN
  UPDATE totals SET calls = calls + 1, bytes = bytes + new.bytes;
END;
CREATE TRIGGER removed AFTER DELETE ON calls WHEN old.pin IS NULL BEGIN
  UPDATE totals SET calls = calls - 1, bytes = bytes - old.bytes;
END;
CREATE TRIGGER pinned AFTER UPDATE OF pin ON calls BEGIN
  UPDATE totals SET
    calls = calls + (new.pin IS NULL) - (old.pin IS NULL),
    bytes = bytes + new.bytes * ((new.pin IS NULL) - (old.pin IS NULL)),
    revision = revision + 1;
END;
