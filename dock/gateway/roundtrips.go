package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sleevedock/dock/call"
)

// A roundTrips is a call whose client speaks 2026-07-28 and can answer questions.
// There a question ends the request, and the client repeats it with the answer.
// The call must not be made twice, so it runs on by itself and the repeat rejoins it.
type roundTrips struct {
	*toolCall
	tenant    *tenant
	cancel    context.CancelCauseFunc
	questions chan *question
	ended     chan struct{}
	result    call.Result // set before ended closes
	abandon   *time.Timer // runs while the client is away
}

// questionKey names the only question of a round trip.
const questionKey = "question"

type inputRequest struct {
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
}

type inputRequired struct {
	ResultType    string                  `json:"resultType"`
	InputRequests map[string]inputRequest `json:"inputRequests"`
	RequestState  string                  `json:"requestState"`
}

func (x *exchange) callInRoundTrips(c *toolCall) {
	ctx, cancel := context.WithCancelCause(x.tenant.ctx)
	trips := &roundTrips{
		toolCall: c, tenant: x.tenant, cancel: cancel,
		questions: make(chan *question), ended: make(chan struct{}),
	}
	c.request.Elicit = trips.elicit
	x.tenant.workers.Go(func() {
		defer cancel(nil)
		trips.result = trips.tenant.Path.Call(ctx, c.request)
		close(trips.ended)
	})
	x.attend(trips)
}

func (trips *roundTrips) elicit(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
	q := newQuestion(params)
	q.trips = trips
	select {
	case trips.questions <- q:
		return q.await(ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// attend waits for the call's next question, or its end.
func (x *exchange) attend(trips *roundTrips) {
	for {
		select {
		case q := <-trips.questions:
			if x.ask(q) {
				return
			}
			continue
		case <-x.ctx.Done():
			trips.cancel(context.Cause(x.ctx))
			<-trips.ended
		case <-trips.ended:
		}
		x.conclude(trips.toolCall, trips.result)
		return
	}
}

// ask ends the exchange with a question, unless too many are unanswered.
func (x *exchange) ask(q *question) bool {
	t, trips := x.tenant, q.trips
	trips.abandon = time.AfterFunc(answerWait, func() { t.abandon(q) })
	if t.pose(q) != nil {
		trips.abandon.Stop()
		q.answers <- nil
		return false
	}
	asking := inputRequired{"input_required", map[string]inputRequest{questionKey: {methodElicit, q.params}}, q.id}
	if x.reply.answer(http.StatusOK, x.ID, "result", encode(asking)) != nil {
		t.abandon(q)
	}
	return true
}

// abandon ends a call whose client has not come back.
func (t *tenant) abandon(q *question) {
	if t.takeQuestion(q.id, nil) != nil {
		q.trips.cancel(errNoAnswer)
		<-q.trips.ended
		t.lose(q.trips.toolCall, q.trips.result)
	}
}

// resume rejoins the call that put a question. It never starts one.
func (x *exchange) resume() {
	q := x.tenant.takeQuestion(x.Params.RequestState, nil)
	if q == nil {
		x.refuse(invalidParams("no call waits under this requestState: it was answered already, or has expired. " +
			"The call may have run; check before making it again"))
		return
	}
	q.trips.abandon.Stop()
	q.trips.client.Store(x)
	if answer, given := x.Params.InputResponses[questionKey]; given {
		q.answers <- answer
	} else if x.ask(q) {
		return
	}
	x.attend(q.trips)
}
