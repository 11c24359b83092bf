package dock

import (
	"cmp"
	"context"
	"net/url"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
)

// This file answers a console's questions about sign-in, checks and changed tools.

func (m *managed) BeginSignIn(ctx context.Context, request link.BeginSignInRequest) (consent link.Consent, err error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return consent, err
	}
	consent.URL, consent.State, err = s.beginLogin(ctx, request.Server, request.RedirectURI)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.signIns == nil {
			m.signIns = map[link.ServerName]string{}
		}
		m.signIns[request.ServerName] = consent.State
	}
	return consent, relayed(err)
}

// FinishSignIn ends only a sign-in that the console began, never one of `dock login`.
func (m *managed) FinishSignIn(ctx context.Context, request link.FinishSignInRequest) (link.Done, error) {
	if _, err := m.usable(request.Stack); err != nil {
		return link.Done{}, err
	}
	m.mu.Lock()
	state, begun := m.signIns[request.ServerName]
	m.mu.Unlock()
	if final, err := url.Parse(request.URL); err != nil || !begun || final.Query().Get("state") != state {
		return link.Done{}, &link.Fault{Message: "a newer sign-in has begun, or the dock has restarted", Remedy: "sign in again"}
	}
	_, _, err := m.dock.finishLogin(ctx, request.URL)
	return link.Done{}, relayed(err)
}

func (m *managed) SignOut(ctx context.Context, request link.ServerName) (link.Done, error) {
	s, err := m.usable(request.Stack)
	if err != nil {
		return link.Done{}, err
	}
	return link.Done{}, relayed(s.logout(ctx, request.Server))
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
	for _, server := range s.toolChanges() {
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
