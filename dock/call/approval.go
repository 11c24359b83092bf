package call

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"sleevedock/observe"
	"sleevedock/sealing"
)

// An Approval is a call that waits for a person's decision.
type Approval struct {
	ID              string
	Stack, Server   string
	Tool            string // the server's own name for it, as in events
	Caller, Run     string
	Arguments       json.RawMessage // masked, and otherwise what the server will get
	Since, Deadline time.Time
}

// ErrNotWaiting means that no call waits under an id: it never did, or its wait has ended.
var ErrNotWaiting = errors.New("no call is waiting under that id")

// Approvals returns the calls that are waiting, in the order that they began to.
func (p *Path) Approvals() []Approval {
	masker := p.table.Load().config.Masker
	var approvals []Approval
	for _, w := range p.desk.list() {
		approvals = append(approvals, w.masked(masker))
	}
	return approvals
}

// Decide lets a waiting call run, or denies it. The name of whoever decides
// goes into an event; the reason for a denial goes only to the caller.
func (p *Path) Decide(id string, allow bool, by, reason string) error {
	v := verdict{decision: observe.Approved, by: by}
	if !allow {
		v.decision = observe.Refused
		v.refusal = &refusal{observe.Denied, "it needs approval, and a person refused it. " + cmp.Or(reason, "They gave no reason.")}
	}
	if !p.desk.decide(id, v) {
		return ErrNotWaiting
	}
	return nil
}

// approve holds a call until it is decided, and returns where it leads by then.
func (p *Path) approve(ctx context.Context, t *table, shown route, request Request, event observe.Event) (*table, route) {
	// Nobody is asked about a call that would be denied all the same.
	if !shown.readOnly && p.guard.stops(ctx, shown, request) {
		shown.refusal = &refusal{observe.Denied, repeatReason}
		return t, shown
	}
	if shown.refusal = p.await(ctx, t.config, p.newWait(t.config, shown, request), request.OnWait, event); shown.refusal != nil {
		return p.table.Load(), shown
	}

	t, now := p.resolve(ctx, request.Tool)
	now.refusal = now.check(request, t.config.Masker)
	if now.refusal == nil && (now.server.Client != shown.server.Client || now.tool != shown.tool) {
		now.refusal = &refusal{observe.Denied, "server " + shown.server.Name + " was given new settings or keys while the call waited, " +
			"so the approval does not hold; make the call again"}
	}
	return t, now
}

// await returns nil once the call is approved, and that is on the disk.
func (p *Path) await(ctx context.Context, config Config, w *wait, onWait func(Approval), event observe.Event) *refusal {
	if err := p.desk.add(w); err != nil {
		return &refusal{observe.NotSent, err.Error()}
	}
	began := time.Now()
	event.Kind = observe.ApprovalWait
	p.events.Record(event)
	for _, tell := range []func(Approval){config.OnApproval, onWait} {
		if tell != nil && began.Before(w.Deadline) {
			tell(w.masked(config.Masker))
		}
	}

	v := p.desk.await(ctx, w)
	event.Kind, event.Reason, event.Caller = observe.ApprovalEnd, string(v.decision), v.by
	event.Duration = observe.Duration(time.Since(began))
	if v.refusal != nil {
		p.events.Record(event)
		if v.decision == observe.TimedOut && config.OnLapse != nil {
			config.OnLapse(w.masked(config.Masker))
		}
		return v.refusal
	}
	err := p.events.Commit(ctx, event)
	switch {
	case ctx.Err() != nil:
		return callerLeft.refusal
	case err != nil:
		return &refusal{observe.NotSent, "its approval could not be recorded: " + err.Error()}
	}
	return nil
}

func (p *Path) newWait(config Config, route route, request Request) *wait {
	since := cmp.Or(request.Since, time.Now())
	return &wait{decided: make(chan verdict, 1), Approval: Approval{
		ID: p.approvalID(route, request), Stack: p.stack, Server: route.server.Name, Tool: route.eventName,
		Caller: request.Caller, Run: request.Run, Arguments: request.Arguments,
		Since: since, Deadline: since.Add(config.ApprovalTimeout),
	}}
}

const approvalIDBytes = 5

// approvalID is the same for a named call after a restart, and differs for any other tool or arguments.
func (p *Path) approvalID(route route, request Request) string {
	call := (&flight{target: route.target(request), arguments: request.Arguments}).key()
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %q %x",
		p.stack, request.Run, cmp.Or(request.ID, rand.Text()), request.Since.Unix(), call.target, call.digest))
	return hex.EncodeToString(digest[:approvalIDBytes])
}

// masked hides the stack's keys and nothing else: text that only looks like a
// credential could otherwise hide what a call does from the person who approves it.
func (w *wait) masked(masker *sealing.Masker) Approval {
	approval := w.Approval
	approval.Arguments = (&copier{masker: masker}).appendValue(nil, w.Arguments)
	if _, spansMembers := masker.FindSecret(approval.Arguments); spansMembers {
		approval.Arguments = appendQuoted(nil, masker.MaskBytes(approval.Arguments))
	}
	if len(approval.Arguments) == 0 {
		approval.Arguments = json.RawMessage("{}")
	}
	return approval
}
