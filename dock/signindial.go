package dock

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

// RoundTrip sends one request of a sign-in, to an address that the server may have chosen.
func (in *signIn) RoundTrip(request *http.Request) (*http.Response, error) {
	s, origin := in.stack, sealing.OriginOf(request.URL)
	if in.retired.Load() {
		return nil, errors.New("the server's sign-in has changed or ended meanwhile")
	}
	if err := s.config.Policy.AllowsURL(request.URL); err != nil {
		return nil, err
	}
	// The client's secret travels in a form, or in the Authorization header of one.
	if key := in.plan.secret; key.Name != "" && request.Header.Get("Content-Type") == "application/x-www-form-urlencoded" && !key.Allows(origin) {
		return nil, &api.Error{
			Code:    link.CodeKeyNotAllowed,
			Message: fmt.Sprintf("key %s may not go to the issuer at %s; it is sealed for %s", key.Name, origin, join(key.Destinations)),
			Remedy:  fmt.Sprintf("if that is the issuer you expect, set the key again %s, adding that destination", s.whereKeysAreSet()),
		}
	}
	if origin == sealing.OriginOf(in.plan.Resource) || in.plan.isPrivate(request.Context(), origin) {
		return s.dialer.Transport(request.URL).RoundTrip(request)
	}
	response, err := s.dialer.PublicOnly(nil).Transport(request.URL).RoundTrip(request)
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok && refused.Reason == egress.NotPermitted {
		err = &api.Error{
			Code:    link.CodePrivateAddress,
			Message: fmt.Sprintf("the sign-in leads to %s, a private address, and the server's own is not known to be private", origin),
			Remedy:  "if both are in your own network, name the issuer in `oauth.issuer`",
		}
	}
	return response, err
}

// isPrivate reports whether the server is private, so that its sign-in may lead to origin at a private
// address. A name's owner can change what it resolves to, so that counts only for the spec's own issuer.
func (p *signInPlan) isPrivate(ctx context.Context, origin sealing.Destination) bool {
	if spec.IsPrivateHost(p.Resource.Hostname()) {
		return true
	}
	if issuer, err := url.Parse(p.Issuer); err != nil || p.Issuer == "" || sealing.OriginOf(issuer) != origin {
		return false
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, p.Resource.Hostname())
	return err == nil && slices.ContainsFunc(addresses, spec.IsPrivateHost)
}
