package egress

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestRegistryRefersOnlyToHostsAsPublicAsItself(t *testing.T) {
	// The proxy connects nowhere, so its refusal shows what the dialer let through.
	var asked string
	proxy, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked = r.Host
		w.WriteHeader(http.StatusTeapot)
	})
	d := loopbackDialer(t, Config{Proxy: proxy.URL}, map[string]string{
		"public.test": "203.0.113.1", "tokens.test": "203.0.113.2", "team.test": "10.0.0.1", "login.test": "10.0.0.2",
	})
	for _, test := range []struct{ registry, url, wantAsked, wantError string }{
		{"public.test", "https://tokens.test/", "tokens.test:443", "418"},
		{"public.test", "https://unresolved.test/", "unresolved.test:443", "418"},
		{"public.test", "https://login.test/", "", "private address"},
		{"team.test:5000", "https://team.test:5000/", "team.test:5000", "418"},
		{"team.test:5000", "https://login.test/", "login.test:443", "418"},
		{"team.test:5000", "http://team.test:5000/", "", "plain HTTP"},
	} {
		asked = ""
		response, err := (&http.Client{Transport: d.RegistryTransport(test.registry)}).Get(test.url)
		if err == nil {
			response.Body.Close()
		}
		if asked != test.wantAsked || !strings.Contains(fmt.Sprint(err), test.wantError) {
			t.Errorf("%+v: the proxy was asked for %q; %v", test, asked, err)
		}
	}
}
