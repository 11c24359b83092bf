package dock

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
	"sleevedock/sandbox/egress"
)

func TestOnlyAPrivateServerLeadsASignInToAPrivateAddress(t *testing.T) {
	var reached atomic.Int64
	issuer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer issuer.Close()
	dialer, err := egress.NewDialer(egress.Config{})
	if err != nil {
		t.Fatal(err)
	}
	// The server itself is neither looked up nor dialled.
	discover := func(serverHost string) error {
		plan := signInPlan{OAuth: spec.OAuth{Resource: &url.URL{Scheme: "https", Host: serverHost}}}
		in := &signIn{stack: &stack{services: &services{}, dialer: dialer}, plan: plan}
		response, err := (&http.Client{Transport: in}).Get(issuer.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	if refusal, ok := errors.AsType[*api.Error](discover("mcp.example.com")); !ok || refusal.Code != link.CodePrivateAddress || reached.Load() != 0 {
		t.Errorf("a public server: got %v, after %d requests", refusal, reached.Load())
	}
	if err := discover("mcp.corp.internal"); err != nil || reached.Load() != 1 {
		t.Errorf("a private server: got %v, after %d requests", err, reached.Load())
	}
}
