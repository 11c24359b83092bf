CREATE TABLE runs (
    seq        INTEGER PRIMARY KEY, -- the order of arrival, whatever the clock does
    id         TEXT NOT NULL UNIQUE,
    stack      TEXT NOT NULL,
    origin     TEXT NOT NULL,       -- its trigger
    key        TEXT,
    continues  TEXT REFERENCES runs (id),
    state      TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    ended_at   INTEGER,
    tokens     INTEGER NOT NULL DEFAULT 0,
    attempts   INTEGER NOT NULL DEFAULT 0, -- starts since it last made progress
    UNIQUE (stack, origin, key)
) STRICT;
CREATE INDEX runs_by_stack ON runs (stack, seq);
CREATE INDEX runs_by_continues ON runs (continues);
CREATE INDEX runs_unfinished ON runs (stack, seq) WHERE ended_at IS NULL;

-- Apart from runs, whose row is rewritten with each journal entry.
CREATE TABLE run_texts (
    run    TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    spec   BLOB,          -- the one it started with, until it ends
    task   BLOB NOT NULL, -- sealed
    ending BLOB           -- sealed
) STRICT;

CREATE TABLE journal (
    run    TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    number INTEGER NOT NULL, -- from 0
    entry  BLOB NOT NULL,    -- sealed
    PRIMARY KEY (run, number)
) STRICT;

-- What must be known of a stack's runs after they have expired.
CREATE TABLE run_marks (
    stack        TEXT PRIMARY KEY,
    scheduled_at INTEGER NOT NULL DEFAULT 0,
    day          TEXT NOT NULL DEFAULT '', -- in UTC
    day_tokens   INTEGER NOT NULL DEFAULT 0
) STRICT;

-- In the removal's own commit, so that no crash leaves work for a later stack of that name.
CREATE TRIGGER cancel_runs AFTER DELETE ON stacks BEGIN
    UPDATE runs SET state = 'cancelled', ended_at = unixepoch() * 1000000000
    WHERE stack = OLD.name AND ended_at IS NULL;
END;
