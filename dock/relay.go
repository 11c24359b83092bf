package dock

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/runs"
)

// This file answers a console's questions. Each answer goes to the person who
// asked, and is not stored.

var errLocalControl = &api.Error{
	Message: "this stack was applied on the dock's machine, so the console cannot use it",
	Remedy:  "the machine's owner can allow that with `console: { controlLocal: true }` in the dock's config.yaml",
}

// relayed gives an error its remedy in the link's own form.
func relayed(err error) error {
	if fault, ok := errors.AsType[*api.Error](err); ok {
		return &link.Fault{Message: fault.Message, Remedy: fault.Remedy}
	}
	return err
}

// usable returns a stack that the console may give tasks to. A local one may
// hold keys with no destinations, and reach the machine's own network.
func (m *managed) usable(name string) (*stack, error) {
	s, err := m.dock.stack(name)
	if err == nil && !s.managed && !m.controlsLocal {
		err = errLocalControl
	}
	return s, relayed(err)
}

func (m *managed) mayUse(stack string) bool {
	_, err := m.usable(stack)
	return err == nil
}

func (m *managed) Details(_ context.Context, request link.DetailsRequest) (details link.StackDetails, err error) {
	m.mu.Lock()
	refusal := m.refusedStacks[request.Stack]
	m.mu.Unlock()
	if refusal != nil {
		return link.StackDetails{Detail: refusal.Message, Remedy: refusal.Remedy}, nil
	}
	s, err := m.usable(request.Stack)
	if err != nil {
		return details, err
	}
	status := s.status()
	details.Detail, details.Remedy = cmp.Or(status.Detail, status.Sleeve.Detail), cmp.Or(status.Remedy, status.Sleeve.Remedy)
	for _, server := range status.Servers {
		details.Servers = append(details.Servers, link.ServerDetails{
			Name: server.Name, Detail: server.Detail, Remedy: server.Remedy, Warnings: server.Warnings, Advisories: server.Advisories.Lines(),
		})
	}
	return details, nil
}

func (m *managed) Test(ctx context.Context, request link.TestRequest) (link.TestResult, error) {
	desired, fault := parseSpec(cmp.Or(request.Stack, "test")+".yaml", request.Source)
	if fault != nil {
		return link.TestResult{}, relayed(fault)
	}
	test, err := m.dock.test(ctx, desired, request.Server, true)
	result := link.TestResult{Tools: linkTools(test.List), Duration: test.Took}
	if test.State != api.ServerReady {
		result.Fault, result.Code = &link.Fault{Message: test.Detail, Remedy: test.Remedy}, cmp.Or(test.Code, link.CodeFault)
	}
	return result, relayed(err)
}

func (m *managed) Tools(_ context.Context, request link.ToolsRequest) (link.ToolList, error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return link.ToolList{}, err
	}
	tools := linkTools(s.listOf(request.Server))
	if len(tools) == 0 {
		return link.ToolList{}, &link.Fault{Message: "that server has listed no tools on this dock"}
	}
	return link.ToolList{Tools: tools}, nil
}

func linkTools(list []api.ServerTool) (tools []link.Tool) {
	for _, tool := range list {
		tools = append(tools, link.Tool{Name: tool.Name, Description: tool.Description, Tokens: tool.Tokens, ReadOnly: tool.ReadOnly})
	}
	return tools
}

func (m *managed) StartRun(ctx context.Context, request link.StartRunRequest) (link.Run, error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return link.Run{}, err
	}
	run, err := s.submit(ctx, runs.Request{Task: request.Task, Trigger: "console", Key: request.Key, Continues: request.Continues})
	return linkRun(run), relayed(err)
}

func (m *managed) Runs(ctx context.Context, request link.RunsRequest) (list link.RunList, err error) {
	if request.Stack != "" {
		if _, err := m.usable(request.Stack); err != nil {
			return list, err
		}
	}
	all, err := m.dock.ledger.List(ctx, api.RunsQuery{Stack: request.Stack, Last: request.Last})
	for _, run := range all.Runs {
		if m.mayUse(run.Stack) {
			list.Runs = append(list.Runs, linkRun(run))
		}
	}
	return list, relayed(err)
}

func (m *managed) Answer(ctx context.Context, request link.RunRequest) (link.RunAnswer, error) {
	run, err := m.dock.ledger.Get(ctx, request.Run)
	if err == nil {
		_, err = m.usable(run.Stack)
	}
	if err != nil {
		return link.RunAnswer{}, relayed(err)
	}
	answer := link.RunAnswer{Run: linkRun(run), Answer: run.Answer}
	if run.Error != nil {
		answer.Fault = &link.Fault{Message: run.Error.Message, Remedy: run.Error.Remedy}
	}
	return answer, nil
}

func (m *managed) CancelRun(ctx context.Context, request link.RunRequest) (link.Run, error) {
	if _, err := m.Answer(ctx, request); err != nil {
		return link.Run{}, err
	}
	run, err := m.dock.cancelRun(ctx, request.Run)
	return linkRun(run), relayed(err)
}

func linkRun(run api.Run) link.Run {
	return link.Run{
		ID: run.ID, Stack: run.Stack, State: string(run.State), Trigger: run.Trigger, Task: run.Task, Tokens: run.Tokens,
		CreatedAt: run.CreatedAt, StartedAt: run.StartedAt, EndedAt: run.EndedAt,
	}
}

func (m *managed) Approvals(context.Context, link.ApprovalsRequest) (list link.ApprovalList, err error) {
	for _, approval := range m.dock.approvals().Approvals {
		if m.mayUse(approval.Stack) {
			list.Approvals = append(list.Approvals, link.Approval(approval))
		}
	}
	return list, nil
}

func (m *managed) Decide(ctx context.Context, decision link.Decision) (link.Approval, error) {
	waiting, _ := m.Approvals(ctx, link.ApprovalsRequest{})
	if !slices.ContainsFunc(waiting.Approvals, func(approval link.Approval) bool { return approval.ID == decision.ID }) {
		return link.Approval{}, &link.Fault{Message: "that call is no longer waiting: it may have been decided, timed out, or lost its caller"}
	}
	approval, err := m.dock.decide(api.Decision{ID: decision.ID, Allow: decision.Allow, Reason: decision.Reason}, "console:"+decision.By)
	return link.Approval(approval), relayed(err)
}
