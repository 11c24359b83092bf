ALTER TABLE servers ADD COLUMN project TEXT NOT NULL DEFAULT ''; -- empty: every project, or not shared
ALTER TABLE servers ADD COLUMN roles TEXT NOT NULL DEFAULT '';   -- with spaces between; empty: not shared
ALTER TABLE servers ADD COLUMN is_on INTEGER NOT NULL DEFAULT 0;

-- A project's server replaces the organization's by having its name.
DROP INDEX servers_by_name;
CREATE UNIQUE INDEX servers_by_name ON servers (lower(name), project);

CREATE TABLE variables (
	project  TEXT NOT NULL,
	name     TEXT NOT NULL,
	roles    TEXT NOT NULL,
	is_on    INTEGER NOT NULL,
	value    TEXT NOT NULL,
	key_name TEXT NOT NULL,
	servers  TEXT NOT NULL,
	PRIMARY KEY (project, name)
);

CREATE TABLE organization (own_servers INTEGER NOT NULL);
INSERT INTO organization (own_servers) VALUES (1);

-- The applied version with what is shared written into it. Empty: that version as it was saved.
ALTER TABLE specs ADD COLUMN flat TEXT NOT NULL DEFAULT '';
