package store

import (
	"context"
	"database/sql"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"sleevedock/observe"
)

// A grain is a length of time by which events are counted.
type grain struct{ length, kept time.Duration }

// grains has the finest first.
var grains = []grain{{time.Minute, 2 * time.Hour}, {time.Hour, EventRetention}}

func (g grain) condition() string { return fmt.Sprintf("grain = %d", g.length.Microseconds()) }

// rolledUp selects counts of the finest grain that reaches back as far as the filter.
func (f CallFilter) rolledUp() *conditions {
	g := grains[0]
	if time.Since(f.Since) > g.kept {
		g = grains[1]
	}
	where := f.conditions()
	where.and(g.condition())
	return where
}

// The first bin of latency ends at firstBin, each later one at twice the one before, and the last never.
const (
	latencyBins = 20
	firstBin    = 250 * time.Microsecond
)

// A Tally sums up calls that have ended.
type Tally struct {
	Calls   int64
	Errors  int64 // those that ended neither well nor denied
	Slowest time.Duration
	bins    [latencyBins]int64
}

// count leaves a call that was never sent out of the latencies, which it would flatter.
func (t *Tally) count(c *Call) {
	t.Calls++
	if c.Outcome != observe.Denied && c.Outcome != observe.NotSent {
		t.bins[min(bits.Len64(uint64(c.Latency()/firstBin)), latencyBins-1)]++
		t.Slowest = max(t.Slowest, c.Latency())
	}
}

// Add counts other's calls too.
func (t *Tally) Add(other Tally) {
	t.Calls, t.Errors, t.Slowest = t.Calls+other.Calls, t.Errors+other.Errors, max(t.Slowest, other.Slowest)
	for i, n := range other.bins {
		t.bins[i] += n
	}
}

// Percentile estimates the latency that percent of the sent calls stayed within. It is 0 if none was sent.
func (t Tally) Percentile(percent float64) time.Duration {
	var sent int64
	for _, n := range t.bins {
		sent += n
	}
	rank := float64(sent) * percent / 100
	var low time.Duration
	for i, n := range t.bins {
		high := min(firstBin<<i, t.Slowest)
		if i == latencyBins-1 {
			high = t.Slowest
		}
		switch {
		case n > 0 && rank > float64(n-1) && high == t.Slowest:
			return t.Slowest
		case n > 0 && rank <= float64(n):
			return low + time.Duration(float64(high-low)*rank/float64(n))
		}
		rank, low = rank-float64(n), high
	}
	return 0
}

// eachBin joins a format's results for the number of every bin.
func eachBin(format string) string {
	var all strings.Builder
	for i := range latencyBins {
		all.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return all.String()
}

var (
	upsertTotal = `INSERT INTO call_totals VALUES (` + placeholders(9+latencyBins) + `)
		ON CONFLICT (grain, at, dock_id, stack, server, tool, outcome) DO UPDATE SET calls = call_totals.calls + excluded.calls,
		slowest = CASE WHEN excluded.slowest > call_totals.slowest THEN excluded.slowest ELSE call_totals.slowest END` +
		eachBin(", bin# = call_totals.bin# + excluded.bin#")
	tallyColumns = `SUM(calls), SUM(CASE WHEN outcome IN ('ok', 'denied') THEN 0 ELSE calls END), MAX(slowest)` + eachBin(", SUM(bin#)")
)

func placeholders(n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = fmt.Sprintf("$%d", i+1)
	}
	return strings.Join(marks, ", ")
}

type totalKey struct {
	grain, at                   int64
	dockID, stack, server, tool string
	outcome                     observe.Outcome
}

// addTotals counts those of the calls that have ended, at the time that they began.
func addTotals(ctx context.Context, tx *sql.Tx, calls []*Call) error {
	totals := map[totalKey]Tally{}
	for _, c := range calls {
		for _, g := range grains {
			if c.Ended() && time.Since(c.At) < g.kept {
				key := totalKey{g.length.Microseconds(), c.At.Truncate(g.length).UnixMicro(), c.DockID, c.Stack, c.Server, c.Tool, c.Outcome}
				tally := totals[key]
				tally.count(c)
				totals[key] = tally
			}
		}
	}
	upsert, err := tx.PrepareContext(ctx, upsertTotal)
	if err != nil {
		return err
	}
	defer upsert.Close()
	for key, tally := range totals {
		args := []any{key.grain, key.at, key.dockID, key.stack, key.server, key.tool, key.outcome, tally.Calls, tally.Slowest.Microseconds()}
		for _, n := range tally.bins {
			args = append(args, n)
		}
		if _, err := upsert.ExecContext(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// scanTally reads a row that has tallyColumns after the columns for keys.
func scanTally(row *sql.Rows, t *Tally, keys ...any) error {
	var slowest int64
	keys = append(keys, &t.Calls, &t.Errors, &slowest)
	for i := range t.bins {
		keys = append(keys, &t.bins[i])
	}
	err := row.Scan(keys...)
	t.Slowest = microseconds(slowest)
	return err
}

// A ToolTally sums up the calls to one tool.
type ToolTally struct {
	Server, Tool string
	Tally
}

// ToolTallies returns the selected calls by tool, the most called first.
func (db *DB) ToolTallies(ctx context.Context, filter CallFilter) ([]ToolTally, error) {
	where := filter.rolledUp()
	query := `SELECT server, tool, ` + tallyColumns + ` FROM call_totals` + where.String() + ` GROUP BY server, tool ORDER BY 3 DESC, server, tool`
	tallies, err := list(ctx, db.readers, query, func(row *sql.Rows) (t ToolTally, err error) {
		err = scanTally(row, &t.Tally, &t.Server, &t.Tool)
		return t, err
	}, where.args...)
	return tallies, doing("summing up calls", err)
}

// Tallies returns the selected calls in a number of steps from the filter's time. That time and
// the step must be whole minutes, or whole hours if it is more than two hours ago.
func (db *DB) Tallies(ctx context.Context, filter CallFilter, step time.Duration, steps int) ([]Tally, error) {
	where := filter.rolledUp()
	where.and("at < %s", filter.Since.Add(step*time.Duration(steps)).UnixMicro())
	query := fmt.Sprintf(`SELECT (at - $1) / %d AS step, %s FROM call_totals %s GROUP BY step`, step.Microseconds(), tallyColumns, where)
	tallies := make([]Tally, steps)
	_, err := list(ctx, db.readers, query, func(row *sql.Rows) (index int, err error) {
		var tally Tally
		if err = scanTally(row, &tally, &index); err == nil {
			tallies[index] = tally
		}
		return index, err
	}, where.args...)
	return tallies, doing("summing up calls", err)
}

// CallNames are the names that a filter can choose among, each list sorted.
type CallNames struct{ Stacks, Servers, Tools []string }

// CallNames returns the names in the calls that have ended since a time.
func (db *DB) CallNames(ctx context.Context, since time.Time) (names CallNames, err error) {
	where := CallFilter{Since: since}.rolledUp()
	rows, err := list(ctx, db.readers, `SELECT DISTINCT stack, server, tool FROM call_totals`+where.String(),
		func(row *sql.Rows) (n [3]string, err error) {
			err = row.Scan(&n[0], &n[1], &n[2])
			return n, err
		}, where.args...)
	for i, into := range []*[]string{&names.Stacks, &names.Servers, &names.Tools} {
		for _, row := range rows {
			*into = append(*into, row[i])
		}
		slices.Sort(*into)
		*into = slices.Compact(*into)
	}
	return names, doing("reading the names in calls", err)
}
