-- Times are Unix nanoseconds.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE stacks (
    name       TEXT PRIMARY KEY,
    source     BLOB NOT NULL,
    applied_at INTEGER NOT NULL
) STRICT;

CREATE TABLE keys (
    name   TEXT PRIMARY KEY,
    box    BLOB NOT NULL,
    set_at INTEGER NOT NULL
) STRICT;

-- One row: where the event log stands.
CREATE TABLE event_log (
    last       INTEGER NOT NULL, -- the highest number stored
    total      INTEGER NOT NULL, -- how many events were ever stored
    expired    INTEGER NOT NULL, -- the highest number that retention has removed
    running    INTEGER NOT NULL,
    open_calls BLOB
) STRICT;
INSERT INTO event_log VALUES (0, 0, 0, FALSE, NULL);

-- A row holds a run of events, because SQLite's cost is by the row.
CREATE TABLE event_batches (
    last   INTEGER PRIMARY KEY, -- the number of its last event
    total  INTEGER NOT NULL,    -- event_log.total as of that event
    events BLOB NOT NULL
) STRICT;

-- Which batches hold events of which stack; '' is for events of no stack.
CREATE TABLE event_stacks (
    batch INTEGER NOT NULL REFERENCES event_batches ON DELETE CASCADE,
    stack TEXT NOT NULL,
    PRIMARY KEY (batch, stack)
) STRICT, WITHOUT ROWID;
CREATE INDEX event_stacks_by_stack ON event_stacks (stack, batch);
