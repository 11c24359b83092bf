package fleet

import (
	"context"
	"errors"
	"time"

	"sleevedock/dock/link"
)

const (
	answerTimeout = 15 * time.Second
	// A test has 30 seconds once its package is installed, and the dock gives up after two minutes.
	testTimeout = 2*time.Minute + answerTimeout
	// Each step of a sign-in is several requests to an issuer.
	signInTimeout = time.Minute
)

// ErrOffline means that the dock is not linked, so the question was not sent.
var ErrOffline = errors.New("the dock is offline")

// ask relays one question. Any error but [ErrOffline] and the caller's own is a [*link.Fault],
// which is for the person who asked and not for the log: it may quote the dock.
func ask[Q, A any](ctx context.Context, f *Fleet, dockID string, method link.Method[Q, A], question Q, timeout time.Duration) (answer A, err error) {
	dock := f.linkTo(dockID)
	if dock == nil {
		return answer, ErrOffline
	}
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answer, err = method.Ask(waiting, dock, question)
	if _, isFault := errors.AsType[*link.Fault](err); err == nil || isFault || ctx.Err() != nil {
		return answer, err
	}
	const check = "it may have acted, so check before trying again"
	switch {
	case errors.Is(err, link.ErrClosed):
		err = &link.Fault{Message: "the dock's link broke before it answered", Remedy: check}
	case waiting.Err() != nil:
		err = &link.Fault{Message: "the dock did not answer in time", Remedy: check}
	default:
		err = &link.Fault{Message: err.Error()}
	}
	return answer, err
}

// Details returns a stack's faults in words.
func (f *Fleet) Details(ctx context.Context, dockID string, question link.DetailsRequest) (link.StackDetails, error) {
	return ask(ctx, f, dockID, link.Details, question, answerTimeout)
}

// Test has the dock start one server of a spec and list its tools.
func (f *Fleet) Test(ctx context.Context, dockID string, question link.TestRequest) (link.TestResult, error) {
	return ask(ctx, f, dockID, link.Test, question, testTimeout)
}

// Tools returns a running server's whole list.
func (f *Fleet) Tools(ctx context.Context, dockID string, question link.ToolsRequest) (link.ToolList, error) {
	return ask(ctx, f, dockID, link.Tools, question, answerTimeout)
}

// StartRun gives a sleeve a task.
func (f *Fleet) StartRun(ctx context.Context, dockID string, question link.StartRunRequest) (link.Run, error) {
	return ask(ctx, f, dockID, link.StartRun, question, answerTimeout)
}

// Runs returns the dock's newest runs.
func (f *Fleet) Runs(ctx context.Context, dockID string, question link.RunsRequest) (link.RunList, error) {
	return ask(ctx, f, dockID, link.Runs, question, answerTimeout)
}

// Answer returns a run as it stands, with its answer once it has one.
func (f *Fleet) Answer(ctx context.Context, dockID string, question link.RunRequest) (link.RunAnswer, error) {
	return ask(ctx, f, dockID, link.Answer, question, answerTimeout)
}

// CancelRun stops a run.
func (f *Fleet) CancelRun(ctx context.Context, dockID string, question link.RunRequest) (link.Run, error) {
	return ask(ctx, f, dockID, link.CancelRun, question, answerTimeout)
}

// Approvals returns the calls that wait for a decision.
func (f *Fleet) Approvals(ctx context.Context, dockID string, question link.ApprovalsRequest) (link.ApprovalList, error) {
	return ask(ctx, f, dockID, link.Approvals, question, answerTimeout)
}

// Decide approves or denies a waiting call.
func (f *Fleet) Decide(ctx context.Context, dockID string, question link.Decision) (link.Approval, error) {
	return ask(ctx, f, dockID, link.Decide, question, answerTimeout)
}

// BeginSignIn has the dock start a sign-in to a server.
func (f *Fleet) BeginSignIn(ctx context.Context, dockID string, question link.BeginSignInRequest) (link.Consent, error) {
	return ask(ctx, f, dockID, link.BeginSignIn, question, signInTimeout)
}

// FinishSignIn has the dock redeem the code that a browser brought back.
func (f *Fleet) FinishSignIn(ctx context.Context, dockID string, question link.FinishSignInRequest) (link.Done, error) {
	return ask(ctx, f, dockID, link.FinishSignIn, question, signInTimeout)
}

// SignOut has the dock revoke and forget a server's sign-in.
func (f *Fleet) SignOut(ctx context.Context, dockID string, question link.ServerName) (link.Done, error) {
	return ask(ctx, f, dockID, link.SignOut, question, signInTimeout)
}

// Check has the dock look up a spec's servers.
func (f *Fleet) Check(ctx context.Context, dockID string, question link.CheckRequest) (link.FindingList, error) {
	return ask(ctx, f, dockID, link.Check, question, testTimeout)
}

// ToolChanges returns how a server's tools differ from those pinned.
func (f *Fleet) ToolChanges(ctx context.Context, dockID string, question link.ServerName) (link.ToolChangeList, error) {
	return ask(ctx, f, dockID, link.ToolChanges, question, answerTimeout)
}

// AcceptTools pins changed tools.
func (f *Fleet) AcceptTools(ctx context.Context, dockID string, question link.AcceptToolsRequest) (link.Done, error) {
	return ask(ctx, f, dockID, link.AcceptTools, question, answerTimeout)
}
