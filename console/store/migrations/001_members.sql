CREATE TABLE members (
	id         TEXT PRIMARY KEY,
	name       TEXT NOT NULL,
	email      TEXT NOT NULL UNIQUE,
	role       INTEGER NOT NULL,
	password   TEXT NOT NULL,            -- an argon2id hash, or empty after a reset
	generation INTEGER NOT NULL,         -- rises whenever the password changes
	joined_at  BIGINT NOT NULL
);

CREATE TABLE sessions (
	digest     TEXT PRIMARY KEY,
	member_id  TEXT NOT NULL REFERENCES members ON DELETE CASCADE,
	expires_at BIGINT NOT NULL
);
CREATE INDEX sessions_by_member ON sessions (member_id);

-- Browsers that a member has signed in with.
CREATE TABLE browsers (
	digest     TEXT PRIMARY KEY,
	member_id  TEXT NOT NULL REFERENCES members ON DELETE CASCADE,
	expires_at BIGINT NOT NULL
);
CREATE INDEX browsers_by_member ON browsers (member_id);

CREATE TABLE links (
	id         TEXT PRIMARY KEY,
	digest     TEXT NOT NULL UNIQUE,
	kind       TEXT NOT NULL,
	email      TEXT NOT NULL,
	role       INTEGER NOT NULL,
	member_id  TEXT REFERENCES members ON DELETE CASCADE,   -- whom it signs in
	issuer_id  TEXT REFERENCES members ON DELETE CASCADE,   -- null from the command line
	expires_at BIGINT NOT NULL
);

CREATE TABLE api_keys (
	id         TEXT PRIMARY KEY,
	digest     TEXT NOT NULL UNIQUE,
	member_id  TEXT NOT NULL REFERENCES members ON DELETE CASCADE,
	name       TEXT NOT NULL,
	read_only  BOOLEAN NOT NULL,
	created_at BIGINT NOT NULL,
	used_at    BIGINT NOT NULL,
	UNIQUE (member_id, name)
);

-- An entry outlives its member, so it holds copies.
CREATE TABLE audit (
	id      TEXT PRIMARY KEY,            -- sorts by time
	at      BIGINT NOT NULL,
	name    TEXT NOT NULL,
	email   TEXT NOT NULL,
	api_key TEXT NOT NULL,
	action  TEXT NOT NULL,
	subject TEXT NOT NULL
);
