-- What OSV last said of each tree of packages.
CREATE TABLE advisory_reports (
    tree      TEXT PRIMARY KEY,
    report    BLOB NOT NULL,   -- JSON
    stored_at INTEGER NOT NULL -- Unix seconds
) STRICT;

-- The tree that each server has started on. During an update there are two.
CREATE TABLE started_trees (
    stack  TEXT NOT NULL,
    server TEXT NOT NULL,
    tree   TEXT NOT NULL,
    PRIMARY KEY (stack, server, tree)
) STRICT;

CREATE TRIGGER forget_started_trees AFTER DELETE ON stacks BEGIN
    DELETE FROM started_trees WHERE stack = OLD.name;
END;
