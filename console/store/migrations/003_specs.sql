-- A row outlives its spec, so that a version's number is never used twice under one name, and so
-- that a dock which may still fire the schedule is remembered.
CREATE TABLE specs (
	name     TEXT PRIMARY KEY,
	newest   INTEGER NOT NULL,
	applied  INTEGER NOT NULL DEFAULT 0, -- the version that its docks get
	fired_by TEXT NOT NULL DEFAULT ''    -- the dock that was given the schedule and has not given it back
);

CREATE TABLE spec_versions (
	spec     TEXT NOT NULL REFERENCES specs (name),
	version  INTEGER NOT NULL,
	source   TEXT NOT NULL,
	author   TEXT NOT NULL,
	by_api   INTEGER NOT NULL,
	restores INTEGER NOT NULL,
	saved_at BIGINT NOT NULL,
	PRIMARY KEY (spec, version)
);

CREATE TABLE spec_docks (
	spec    TEXT NOT NULL REFERENCES specs (name),
	dock_id TEXT NOT NULL REFERENCES docks (id),
	turn    INTEGER NOT NULL, -- the schedule belongs to the first that is not revoked
	PRIMARY KEY (spec, dock_id)
);
