package docktest

import (
	"context"

	"sleevedock/dock/link"
)

// Answers holds a dock's replies. One that is nil answers with the zero value.
type Answers struct {
	Details   func(link.DetailsRequest) (link.StackDetails, error)
	Test      func(link.TestRequest) (link.TestResult, error)
	Tools     func(link.ToolsRequest) (link.ToolList, error)
	StartRun  func(link.StartRunRequest) (link.Run, error)
	Runs      func(link.RunsRequest) (link.RunList, error)
	Answer    func(link.RunRequest) (link.RunAnswer, error)
	CancelRun func(link.RunRequest) (link.Run, error)
	Approvals func(link.ApprovalsRequest) (link.ApprovalList, error)
	Decide    func(link.Decision) (link.Approval, error)

	BeginSignIn  func(link.BeginSignInRequest) (link.Consent, error)
	FinishSignIn func(link.FinishSignInRequest) (link.Done, error)
	SignOut      func(link.ServerName) (link.Done, error)
	Check        func(link.CheckRequest) (link.FindingList, error)
	ToolChanges  func(link.ServerName) (link.ToolChangeList, error)
	AcceptTools  func(link.AcceptToolsRequest) (link.Done, error)
}

func (n *node) replies() Answers {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.answers
}

func reply[Q, A any](answer func(Q) (A, error), question Q) (none A, _ error) {
	if answer == nil {
		return none, nil
	}
	return answer(question)
}

func (n *node) Details(_ context.Context, question link.DetailsRequest) (link.StackDetails, error) {
	return reply(n.replies().Details, question)
}

func (n *node) Test(_ context.Context, question link.TestRequest) (link.TestResult, error) {
	return reply(n.replies().Test, question)
}

func (n *node) Tools(_ context.Context, question link.ToolsRequest) (link.ToolList, error) {
	return reply(n.replies().Tools, question)
}

func (n *node) StartRun(_ context.Context, question link.StartRunRequest) (link.Run, error) {
	return reply(n.replies().StartRun, question)
}

func (n *node) Runs(_ context.Context, question link.RunsRequest) (link.RunList, error) {
	return reply(n.replies().Runs, question)
}

func (n *node) Answer(_ context.Context, question link.RunRequest) (link.RunAnswer, error) {
	return reply(n.replies().Answer, question)
}

func (n *node) CancelRun(_ context.Context, question link.RunRequest) (link.Run, error) {
	return reply(n.replies().CancelRun, question)
}

func (n *node) Approvals(_ context.Context, question link.ApprovalsRequest) (link.ApprovalList, error) {
	return reply(n.replies().Approvals, question)
}

func (n *node) Decide(_ context.Context, question link.Decision) (link.Approval, error) {
	return reply(n.replies().Decide, question)
}

func (n *node) BeginSignIn(_ context.Context, question link.BeginSignInRequest) (link.Consent, error) {
	return reply(n.replies().BeginSignIn, question)
}

func (n *node) FinishSignIn(_ context.Context, question link.FinishSignInRequest) (link.Done, error) {
	return reply(n.replies().FinishSignIn, question)
}

func (n *node) SignOut(_ context.Context, question link.ServerName) (link.Done, error) {
	return reply(n.replies().SignOut, question)
}

func (n *node) Check(_ context.Context, question link.CheckRequest) (link.FindingList, error) {
	return reply(n.replies().Check, question)
}

func (n *node) ToolChanges(_ context.Context, question link.ServerName) (link.ToolChangeList, error) {
	return reply(n.replies().ToolChanges, question)
}

func (n *node) AcceptTools(_ context.Context, question link.AcceptToolsRequest) (link.Done, error) {
	return reply(n.replies().AcceptTools, question)
}
