-- One row: the secret by which docks know this console.
CREATE TABLE console_key (
	id   INTEGER PRIMARY KEY CHECK (id = 1),
	seed TEXT NOT NULL
);

-- A revoked dock's row stays, so that the dock can be told and its events keep a name.
CREATE TABLE docks (
	id         TEXT PRIMARY KEY,
	name       TEXT NOT NULL,
	public_key TEXT NOT NULL,
	paired_at  BIGINT NOT NULL,
	last_seen  BIGINT NOT NULL DEFAULT 0,
	status     TEXT NOT NULL DEFAULT '{}',   -- the last that it sent, as JSON
	revoked_at BIGINT NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX docks_by_name ON docks (name) WHERE revoked_at = 0;
CREATE UNIQUE INDEX docks_by_key ON docks (public_key) WHERE revoked_at = 0;

CREATE TABLE pairing_codes (
	id         TEXT PRIMARY KEY,
	digest     TEXT NOT NULL UNIQUE,
	issuer_id  TEXT REFERENCES members ON DELETE CASCADE,   -- null from the command line
	expires_at BIGINT NOT NULL,
	dock_id    TEXT NOT NULL DEFAULT ''                     -- the dock that used it
);

CREATE TABLE keys (
	name     TEXT PRIMARY KEY,
	revision TEXT NOT NULL,                  -- changes whenever the key is set
	set_at   BIGINT NOT NULL
);

-- What each dock was last given under a name. A row outlives its key, as the order to delete it.
CREATE TABLE key_deliveries (
	dock_id  TEXT NOT NULL REFERENCES docks,
	name     TEXT NOT NULL,
	revision TEXT NOT NULL,
	box_id   TEXT NOT NULL,
	refusal  TEXT NOT NULL,
	removed  BOOLEAN NOT NULL,               -- until the dock accepts a later box
	PRIMARY KEY (dock_id, name)
);

-- Ciphertexts that their docks have not acknowledged.
CREATE TABLE key_boxes (
	dock_id TEXT NOT NULL,
	name    TEXT NOT NULL,
	box     BYTEA NOT NULL,
	PRIMARY KEY (dock_id, name)
);

-- A row stands for deleted boxes whose bytes may still be on the disk.
CREATE TABLE key_erasures (
	id TEXT PRIMARY KEY
);
