package state

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

var noon = time.Date(2030, 1, 10, 12, 0, 0, 0, time.UTC)

// withRuns returns a state with the stacks a and b, and these runs, each with a step of 10 tokens.
func withRuns(t *testing.T, runs ...Run) *DB {
	t.Helper()
	db, err := Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	for _, name := range []string{"a", "b"} {
		err = errors.Join(err, db.PutStack(t.Context(), Stack{Name: name, Source: []byte("{}")}))
	}
	for _, run := range runs {
		run.Task, run.CreatedAt = []byte("task"), noon
		err = errors.Join(err, db.AddRun(t.Context(), run),
			db.AppendJournal(t.Context(), JournalEntry{Run: run.ID, Sealed: []byte("step"), Tokens: 10, At: noon}))
	}
	if err != nil {
		t.Fatal(err)
	}
	return db
}

func expectRuns(t *testing.T, db *DB, want ...string) {
	t.Helper()
	if got, err := db.NewestRuns(t.Context(), "", 100); err != nil || !slices.Equal(got, want) {
		t.Errorf("the runs are %v, %v; want %v", got, err, want)
	}
	var steps int
	if err := db.readers.QueryRow(`SELECT count(*) FROM journal`).Scan(&steps); err != nil || steps != len(want) {
		t.Errorf("%d journal entries are stored, %v; want %d", steps, err, len(want))
	}
}

func TestRunsExpireByAgeAndNumberUnlessNeeded(t *testing.T) {
	old := noon.Add(-time.Hour)
	db := withRuns(t,
		Run{ID: "old", Stack: "a", EndedAt: old, Trigger: Scheduled},
		Run{ID: "old-too", Stack: "a", EndedAt: old, Continues: "old"},
		Run{ID: "first", Stack: "a", EndedAt: old},
		Run{ID: "second", Stack: "a", EndedAt: old, Continues: "first"},
		Run{ID: "third", Stack: "a", EndedAt: noon, Continues: "second"},
		Run{ID: "unfinished", Stack: "b"},
		Run{ID: "surplus", Stack: "b", EndedAt: noon},
		Run{ID: "newest", Stack: "b", EndedAt: noon},
	)
	if err := db.ExpireRuns(t.Context(), noon, 1); err != nil {
		t.Fatal(err)
	}
	expectRuns(t, db, "newest", "unfinished", "third", "second", "first")
	if last, err := db.LastScheduled(t.Context(), "a"); err != nil || !last.Equal(noon) {
		t.Errorf("the schedule last fired at %v, %v", last, err)
	}
	if last, err := db.LastScheduled(t.Context(), "b"); err != nil || !last.IsZero() {
		t.Errorf("a stack with no schedule fired at %v, %v", last, err)
	}
}

func TestTokensAreCountedByStackAndDay(t *testing.T) {
	db := withRuns(t, Run{ID: "1", Stack: "a"}, Run{ID: "2", Stack: "a"}, Run{ID: "3", Stack: "b"})
	expect := func(at time.Time, want int64) {
		t.Helper()
		if got, err := db.TokensOn(t.Context(), "a", at); err != nil || got != want {
			t.Errorf("at %v: %d tokens, %v; want %d", at, got, err, want)
		}
	}
	midnight := noon.Add(12 * time.Hour)
	expect(midnight.Add(-time.Second).In(time.FixedZone("east", 7200)), 20)
	expect(midnight, 0)
	if err := db.AppendJournal(t.Context(), JournalEntry{Run: "1", Number: 1, Sealed: []byte("step"), Tokens: 7, At: midnight}); err != nil {
		t.Fatal(err)
	}
	expect(midnight, 7)
	if run, _ := db.Run(t.Context(), "1"); run.Tokens != 17 {
		t.Errorf("the run has used %d tokens", run.Tokens)
	}
}

func TestRunsOutliveTheirStackUntilPurged(t *testing.T) {
	db := withRuns(t, Run{ID: "1", Stack: "a"}, Run{ID: "2", Stack: "a", Continues: "1"}, Run{ID: "3", Stack: "b"})
	if err := errors.Join(db.DeleteStack(t.Context(), "a"), db.PutStack(t.Context(), Stack{Name: "b", Source: []byte("{ }")})); err != nil {
		t.Fatal(err)
	}
	for stack, want := range map[string]int{"a": 0, "b": 1} {
		if queue, err := db.Unfinished(t.Context(), stack); err != nil || len(queue) != want {
			t.Errorf("the queue of %s is %v, %v", stack, queue, err)
		}
	}
	if err := db.AddRun(t.Context(), Run{ID: "late", Stack: "a", Task: []byte("task")}); !errors.Is(err, ErrNoStack) {
		t.Errorf("a run for a removed stack gave %v", err)
	}
	expectRuns(t, db, "3", "2", "1")
	if found, err := db.PurgeRuns(t.Context(), "a"); !found || err != nil {
		t.Errorf("purging gave %t, %v", found, err)
	}
	expectRuns(t, db, "3")
}
