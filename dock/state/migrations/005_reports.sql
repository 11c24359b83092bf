-- The runs that have ended, and whose webhook has yet to hear of it.
CREATE TABLE unreported (
    run   TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    stack TEXT NOT NULL
) STRICT;

-- So that a later stack of that name is not told another's answers.
CREATE TRIGGER forget_reports AFTER DELETE ON stacks BEGIN
    DELETE FROM unreported WHERE stack = OLD.name;
END;
