-- Each server's OAuth grant.
CREATE TABLE grants (
    stack  TEXT NOT NULL,
    server TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (stack, server)
) STRICT;

CREATE TRIGGER drop_grants AFTER DELETE ON stacks BEGIN
    DELETE FROM grants WHERE stack = OLD.name;
END;
