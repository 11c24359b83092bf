package state

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"sleevedock/observe"
)

func openLog(t testing.TB, db *DB) *observe.Log {
	t.Helper()
	log, err := observe.Open(db, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(func() { check(t, log.Close()) })
	return log
}

func collect(t testing.TB, log *observe.Log, q observe.Query) (events []observe.Event) {
	t.Helper()
	for e, err := range log.Events(t.Context(), q) {
		check(t, err)
		events = append(events, e)
	}
	return events
}

// store appends events as a log would that then stopped cleanly.
func store(t testing.TB, db *DB, events []observe.Event) {
	t.Helper()
	check(t, db.AppendEvents(t.Context(), events, observe.Checkpoint{Last: events[len(events)-1].Seq}))
}

func callEnd(seq int64, stack string) observe.Event {
	return observe.Event{
		Seq: seq, Time: time.Unix(1_800_000_000, seq).UTC(), Kind: observe.CallEnd, Stack: stack, Server: "github", Tool: "list_issues",
		Caller: "cli", Call: seq - 1, Outcome: observe.OK, Duration: observe.Duration(time.Millisecond), ArgumentBytes: 100, ResultChars: 5000,
	}
}

func callEnds(first, last int64) (events []observe.Event) {
	for seq := first; seq <= last; seq++ {
		events = append(events, callEnd(seq, "triage"))
	}
	return events
}

func TestBatchKeepsEveryFieldOfAnEvent(t *testing.T) {
	e := observe.Event{Time: time.Unix(1, 2).UTC()}
	for field, value := range reflect.ValueOf(&e).Elem().Fields() {
		switch {
		case value.CanInt():
			value.SetInt(int64(1000 + field.Index[0]))
		case value.Kind() == reflect.String:
			value.SetString("é" + field.Name)
		case value.Kind() == reflect.Bool:
			value.SetBool(true)
		}
	}
	batch := encodeBatch([]observe.Event{e})
	if got, err := decodeBatch(nil, batch, ""); err != nil || !slices.Equal(got, []observe.Event{e}) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, e)
	}
	for n := 1; n < len(batch); n++ {
		if _, err := decodeBatch(nil, batch[:n], ""); !errors.Is(err, errDamagedBatch) {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
}

func TestQueriesAgreeWithFilteringAList(t *testing.T) {
	db := openDB(t, newPath(t))
	random := rand.New(rand.NewPCG(3, 4))
	var all []observe.Event
	var seq int64
	for range 24 {
		from := len(all)
		for range []int{1, 2, 30, batchSize + 1}[random.IntN(4)] {
			seq += 1 + random.Int64N(2)
			e := callEnd(seq, []string{"a", "a", "b"}[random.IntN(3)])
			switch random.IntN(500) {
			case 0:
				e.Stack = "rare"
			case 1:
				e.Stack, e.Kind = "", observe.Gap
			}
			all = append(all, e)
		}
		store(t, db, all[from:])
		store(t, db, all[from:]) // as after a commit in doubt
	}
	log := openLog(t, db)
	for _, stack := range []string{"", "a", "rare", "absent"} {
		for _, after := range []int64{0, seq / 2, seq - 1, seq, seq + 9} {
			for _, last := range []int{0, 1, 7, 1500, 1 << 30} {
				want := slices.DeleteFunc(slices.Clone(all), func(e observe.Event) bool {
					return e.Seq <= after || stack != "" && e.Stack != stack && e.Kind != observe.Gap
				})
				if last > 0 {
					want = want[max(0, len(want)-last):]
				}
				q := observe.Query{Stack: stack, After: after, Last: last}
				if got := collect(t, log, q); !slices.Equal(got, want) {
					t.Errorf("%+v: got %d events, want %d", q, len(got), len(want))
				}
			}
		}
	}
}

func TestRetentionBoundsTheFileAndTellsAReaderLeftBehind(t *testing.T) {
	db := openDB(t, newPath(t))
	db.retention = 1000
	var pages [2]int
	for i := range int64(40) {
		store(t, db, callEnds(i*500+1, i*500+500))
		check(t, db.readers.QueryRow(`PRAGMA page_count`).Scan(&pages[i/20]))
	}
	var indexed int
	check(t, db.readers.QueryRow(`SELECT count(*) FROM event_stacks`).Scan(&indexed))
	if pages[1] > pages[0]+2 || indexed != 2 {
		t.Errorf("the file grew from %d to %d pages, with %d batches indexed", pages[0], pages[1], indexed)
	}
	log, kept := openLog(t, db), callEnds(19001, 20000)
	for _, after := range []int64{0, 19000} {
		if got := collect(t, log, observe.Query{After: after}); !slices.Equal(got, kept) {
			t.Errorf("after %d: got %d events, want the newest 1000", after, len(got))
		}
	}
	got := collect(t, log, observe.Query{After: 18999})
	if got[0].Kind != observe.Gap || got[0].Seq != 19000 || !slices.Equal(got[1:], kept) {
		t.Errorf("a reader left behind got %d events, starting with %+v", len(got), got[0])
	}
}

func TestFullDiskLosesNothingOnceItHasRoom(t *testing.T) {
	db := openDB(t, newPath(t))
	log := openLog(t, db)
	limitPages := func(n int) {
		_, err := db.writer.Exec(fmt.Sprint("PRAGMA max_page_count = ", n))
		check(t, err)
	}
	limitPages(1) // SQLite raises this to the present size
	for _, e := range callEnds(1, 3000) {
		log.Record(e)
	}
	var last error
	for _, last = range log.Events(t.Context(), observe.Query{}) {
	}
	if last == nil {
		t.Error("a reader was not told that the disk is full")
	}
	limitPages(1 << 20)
	check(t, log.Close())
	if got := collect(t, log, observe.Query{}); len(got) != 3000 || got[2999].Seq != 3000 {
		t.Errorf("got %d events", len(got))
	}
}
