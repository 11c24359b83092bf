-- The definitions of each server's tools as first seen or last accepted, masked.
CREATE TABLE tool_pins (
    stack  TEXT NOT NULL,
    server TEXT NOT NULL,
    pins   BLOB NOT NULL,
    PRIMARY KEY (stack, server)
) STRICT;

CREATE TRIGGER forget_tool_pins AFTER DELETE ON stacks BEGIN
    DELETE FROM tool_pins WHERE stack = OLD.name;
END;
