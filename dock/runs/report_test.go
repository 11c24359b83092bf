package runs

import (
	"errors"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/dock/sleeve/model"
	"sleevedock/dock/state"
)

// reportsOf starts and stops a queue whose every report ends with outcome.
func reportsOf(l *Ledger, outcome error) (rejections []bool) {
	q := l.NewQueue("s", nil, func(_ api.Run, keyRejected bool) error {
		rejections = append(rejections, keyRejected)
		return outcome
	})
	q.Start()
	q.Pause(0)
	return rejections
}

func endUnreported(t *testing.T, l *Ledger) {
	q := queueOf(l, nil)
	must(t, q.end(submit(t, q, Request{Task: "task"}).ID, "", model.ErrKeyRejected))
}

func TestAnEndIsReportedUntilThatSucceeds(t *testing.T) {
	l := newLedger(t)
	endUnreported(t, l)
	down, up, after := reportsOf(l, errors.New("the webhook is down")), reportsOf(l, nil), reportsOf(l, nil)
	if len(down) == 0 || len(up) != 1 || !up[0] || len(after) != 0 {
		t.Errorf("three starts reported %v, %v and %v", down, up, after)
	}
}

func TestAReportOutlivesAnApplyButNotItsStack(t *testing.T) {
	l, stack := newLedger(t), state.Stack{Name: "s", Source: []byte("{}")}
	endUnreported(t, l)
	must(t, l.DB.PutStack(t.Context(), stack))
	if got := reportsOf(l, nil); len(got) != 1 {
		t.Errorf("after an apply, reported %v", got)
	}
	endUnreported(t, l)
	must(t, l.DB.DeleteStack(t.Context(), "s"))
	must(t, l.DB.PutStack(t.Context(), stack))
	if got := reportsOf(l, nil); len(got) != 0 {
		t.Errorf("a later stack of that name reported %v", got)
	}
}
