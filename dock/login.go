package dock

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
	"sleevedock/mcpclient/signin"
)

func (d *Dock) loginRoutes(mux *http.ServeMux) {
	mux.Handle("POST /stack/login", streams(onStack(d, func(s *stack, ctx context.Context, request api.LoginRequest, send func(api.Consent) error) error {
		consentURL, state, err := s.beginLogin(ctx, request.Server, request.RedirectURI)
		if err != nil {
			return err
		}
		return send(api.Consent{URL: consentURL, State: state})
	})))
	mux.Handle("PUT /login", answers(d.serveFinishLogin))
	mux.Handle("DELETE /stack/login", streams(onStack(d, func(s *stack, ctx context.Context, request api.LogoutRequest, send func(none) error) error {
		if err := s.logout(ctx, request.Server); err != nil {
			return err
		}
		return send(none{})
	})))
}

// serveFinishLogin answers once the server has been tried with its new grant.
func (d *Dock) serveFinishLogin(r *http.Request, request api.FinishRequest) (status api.ServerStatus, err error) {
	name, server, err := d.finishLogin(r.Context(), request.FinalURL)
	if err != nil {
		return status, err
	}
	s, err := d.stack(name)
	if err != nil {
		return status, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), testTime)
	defer cancel()
	_ = s.settle(ctx, ignoreStatus) // the status says how far it got
	for _, status := range s.status().Servers {
		if status.Name == server {
			return status, nil
		}
	}
	return status, &api.Error{Message: "server " + server + " left the spec during its sign-in"}
}

// signsIn returns the spec's entry for a server that has `auth: oauth`.
func (s setup) signsIn(name string) (*spec.Server, error) {
	if s.fault != nil {
		return nil, s.fault
	}
	var names []string
	for i := range s.spec.Servers {
		if server := &s.spec.Servers[i]; server.OAuth != nil {
			if server.Name == name {
				return server, nil
			}
			names = append(names, server.Name)
		}
	}
	return nil, &api.Error{
		Message: fmt.Sprintf("stack %s has no server named %q with `auth: oauth`", s.spec.Name, name),
		Remedy:  choices(names, "add `auth: oauth` to the server in the spec"),
	}
}

// beginLogin returns the page at which a person consents.
func (s *stack) beginLogin(ctx context.Context, name, redirectURI string) (consentURL, state string, err error) {
	now := s.current()
	if _, err := now.signsIn(name); err != nil {
		return "", "", err
	}
	server := now.server(name)
	switch {
	case server.plan.fault != nil:
		return "", "", server.plan.fault
	case server.plan.off:
		return "", "", &api.Error{Message: "server " + name + " is switched off", Remedy: "remove `enabled: false` from the spec"}
	}
	consentURL, state, err = server.signIn.Begin(ctx, redirectURI)
	return consentURL, state, server.explainSignIn(err)
}

// finishLogin completes the sign-in that finalURL answers, and starts its server afresh.
func (d *Dock) finishLogin(ctx context.Context, finalURL string) (stack, name string, err error) {
	final, err := url.Parse(strings.TrimSpace(finalURL))
	if err != nil { // its text would quote the code
		return "", "", &api.Error{Message: "that is not an address", Remedy: "copy the whole address that the browser ends at"}
	}
	for _, s := range d.allStacks() {
		for _, server := range s.current().servers {
			if server.signIn == nil {
				continue
			}
			// Once the code is sent it is spent, so this is seen through.
			err := server.signIn.Finish(context.WithoutCancel(ctx), final)
			if errors.Is(err, signin.ErrUnknownState) {
				continue
			}
			if err == nil {
				s.log.Info("signed in", "stack", s.name, "server", server.name)
				s.replace(s.current().server(server.name), nil)
			}
			return s.name, server.name, server.explainSignIn(err)
		}
	}
	return "", "", signin.ErrUnknownState
}

// logout revokes a server's grant, and stops at once whatever holds its tokens.
func (s *stack) logout(ctx context.Context, name string) error {
	now := s.current()
	described, err := now.signsIn(name)
	if err != nil {
		return err
	}
	running := now.server(name)
	account := running.signIn
	if account == nil { // it is off or has a fault, and may still have a grant
		account = s.signInFor(name, *planSignIn(described.OAuth, now.keys, nil))
	}
	err = account.SignOut(context.WithValue(context.WithoutCancel(ctx), revoking{}, true))
	account.hadToken.Store(false)
	s.log.Info("signed out", "stack", s.name, "server", name)
	s.replace(s.current().server(name), nil)
	s.mu.Lock()
	holders := s.retired(func(old *server) bool { return old.name == name })
	s.mu.Unlock()
	for _, old := range holders {
		old.cutOff()
	}
	return running.explainSignIn(err)
}

// explainSignIn masks what an issuer said. It returns nil for nil.
func (s *server) explainSignIn(err error) error {
	if err == nil {
		return nil
	}
	fault := &api.Error{Message: s.quote(err)}
	if explained, ok := errors.AsType[*api.Error](err); ok {
		fault.Remedy, fault.Code = explained.Remedy, explained.Code
	}
	return fault
}

// howToSignIn is the remedy for a server that needs a sign-in.
func (s *server) howToSignIn() string {
	command := fmt.Sprintf("run `dock login %s %s`", s.stack.name, s.name)
	if s.stack.managed {
		return "sign in on the console, or " + command + " on the dock's machine"
	}
	return command
}
