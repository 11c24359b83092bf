package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

const (
	methodElicit = "elicitation/create"
	// answerWindow is how long after its first question a call may still wait for a person.
	answerWindow = 15 * time.Minute
	// maxQuestions bounds the questions of one call, and maxRounds its continuations.
	maxQuestions = 32
	maxRounds    = 10
	maxQuestion  = 256 << 10
)

var (
	errNoInput    = errors.New("the tool stopped to ask for input, which the dock cannot give")
	errUnanswered = fmt.Errorf("nobody answered within %s", answerWindow)
)

// admits counts a question that may be put to the caller: a form, within the limits.
func (f *flight) admits(method string, params []byte) bool {
	mode := gjson.GetBytes(params, "mode")
	if f.Elicit == nil || method != methodElicit || mode.Exists() && mode.Str != "form" ||
		len(params) > maxQuestion || jsontext.Value(params).Kind() != '{' {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.questions++; f.questions == 1 {
		f.answerBy = time.Now().Add(answerWindow)
	}
	return f.questions <= maxQuestions && time.Now().Before(f.answerBy)
}

// ask puts an admitted question to the caller, with the call's clock stopped, and returns the ElicitResult.
func (f *flight) ask(ctx context.Context, params []byte) ([]byte, error) {
	defer f.stopClock()()
	ctx, cancel := context.WithDeadlineCause(ctx, f.answerBy, errUnanswered)
	defer cancel()
	answer, err := f.Elicit(ctx, params)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	}
	return compactObject(answer)
}

// relay takes a server's request to the caller whose call it belongs to, and reports whether there is one who can answer.
func (s *session) relay(request *incoming, via int64) (relayed bool) {
	s.flights.with(via, func(f *flight) {
		if relayed = f.admits(request.method, request.params); !relayed {
			return
		}
		id, params := bytes.Clone(request.id), bytes.Clone(request.params)
		ctx, cancel := context.WithCancel(f.ctx)
		f.asked = append(f.asked, question{id: string(id), withdraw: cancel})
		f.helpers.Go(func() {
			defer cancel()
			switch answer, err := f.ask(ctx, params); {
			case err == nil:
				s.owe(id, `"result":`+string(answer))
			case ctx.Err() == nil || f.ctx.Err() != nil: // one that the server withdrew gets no answer
				s.owe(id, `"result":{"action":"cancel"}`)
			}
		})
	})
	return relayed
}

// A question is a server's request that was put to a caller.
type question struct {
	id       string
	withdraw context.CancelFunc
}

// withdraw ends the question that the server asked under id.
func (t *flights) withdraw(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.byID {
		for _, q := range f.asked {
			if q.id == id {
				q.withdraw()
			}
		}
	}
}

// prepareRound answers an input_required result, so that the next send continues the call.
func (f *flight) prepareRound(result []byte) error {
	requests, state := gjson.GetBytes(result, "inputRequests"), gjson.GetBytes(result, "requestState")
	if f.Elicit == nil {
		return errNoInput
	}
	if f.rounds++; f.rounds > maxRounds {
		return fmt.Errorf("the tool stopped to ask for input over %d times, which is the limit", maxRounds)
	}
	responses, err := f.askAll(requests)
	if err != nil {
		return err
	}
	f.continuation = nil
	if len(responses) > 0 {
		f.continuation = fmt.Appendf(nil, `,"inputResponses":{%s}`, bytes.Join(responses, []byte(",")))
	}
	if state.Str != "" {
		f.continuation = fmt.Appendf(f.continuation, `,"requestState":%s`, state.Raw)
	}
	if f.continuation == nil {
		return errNoInput // the very same request again would be a repeat
	}
	return nil
}

// askAll returns the members of inputResponses. It asks nothing unless it can ask everything.
func (f *flight) askAll(requests gjson.Result) (responses [][]byte, err error) {
	if !requests.IsObject() {
		return nil, nil
	}
	for _, request := range requests.ForEach {
		if !f.admits(request.Get("method").Str, []byte(request.Get("params").Raw)) {
			return nil, errNoInput
		}
	}
	for name, request := range requests.ForEach {
		answer, err := f.ask(f.ctx, []byte(request.Get("params").Raw))
		if err != nil {
			return nil, fmt.Errorf("the tool stopped to ask for input, and got none: %w", err)
		}
		responses = append(responses, fmt.Appendf(nil, "%s:%s", name.Raw, answer))
	}
	return responses, nil
}
