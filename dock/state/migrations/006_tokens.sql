CREATE TABLE tokens (
    hash       BLOB NOT NULL UNIQUE, -- SHA-256 of the token
    stack      TEXT NOT NULL,        -- '' for a token that reads the metrics
    name       TEXT NOT NULL,
    builtins   INTEGER NOT NULL,
    ask        INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (stack, name)
) STRICT;

-- Not a foreign key, which would also cascade when a new spec replaces the stack's row.
CREATE TRIGGER drop_tokens AFTER DELETE ON stacks BEGIN
    DELETE FROM tokens WHERE stack = OLD.name;
END;
