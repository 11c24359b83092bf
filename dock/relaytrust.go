package dock

import (
	"cmp"
	"context"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
)

// This file answers a console's questions about sign-in, checks and changed tools.

func (m *managed) BeginSignIn(ctx context.Context, request link.BeginSignInRequest) (consent link.Consent, err error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return consent, err
	}
	consent.URL, consent.State, err = "", "", &api.Error{Message: s.name + " cannot sign in"}
	return consent, relayed(err)
}

func (m *managed) FinishSignIn(ctx context.Context, request link.FinishSignInRequest) (link.Done, error) {
	if _, err := m.usable(request.Stack); err != nil {
		return link.Done{}, err
	}
	var err error = &api.Error{Message: "no sign-in is under way"}
	return link.Done{}, relayed(err)
}

func (m *managed) SignOut(ctx context.Context, request link.ServerName) (link.Done, error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return link.Done{}, err
	}
	return link.Done{}, relayed(&api.Error{Message: s.name + " is not signed in"})
}

func (m *managed) Check(ctx context.Context, request link.CheckRequest) (list link.FindingList, err error) {
	desired, fault := parseSpec(cmp.Or(request.Stack, "check")+".yaml", request.Source)
	if fault != nil {
		return list, relayed(fault)
	}
	for _, found := range m.dock.check(ctx, desired, true) {
		list.Findings = append(list.Findings, link.Finding{Server: found.Server, Level: string(found.Level), Message: found.Message, Remedy: found.Remedy})
	}
	return list, nil
}

func (m *managed) ToolChanges(_ context.Context, request link.ServerName) (list link.ToolChangeList, err error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return list, err
	}
	for _, server := range []api.ServerChanges{{Server: s.name}} {
		if server.Server != request.Server {
			continue
		}
		for _, change := range server.Changes {
			list.Changes = append(list.Changes, link.ToolChange(change))
		}
	}
	return list, nil
}

func (m *managed) AcceptTools(ctx context.Context, request link.AcceptToolsRequest) (link.Done, error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return link.Done{}, err
	}
	var shown []api.ToolChange
	for _, digest := range request.Digests {
		shown = append(shown, api.ToolChange{Digest: digest})
	}
	return link.Done{}, relayed(s.acceptTools(ctx, request.Server, shown))
}
