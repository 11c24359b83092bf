package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

const methodElicit = "elicitation/create"

var (
	errQuestions = fmt.Errorf("the client has %d questions unanswered", maxQuestions)
	errNoAnswer  = fmt.Errorf("the client did not answer in %v", answerWait)
	errRefused   = errors.New("the client could not put the question")
)

// A question is a server's elicitation, waiting for the client's answer.
type question struct {
	id      string // unguessable, as other clients may hold the same token
	params  jsontext.Value
	answers chan jsontext.Value // takes one; anything but an object stands for an error
	session *session            // who was asked on a stream
	trips   *roundTrips         // or else, the call that waits
}

func newQuestion(params json.RawMessage) *question {
	return &question{id: rand.Text(), params: jsontext.Value(params), answers: make(chan jsontext.Value, 1)}
}

// await needs no clock of its own: the path ends ctx when the time to answer is up.
func (q *question) await(ctx context.Context) (json.RawMessage, error) {
	select {
	case answer := <-q.answers:
		if answer.Kind() != '{' {
			return nil, errRefused
		}
		return encode(answer), nil // on one line
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (t *tenant) pose(q *question) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.questions) >= maxQuestions {
		return errQuestions
	}
	t.questions[q.id] = q
	return nil
}

// takeQuestion removes and returns a question that was put to a session, or to
// none if that is nil. So a question is answered once at most.
func (t *tenant) takeQuestion(id string, asked *session) *question {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.questions[id]
	if q == nil || q.session != asked {
		return nil
	}
	delete(t.questions, id)
	return q
}

// elicitOnStream asks as revisions before 2026-07-28 do: by a request on the
// call's stream, whose response comes in a POST of its own.
func (x *exchange) elicitOnStream(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
	q := newQuestion(params)
	q.session = x.session
	if err := x.tenant.pose(q); err != nil {
		return nil, err
	}
	if err := x.reply.send(encode(outgoing[jsontext.Value]{"2.0", q.id, methodElicit, q.params})); err != nil {
		x.tenant.takeQuestion(q.id, q.session)
		return nil, err
	}
	answer, err := q.await(ctx)
	if x.tenant.takeQuestion(q.id, q.session) != nil {
		_ = x.reply.send(notification(methodCancelled, map[string]string{"requestId": q.id})) // so that its dialog closes
	}
	return answer, err
}

func (x *exchange) takeAnswer() {
	if q := x.tenant.takeQuestion(gjson.ParseBytes(x.ID).Str, x.session); q != nil {
		q.answers <- x.Result
	}
}
