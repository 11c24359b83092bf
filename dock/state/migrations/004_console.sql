-- The console's number for a spec; 0 for one that was applied on this machine.
ALTER TABLE stacks ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
-- Set when another dock fires the spec's schedule.
ALTER TABLE stacks ADD COLUMN unscheduled INTEGER NOT NULL DEFAULT FALSE;
ALTER TABLE keys ADD COLUMN from_console INTEGER NOT NULL DEFAULT FALSE;
