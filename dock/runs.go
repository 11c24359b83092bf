package dock

import (
	"context"
	"crypto/rand"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/dock/sleeve"
	"sleevedock/dock/spec"
	"sleevedock/sealing"
)

// ask gives the sleeve a task, after the runs before it, and sends its progress.
func (s *stack) ask(ctx context.Context, request api.AskRequest, send func(api.RunUpdate) error) error {
	if strings.TrimSpace(request.Task) == "" {
		return &api.Error{Message: "the task is empty", Remedy: "say what the sleeve should do"}
	}
	ctx, cancel := s.within(ctx)
	defer cancel()
	select {
	case s.runSlot <- struct{}{}:
		defer func() { <-s.runSlot }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := s.settle(ctx, ignoreStatus); err != nil {
		return err
	}

	now := s.current()
	if now.spec.Model == nil {
		return &api.Error{Message: "stack " + s.name + " has no model, so it only serves tools", Remedy: "add `model:` to its spec"}
	}
	if fault := now.modelFault(); fault != nil {
		return fault
	}
	model := now.spec.Model
	transport := s.Dialer.Transport(model.BaseURL)
	defer transport.CloseIdleConnections()
	answer, err := sleeve.Run{
		ID:           strings.ToLower(rand.Text()[:10]),
		Task:         request.Task,
		Instructions: now.spec.Instructions,
		Path:         s.path,
		Endpoint: sleeve.Endpoint{
			Provider:  model.Provider,
			Model:     model.Name,
			BaseURL:   model.BaseURL,
			Key:       now.keys[model.Key.SecretRef].Value,
			Transport: transport,
		},
		OnStep: func(step sleeve.Step) {
			// A client that has left ends the run through ctx.
			_ = send(api.RunUpdate{Tool: now.masker.Mask(step.Tool), Outcome: step.Outcome, Duration: step.Duration})
		},
	}.Do(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return &api.Error{Message: now.masker.Mask(err.Error())}
	}
	return send(api.RunUpdate{Answer: new(now.masker.Mask(answer))})
}

// modelFault says why the stack's model cannot be given its key.
func (s setup) modelFault() *api.Error {
	model := s.spec.Model
	if model == nil || model.Key.SecretRef == "" {
		return nil
	}
	_, fault := s.keys.grant([]spec.KeyUse{{Key: model.Key.SecretRef, Optional: model.Key.Optional}}, sealing.OriginOf(model.BaseURL))
	return fault
}
