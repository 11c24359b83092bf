package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// A Method is a question of type Q that has an answer of type A.
type Method[Q, A any] struct{ name string }

type handler func(ctx context.Context, dock Answerer, question json.RawMessage) (answer any, err error)

var handlers = map[string]handler{}

func define[Q, A any](name string, answer func(Answerer, context.Context, Q) (A, error)) Method[Q, A] {
	handlers[name] = func(ctx context.Context, dock Answerer, raw json.RawMessage) (any, error) {
		var question Q
		if err := json.Unmarshal(raw, &question); err != nil {
			return nil, fmt.Errorf("reading the console's request: %w", err)
		}
		return answer(dock, ctx, question)
	}
	return Method[Q, A]{name}
}

// Ask sends the question once and waits. The dock's own errors are a [*Fault]. When ctx
// ends the dock is told to stop; after that, or [ErrClosed], it may or may not have acted.
func (m Method[Q, A]) Ask(ctx context.Context, dock *ToDock, question Q) (answer A, err error) {
	raw, err := dock.ask(ctx, m.name, question)
	if err != nil {
		return answer, err
	}
	if err := json.Unmarshal(raw, &answer); err != nil {
		return answer, fmt.Errorf("reading the dock's answer: %w", err)
	}
	return answer, nil
}

// reply turns a request into the frame that answers it.
func reply(ctx context.Context, dock Answerer, request frame) frame {
	handle, known := handlers[request.Method]
	if !known {
		return faultFrame(request.ID, &Fault{Message: "this dock is too old for that request", Remedy: "upgrade the dock"})
	}
	answer, err := handle(ctx, dock, request.Body)
	if err != nil {
		return faultFrame(request.ID, err)
	}
	answered, err := newFrame(kindAnswer, request.ID, answer)
	if err != nil {
		return faultFrame(request.ID, err)
	}
	return answered
}

func faultFrame(id int64, err error) frame {
	fault := &Fault{Message: err.Error()}
	errors.As(err, &fault)
	return frame{Kind: kindAnswer, ID: id, Fault: fault}
}
