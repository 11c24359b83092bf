package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"sleevedock/observe"
)

// What a [Call] has for an outcome until its end arrives.
const (
	Running    observe.Outcome = "running"
	Waiting    observe.Outcome = "waiting"    // for approval
	Unreported observe.Outcome = "unreported" // its end may be in a gap
)

// Outcomes are the ways in which a call can end.
var Outcomes = []observe.Outcome{observe.OK, observe.ToolError, observe.Denied, observe.NotSent, observe.Unknown}

// A Position is the place of a call or a gap among those of all docks. It never changes.
type Position struct {
	At     time.Time
	DockID string
	Seq    int64
}

// A Call is all that a console knows of one tool call.
type Call struct {
	Position
	Stack, Server, Tool, Caller, Run string

	Outcome                    observe.Outcome
	Duration                   time.Duration
	ArgumentBytes, ResultChars int
	Cut                        bool

	Decision observe.Decision // empty unless it has waited for approval
	Decider  string
	Waited   time.Duration // a part of Duration
}

// Ended reports whether the call's end has arrived.
func (c Call) Ended() bool {
	return c.Outcome != Running && c.Outcome != Waiting && c.Outcome != Unreported
}

// Latency is how long the call took, less any wait for approval.
func (c Call) Latency() time.Duration { return max(c.Duration-c.Waited, 0) }

// A Gap says that some of a dock's events before it may be missing.
type Gap struct {
	Position
	Lost int // 0 if unknown
}

// A CallFilter selects what happened since a time. An empty field selects everything.
type CallFilter struct {
	Since                                time.Time
	DockID, Stack, Server, Tool, Outcome string
}

// conditions is a WHERE clause with its arguments.
type conditions struct {
	terms []string
	args  []any
}

// and adds a term in which each %s stands for one of args.
func (c *conditions) and(term string, args ...any) {
	marks := make([]any, len(args))
	for i, arg := range args {
		c.args = append(c.args, arg)
		marks[i] = fmt.Sprintf("$%d", len(c.args))
	}
	c.terms = append(c.terms, fmt.Sprintf(term, marks...))
}

func (c *conditions) String() string { return " WHERE " + strings.Join(c.terms, " AND ") }

func (f CallFilter) conditions() *conditions {
	c := &conditions{}
	c.and("at >= %s", f.Since.UnixMicro())
	for _, field := range [][2]string{{"dock_id", f.DockID}, {"stack", f.Stack}, {"server", f.Server}, {"tool", f.Tool}, {"outcome", f.Outcome}} {
		if name, value := field[0], field[1]; value != "" {
			// The || keeps the planner on the index of times, whatever other index has the column.
			c.and(name+" || '' = %s", value)
		}
	}
	return c
}

// newestBefore ends a query with a page of the rows before a position, or with none the newest.
func (c *conditions) newestBefore(before Position, limit int) string {
	if before.DockID != "" {
		c.and("(at, dock_id, seq) < (%s, %s, %s)", before.At.UnixMicro(), before.DockID, before.Seq)
	}
	return fmt.Sprintf("%s ORDER BY at DESC, dock_id DESC, seq DESC LIMIT %d", c, limit)
}

const callColumns = `dock_id, seq, at, stack, server, tool, caller, run, outcome, duration,
	argument_bytes, result_chars, cut, decision, decider, waited`

func scanCall(row *sql.Rows) (c Call, err error) {
	var at, duration, waited int64
	err = row.Scan(&c.DockID, &c.Seq, &at, &c.Stack, &c.Server, &c.Tool, &c.Caller, &c.Run, &c.Outcome, &duration,
		&c.ArgumentBytes, &c.ResultChars, &c.Cut, &c.Decision, &c.Decider, &waited)
	c.At, c.Duration, c.Waited = time.UnixMicro(at), microseconds(duration), microseconds(waited)
	return c, err
}

// Calls returns up to limit calls, newest first, that come before a position. The zero one is after all.
func (db *DB) Calls(ctx context.Context, filter CallFilter, before Position, limit int) ([]Call, error) {
	where := filter.conditions()
	query := `SELECT ` + callColumns + ` FROM calls` + where.newestBefore(before, limit)
	calls, err := list(ctx, db.readers, query, scanCall, where.args...)
	return calls, doing("reading calls", err)
}

// RunCalls returns the last calls of a run, up to limit, oldest first.
func (db *DB) RunCalls(ctx context.Context, dockID, run string, limit int) ([]Call, error) {
	calls, err := list(ctx, db.readers, `SELECT * FROM (SELECT `+callColumns+` FROM calls
		WHERE run = $1 AND run <> '' AND dock_id = $2 ORDER BY seq DESC LIMIT $3) AS newest ORDER BY seq`, scanCall, run, dockID, limit)
	return calls, doing("reading a run's calls", err)
}

// Gaps is like [DB.Calls]. As a gap may hide any call, only the filter's time and dock count.
func (db *DB) Gaps(ctx context.Context, filter CallFilter, before Position, limit int) ([]Gap, error) {
	where := CallFilter{Since: filter.Since, DockID: filter.DockID}.conditions()
	query := `SELECT dock_id, seq, at, lost FROM event_gaps` + where.newestBefore(before, limit)
	gaps, err := list(ctx, db.readers, query, func(row *sql.Rows) (g Gap, err error) {
		var at int64
		err = row.Scan(&g.DockID, &g.Seq, &at, &g.Lost)
		g.At = time.UnixMicro(at)
		return g, err
	}, where.args...)
	return gaps, doing("reading gaps", err)
}

// A BlockedHost is one that a server's container was refused.
type BlockedHost struct {
	DockID, Stack, Server string
	Host, Reason          string
	Allow                 string // the egress line that would let it through, if any would
	Attempts              int64
	Last                  time.Time
}

// BlockedHosts returns up to limit hosts, the last refused first. They have no tool or outcome to filter by.
func (db *DB) BlockedHosts(ctx context.Context, filter CallFilter, limit int) ([]BlockedHost, error) {
	filter.Tool, filter.Outcome = "", ""
	const key = `dock_id, stack, server, host, reason, allow`
	where := filter.rolledUp()
	query := fmt.Sprintf(`SELECT %s, SUM(attempts), MAX(last_at) AS latest FROM blocked_hosts %s
		GROUP BY %[1]s ORDER BY latest DESC, %[1]s LIMIT %[3]d`, key, where, limit)
	hosts, err := list(ctx, db.readers, query, func(row *sql.Rows) (h BlockedHost, err error) {
		var last int64
		err = row.Scan(&h.DockID, &h.Stack, &h.Server, &h.Host, &h.Reason, &h.Allow, &h.Attempts, &last)
		h.Last = time.UnixMicro(last)
		return h, err
	}, where.args...)
	return hosts, doing("reading blocked hosts", err)
}
