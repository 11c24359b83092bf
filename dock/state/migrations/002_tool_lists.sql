-- The last list of each server's tools, masked.
CREATE TABLE tool_lists (
    stack  TEXT NOT NULL,
    server TEXT NOT NULL,
    source TEXT NOT NULL, -- the URL or package that it came from
    tools  BLOB NOT NULL, -- a JSON array of MCP tool objects
    PRIMARY KEY (stack, server)
) STRICT;

CREATE TRIGGER forget_tool_lists AFTER DELETE ON stacks BEGIN
    DELETE FROM tool_lists WHERE stack = OLD.name;
END;
