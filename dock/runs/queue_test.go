package runs

import (
	"context"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/sleeve"
	"sleevedock/dock/state"
	"sleevedock/sealing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newLedger(t *testing.T) *Ledger {
	dir := t.TempDir()
	db, err := state.Open(filepath.Join(dir, "state.db"))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	must(t, db.PutStack(t.Context(), state.Stack{Name: "s", Source: []byte("{}")}))
	identity, err := sealing.OpenIdentity(filepath.Join(dir, "identity"))
	must(t, err)
	return &Ledger{DB: db, Identity: identity, Log: slog.New(slog.DiscardHandler), Masker: func(string) *sealing.Masker { return sealing.NewMasker(nil) }}
}

func queueOf(l *Ledger, work Work) *Queue {
	return l.NewQueue("s", work, func(api.Run, bool) error { return nil })
}

func submit(t *testing.T, q *Queue, request Request) api.Run {
	t.Helper()
	run, err := q.Submit(t.Context(), request)
	must(t, err)
	return run
}

// finish works off the queue until the run has ended.
func finish(t *testing.T, l *Ledger, id string) (run api.Run) {
	t.Helper()
	q := queueOf(l, func(context.Context, *Job) (string, error) { return "answer", nil })
	q.Start()
	defer q.Pause(time.Minute)
	must(t, l.Watch(t.Context(), api.WatchRequest{Run: id, Follow: true}, nil, func(p api.RunProgress) error {
		if p.Run != nil {
			run = *p.Run
		}
		return nil
	}))
	return run
}

func TestAKeyStartsOneRun(t *testing.T) {
	q := queueOf(newLedger(t), nil)
	var callers sync.WaitGroup
	ids := make([]string, 8)
	for i := range ids {
		callers.Go(func() {
			run, _ := q.Submit(t.Context(), Request{Task: "task", Key: "k"})
			ids[i] = run.ID
		})
	}
	callers.Wait()
	for _, id := range ids {
		if id == "" || id != ids[0] {
			t.Fatalf("the runs are %q", ids)
		}
	}
	if _, err := q.Submit(t.Context(), Request{Task: "other", Key: "k"}); err == nil || !strings.Contains(err.Error(), ids[0]) {
		t.Errorf("another task with the key gave %v", err)
	}
	if submit(t, q, Request{Task: "task", Key: "k", Trigger: Scheduled}).ID == ids[0] {
		t.Error("two triggers share a key")
	}
}

func TestAFullQueueRefusesButKeepsAPlaceForTheSchedule(t *testing.T) {
	q := queueOf(newLedger(t), nil)
	for i := range mostUnfinished {
		submit(t, q, Request{Task: strconv.Itoa(i)})
	}
	if _, err := q.Submit(t.Context(), Request{Task: "one more"}); err == nil {
		t.Error("a full queue took a run")
	}
	due := Request{Task: "due", Trigger: Scheduled, SkipIfBusy: true}
	first, second := submit(t, q, due), submit(t, q, due)
	if first.State != api.RunQueued || second.State != api.RunSkipped || !strings.Contains(second.Error.Message, first.ID) {
		t.Errorf("the scheduled runs are %+v and %+v", first, second)
	}
}

func TestOnlyCrashesInARowWithoutProgressEndARun(t *testing.T) {
	for name, test := range map[string]struct {
		crashes, stepEvery int
		want               api.RunState
	}{
		"just under the limit": {mostAttempts - 1, 100, api.RunDone},
		"at the limit":         {mostAttempts, 100, api.RunFailed},
		"with progress":        {50, 10, api.RunDone},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			run := submit(t, queueOf(l, nil), Request{Task: "task"})
			for crash := 1; crash <= test.crashes; crash++ {
				// A dock that dies leaves its job unfinished.
				job, err := queueOf(l, nil).take()
				must(t, err)
				_, err = job.Begin(t.Context(), []byte("spec"))
				must(t, err)
				if crash%test.stepEvery == 0 {
					must(t, job.save(t.Context(), sleeve.Entry{}))
				}
			}
			if got := finish(t, l, run.ID); got.State != test.want {
				t.Errorf("the run is %+v", got)
			}
		})
	}
}

func TestPausesAreNotCrashesAndKeepTheFirstSpec(t *testing.T) {
	l := newLedger(t)
	run := submit(t, queueOf(l, nil), Request{Task: "task"})
	for start := range mostAttempts + 1 {
		begun := make(chan string)
		q := queueOf(l, func(ctx context.Context, job *Job) (string, error) {
			_, err := job.Begin(ctx, []byte("spec "+strconv.Itoa(start)))
			begun <- string(job.Spec())
			if err == nil {
				<-ctx.Done()
			}
			return "", ctx.Err()
		})
		q.Start()
		if spec := <-begun; start > 0 && spec != "spec 0" {
			t.Errorf("start %d has %q", start, spec)
		}
		q.Pause(time.Minute)
	}
	if got := finish(t, l, run.ID); got.Answer != "answer" {
		t.Errorf("the run is %+v", got)
	}
}

func TestRunsOfALostIdentityAreListedWithTheCause(t *testing.T) {
	l := newLedger(t)
	finish(t, l, submit(t, queueOf(l, nil), Request{Task: "task"}).ID)
	l.Identity = newLedger(t).Identity
	list, err := l.List(t.Context(), api.RunsQuery{Last: 10})
	must(t, err)
	if len(list.Runs) != 1 || !strings.Contains(list.Runs[0].Error.Message, "another identity") {
		t.Errorf("the list is %+v", list)
	}
}

func TestARunThatEndedBeforeItsFirstStepIsContinuedWithItsTask(t *testing.T) {
	q := queueOf(newLedger(t), nil)
	first := submit(t, q, Request{Task: "Label the issues."})
	must(t, q.end(first.ID, "", context.DeadlineExceeded))
	submit(t, q, Request{Task: "Try again.", Continues: first.ID})
	job, err := q.take()
	must(t, err)
	earlier, err := job.earlier(t.Context())
	if err != nil || len(earlier) != 1 || earlier[0].Kind != sleeve.Tasked || earlier[0].Task != "Label the issues." {
		t.Errorf("it continues %+v, with error %v", earlier, err)
	}
}
