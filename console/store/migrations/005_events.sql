-- The number of each dock's last stored event. It outlives the events, so none is sent again.
CREATE TABLE event_cursors (
	dock_id TEXT PRIMARY KEY,
	last    BIGINT NOT NULL
);

-- All the events of one tool call make one row. Times and durations here are in microseconds.
CREATE TABLE calls (
	dock_id        TEXT NOT NULL,
	seq            BIGINT NOT NULL,   -- of its first event
	at             BIGINT NOT NULL,
	stack          TEXT NOT NULL,
	server         TEXT NOT NULL,
	tool           TEXT NOT NULL,
	caller         TEXT NOT NULL,
	run            TEXT NOT NULL,
	outcome        TEXT NOT NULL,
	duration       BIGINT NOT NULL,
	argument_bytes BIGINT NOT NULL,
	result_chars   BIGINT NOT NULL,
	cut            BOOLEAN NOT NULL,
	decision       TEXT NOT NULL,
	decider        TEXT NOT NULL,
	waited         BIGINT NOT NULL,   -- for approval, as a part of duration
	PRIMARY KEY (dock_id, seq)
);
-- It holds every column that a filter names, so one index serves any mix of them.
CREATE INDEX calls_by_time ON calls (at, dock_id, seq, stack, server, tool, outcome);
CREATE INDEX calls_by_run ON calls (run, dock_id, seq) WHERE run <> '';
CREATE INDEX calls_open ON calls (dock_id, seq) WHERE outcome IN ('running', 'waiting');

-- Ended calls, counted by the minute and by the hour. The bins are a histogram of latency.
CREATE TABLE call_totals (
	grain   BIGINT NOT NULL,
	at      BIGINT NOT NULL,
	dock_id TEXT NOT NULL,
	stack   TEXT NOT NULL,
	server  TEXT NOT NULL,
	tool    TEXT NOT NULL,
	outcome TEXT NOT NULL,
	calls   BIGINT NOT NULL,
	slowest BIGINT NOT NULL,
	bin0 BIGINT NOT NULL, bin1 BIGINT NOT NULL, bin2 BIGINT NOT NULL, bin3 BIGINT NOT NULL,
	bin4 BIGINT NOT NULL, bin5 BIGINT NOT NULL, bin6 BIGINT NOT NULL, bin7 BIGINT NOT NULL,
	bin8 BIGINT NOT NULL, bin9 BIGINT NOT NULL, bin10 BIGINT NOT NULL, bin11 BIGINT NOT NULL,
	bin12 BIGINT NOT NULL, bin13 BIGINT NOT NULL, bin14 BIGINT NOT NULL, bin15 BIGINT NOT NULL,
	bin16 BIGINT NOT NULL, bin17 BIGINT NOT NULL, bin18 BIGINT NOT NULL, bin19 BIGINT NOT NULL,
	PRIMARY KEY (grain, at, dock_id, stack, server, tool, outcome)
);

CREATE TABLE event_gaps (
	dock_id TEXT NOT NULL,
	seq     BIGINT NOT NULL,
	at      BIGINT NOT NULL,
	lost    BIGINT NOT NULL,          -- 0 if unknown
	PRIMARY KEY (dock_id, seq)
);
CREATE INDEX event_gaps_by_time ON event_gaps (at);

-- Refused attempts to reach a host, counted like calls.
CREATE TABLE blocked_hosts (
	grain    BIGINT NOT NULL,
	at       BIGINT NOT NULL,
	dock_id  TEXT NOT NULL,
	stack    TEXT NOT NULL,
	server   TEXT NOT NULL,
	host     TEXT NOT NULL,
	reason   TEXT NOT NULL,
	allow    TEXT NOT NULL,
	attempts BIGINT NOT NULL,
	last_at  BIGINT NOT NULL,
	PRIMARY KEY (grain, at, dock_id, stack, server, host, reason, allow)
);
