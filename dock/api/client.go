package api

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"

	"sleevedock/observe"
	"sleevedock/sealing"
)

// Names travel in the query, where no value can change the route.
func about(route, name string) string { return route + "?name=" + url.QueryEscape(name) }

// Status describes the dock and its stacks.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return exchange[Status](ctx, c, http.MethodGet, "/status", none{})
}

// Apply stores and starts a spec. It yields the stack's status as that
// changes, until each server has had its first attempt.
func (c *Client) Apply(ctx context.Context, request ApplyRequest) iter.Seq2[StackStatus, error] {
	return stream[StackStatus](ctx, c, http.MethodPut, "/stack", request)
}

// Remove stops a stack and forgets its spec.
func (c *Client) Remove(ctx context.Context, stack string, request RemoveRequest) error {
	_, err := exchange[none](ctx, c, http.MethodDelete, about("/stack", stack), request)
	return err
}

// Update refreshes a stack's runtimes and packages, and yields what came of each.
func (c *Client) Update(ctx context.Context, stack string) iter.Seq2[Update, error] {
	return stream[Update](ctx, c, http.MethodPost, about("/stack/update", stack), none{})
}

// Test starts a stack's servers afresh, and yields how far each got.
func (c *Client) Test(ctx context.Context, stack string, request TestRequest) iter.Seq2[Test, error] {
	return stream[Test](ctx, c, http.MethodPost, about("/stack/test", stack), request)
}

// Prune frees the packages and images that no stack uses.
func (c *Client) Prune(ctx context.Context) (Pruned, error) {
	return exchange[Pruned](ctx, c, http.MethodPost, "/prune", none{})
}

// Checkup has the running dock diagnose its machine.
func (c *Client) Checkup(ctx context.Context) (Checkup, error) {
	return exchange[Checkup](ctx, c, http.MethodGet, "/checkup", none{})
}

// Pair joins the dock to a console.
func (c *Client) Pair(ctx context.Context, request PairRequest) (Pairing, error) {
	return exchange[Pairing](ctx, c, http.MethodPut, "/pairing", request)
}

// Unpair leaves the console: its stacks stop, and its keys are deleted.
func (c *Client) Unpair(ctx context.Context) (Unpaired, error) {
	return exchange[Unpaired](ctx, c, http.MethodDelete, "/pairing", none{})
}

// SetKey seals key here, so that its value does not cross the socket, and stores it.
func (c *Client) SetKey(ctx context.Context, key sealing.Key) (Key, error) {
	identity, err := exchange[Identity](ctx, c, http.MethodGet, "/identity", none{})
	if err != nil {
		return Key{}, err
	}
	box, err := sealing.Seal(identity.PublicKey, key)
	if err != nil {
		return Key{}, err
	}
	return exchange[Key](ctx, c, http.MethodPut, "/key", SetKeyRequest{Box: box})
}

// Keys lists the stored keys.
func (c *Client) Keys(ctx context.Context) (KeyList, error) {
	return exchange[KeyList](ctx, c, http.MethodGet, "/keys", none{})
}

// RemoveKey deletes a key, and stops the servers that need it.
func (c *Client) RemoveKey(ctx context.Context, name string) (Key, error) {
	return exchange[Key](ctx, c, http.MethodDelete, about("/key", name), none{})
}

// Tools lists what a stack's model sees.
func (c *Client) Tools(ctx context.Context, stack string) (ToolList, error) {
	return exchange[ToolList](ctx, c, http.MethodGet, about("/stack/tools", stack), none{})
}

// Call makes one tool call, and tells waiting if it needs an approval first.
// After [ErrInterrupted] its outcome is unknown.
func (c *Client) Call(ctx context.Context, stack string, request CallRequest, waiting func(approval string)) (CallReply, error) {
	for reply, err := range stream[CallReply](ctx, c, http.MethodPost, about("/stack/call", stack), request) {
		if err != nil || reply.Approval == "" {
			return reply, err
		}
		waiting(reply.Approval)
	}
	return CallReply{}, ErrInterrupted
}

// Events yields the events that query selects, oldest first.
func (c *Client) Events(ctx context.Context, query observe.Query) iter.Seq2[observe.Event, error] {
	return stream[observe.Event](ctx, c, http.MethodGet, "/events", query)
}

// Logs yields the masked output of a stack's servers, oldest first.
func (c *Client) Logs(ctx context.Context, stack string, request LogsRequest) iter.Seq2[LogLine, error] {
	return stream[LogLine](ctx, c, http.MethodGet, about("/stack/logs", stack), request)
}

func filesRoute(stack, path string) string {
	return about("/stack/files", stack) + "&path=" + url.QueryEscape(path)
}

// CopyIn unpacks a tar stream at path in a stack's workspace.
func (c *Client) CopyIn(ctx context.Context, stack, path string, archive io.Reader) error {
	body, err := c.send(ctx, http.MethodPut, filesRoute(stack, path), archive)
	if err != nil {
		return err
	}
	return body.Close()
}

// CopyOut returns path in a stack's workspace as a tar stream.
func (c *Client) CopyOut(ctx context.Context, stack, path string) (io.ReadCloser, error) {
	return c.send(ctx, http.MethodGet, filesRoute(stack, path), nil)
}
