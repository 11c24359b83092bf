CREATE TABLE servers (
    id        TEXT PRIMARY KEY,
    name      TEXT NOT NULL,
    revision  INTEGER NOT NULL,
    entry     TEXT NOT NULL,
    catalog   TEXT NOT NULL,
    tools     TEXT NOT NULL DEFAULT '[]',
    tested_at BIGINT NOT NULL DEFAULT 0
);

-- A spec cannot hold two servers whose names differ only in case.
CREATE UNIQUE INDEX servers_by_name ON servers (lower(name));
