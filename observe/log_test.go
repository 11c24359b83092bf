package observe

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

func openLog(t testing.TB, store Store) *Log {
	t.Helper()
	l, err := Open(store, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func collect(t *testing.T, l *Log, q Query) (events []Event) {
	t.Helper()
	for e, err := range l.Events(t.Context(), q) {
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, e)
	}
	return events
}

func TestEventsShareATimelyCommitAndAnIdleLogMakesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		l := openLog(t, store)
		_, before := store.counts()
		// A steady trickle must not put the first event's commit off.
		for range 9 {
			l.Record(Event{Kind: CallEnd})
			time.Sleep(11 * time.Millisecond)
		}
		if events, commits := store.counts(); events == 0 || commits != before+1 {
			t.Errorf("within 100 ms: %d events in %d commits", events, commits-before)
		}
		time.Sleep(time.Hour)
		if events, commits := store.counts(); events != 9 || commits != before+2 {
			t.Errorf("after an hour: %d events in %d commits, want 9 in 2", events, commits-before)
		}
		if _, waiting := l.nextCommit(); waiting {
			t.Error("an idle log runs a timer")
		}
	})
}

func TestEventsIncludesWhatWasJustRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openLog(t, &memoryStore{})
		began := time.Now()
		seq := l.Record(Event{Kind: CallStart, Tool: strings.Repeat("€", 1<<20)})
		got := collect(t, l, Query{})
		if len(got) != 1 || got[0].Seq != seq || !got[0].Time.Equal(began) || time.Since(began) != 0 {
			t.Fatalf("got %d events after %v", len(got), time.Since(began))
		}
		if tool := got[0].Tool; len(tool) > maxName+len("…") || !utf8.ValidString(tool) {
			t.Errorf("an overlong name became %q", tool)
		}
	})
}

func TestSlowFollowerSeesEachEventOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := openLog(t, &memoryStore{})
		for range 5 {
			l.Record(Event{Kind: CallEnd})
		}
		next := make(chan int64)
		go func() {
			want := int64(4)
			for e, err := range l.Events(t.Context(), Query{Last: 2, Follow: true}) {
				if err != nil || e.Seq != want {
					t.Errorf("got event %d, %v; want %d", e.Seq, err, want)
					break
				}
				want++
				time.Sleep(time.Minute)
			}
			next <- want
		}()
		synctest.Wait()
		began := time.Now()
		for range 1000 {
			l.Record(Event{Kind: CallEnd})
			time.Sleep(time.Second)
		}
		if err := l.Close(); err != nil || time.Since(began) != 1000*time.Second {
			t.Errorf("closed with %v after %v", err, time.Since(began))
		}
		if got := <-next; got != 1006 {
			t.Errorf("the follower stopped before event %d", got)
		}
	})
}

func TestFollowerEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var last error
		for _, last = range openLog(t, &memoryStore{}).Events(ctx, Query{Follow: true}) {
		}
		if !errors.Is(last, context.DeadlineExceeded) {
			t.Errorf("ended with %v", last)
		}
	})
}

func TestCleanStopEndsOpenCallsAndLeavesNoGap(t *testing.T) {
	store := &memoryStore{}
	l := openLog(t, store)
	start := l.Record(Event{Kind: CallStart, Tool: "shell"})
	if err := l.Close(); err != nil {
		t.Fatal(err)
	}
	if seq := l.Record(Event{Kind: CallEnd, Call: start, Outcome: OK}); seq != 0 {
		t.Errorf("a closed log gave out number %d", seq)
	}
	l = openLog(t, store)
	l.Record(Event{Kind: CallStart})
	got := collect(t, l, Query{})
	if len(got) != 3 || got[1].Call != start || got[1].Outcome != Unknown || got[1].Tool != "shell" || got[2].Seq != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestCrashEndsACallThatWaitedForApprovalAsNotSent(t *testing.T) {
	store := &memoryStore{}
	l := openLog(t, store)
	waiting, approved := l.Record(Event{Kind: CallStart}), l.Record(Event{Kind: CallStart})
	l.Record(Event{Kind: ApprovalWait, Call: waiting})
	l.Record(Event{Kind: ApprovalWait, Call: approved})
	if err := l.Commit(t.Context(), Event{Kind: ApprovalEnd, Call: approved, Reason: string(Approved)}); err != nil {
		t.Fatal(err)
	}
	store.fail(syscall.EIO)
	if err := l.Commit(t.Context(), Event{Kind: ApprovalEnd, Call: waiting, Reason: string(Approved)}); !errors.Is(err, syscall.EIO) {
		t.Errorf("Commit returned %v", err)
	}
	_ = l.Close()
	store.fail(nil)
	got := collect(t, openLog(t, store), Query{Last: 2})
	if got[0].Call != waiting || got[0].Outcome != NotSent || got[1].Call != approved || got[1].Outcome != Unknown {
		t.Errorf("the log ends with %+v", got)
	}
}

func TestFailingDiskBoundsMemoryAndLeavesAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		l := openLog(t, store)
		store.fail(syscall.ENOSPC)
		start := l.Record(Event{Kind: CallStart})
		for range queueLimit + 41 {
			l.Record(Event{Kind: CallEnd, Outcome: Denied})
		}
		l.Record(Event{Kind: CallEnd, Call: start, Outcome: OK})
		var last error
		for _, last = range l.Events(t.Context(), Query{}) {
		}
		if !errors.Is(last, syscall.ENOSPC) {
			t.Errorf("a reader was told %v", last)
		}

		store.fail(nil)
		time.Sleep(2 * retryDelay)
		if events, _ := store.counts(); events != queueLimit+2 {
			t.Errorf("%d events were kept, want %d", events, queueLimit+2)
		}
		got := collect(t, l, Query{Last: 2})
		if got[0].Call != start || got[0].Outcome != OK || got[1].Kind != Gap || got[1].Lost != 42 {
			t.Errorf("the log ends with %+v, want the kept call's end and a gap of 42", got)
		}
	})
}

func TestNumbersThatNeverReachedTheDiskAreNotReused(t *testing.T) {
	store := &memoryStore{}
	l := openLog(t, store)
	store.fail(syscall.EIO)
	var highest int64
	for range queueCeiling + 10 {
		highest = max(highest, l.Record(Event{Kind: CallEnd, Call: 1}))
	}
	if err := l.Close(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Close returned %v", err)
	}
	store.fail(nil)
	if got := collect(t, openLog(t, store), Query{}); len(got) != 1 || got[0].Kind != Gap || got[0].Seq <= highest {
		t.Errorf("got %+v, want a gap numbered above %d", got, highest)
	}
}
