package state

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"sleevedock/observe"
)

const crashPathVariable = "DOCK_TEST_CRASH_STATE"

// callUntilKilled is the child's part. It prints each number that Record or a follower gets.
func callUntilKilled(t *testing.T, path string) {
	db := openDB(t, path)
	log := openLog(t, db)
	check(t, db.PutStack(t.Context(), Stack{Name: "triage", Source: []byte("name: triage"), AppliedAt: time.Now()}))
	check(t, db.PutKey(t.Context(), Key{Name: "token", Box: []byte("box"), SetAt: time.Now()}))
	hung := log.Record(observe.Event{Kind: observe.CallStart, Stack: "triage", Tool: "hangs"})
	go func() {
		for e := range log.Events(t.Context(), observe.Query{After: hung, Follow: true}) {
			fmt.Println("followed", e.Seq)
		}
	}()
	for range 50_000 {
		start := log.Record(observe.Event{Kind: observe.CallStart, Stack: "triage"})
		time.Sleep(100 * time.Microsecond)
		fmt.Println("recorded", log.Record(observe.Event{Kind: observe.CallEnd, Stack: "triage", Call: start, Outcome: observe.OK}))
	}
}

// crash kills a child in the middle of its calls, and returns the highest numbers it saw.
func crash(t *testing.T, path string) (recorded, followed int64) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), crashPathVariable+"="+path)
	child.Stderr = os.Stderr
	out, err := child.StdoutPipe()
	check(t, err)
	check(t, child.Start())
	seen := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		var by string
		var seq int64
		if _, err := fmt.Sscan(lines.Text(), &by, &seq); err != nil {
			t.Fatalf("the child said %q", lines.Text())
		}
		if by == "recorded" {
			recorded = seq
			continue
		}
		followed = seq
		if seen++; seen == 500 {
			check(t, child.Process.Kill())
		}
	}
	if exit, ok := errors.AsType[*exec.ExitError](child.Wait()); !ok || exit.Exited() {
		t.Fatalf("the child was not killed: %v", child.ProcessState)
	}
	return recorded, followed
}

func TestCrash(t *testing.T) {
	if path := os.Getenv(crashPathVariable); path != "" {
		callUntilKilled(t, path)
		return
	}
	path := newPath(t)
	var recorded, followed [3]int64
	for i := range recorded {
		recorded[i], followed[i] = crash(t, path)
	}

	db := openDB(t, path)
	stacks, stacksErr := db.Stacks(t.Context())
	keys, keysErr := db.Keys(t.Context())
	if len(stacks) != 1 || len(keys) != 1 {
		t.Errorf("%d stacks and %d keys survived: %v", len(stacks), len(keys), errors.Join(stacksErr, keysErr))
	}

	var previous int64
	var crashes, hung int
	open := make(map[int64]bool)
	for _, e := range collect(t, openLog(t, db), observe.Query{Stack: "triage"}) {
		switch e.Kind {
		case observe.Gap:
			if previous < followed[crashes] || e.Seq <= recorded[crashes] {
				t.Errorf("a gap from %d to %d, after %d was followed and %d recorded", previous, e.Seq, followed[crashes], recorded[crashes])
			}
			crashes++
		case observe.CallStart:
			open[e.Seq] = true
		case observe.CallEnd:
			if !open[e.Call] {
				t.Errorf("%+v ends no open call", e)
			}
			delete(open, e.Call)
			if e.Tool == "hangs" && e.Outcome == observe.Unknown {
				hung++
			}
		}
		if e.Kind != observe.Gap && e.Seq != previous+1 {
			t.Errorf("event %d follows %d with no gap", e.Seq, previous)
		}
		previous = e.Seq
	}
	if crashes != 3 || hung != 3 || len(open) != 0 {
		t.Errorf("%d gaps, %d hung calls ended as unknown, %d calls still open; want 3, 3, 0", crashes, hung, len(open))
	}
}
