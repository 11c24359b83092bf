package egress

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// webProxy connects nowhere. It describes each request, and on its error page quotes the headers.
func webProxy(t *testing.T) string {
	proxy, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" || r.URL.Path == "/denied" || r.Method == http.MethodTrace {
			http.Error(w, fmt.Sprint(r.Header), http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, body)
	})
	return "me:hunter2@" + proxy.Listener.Addr().String()
}

func TestPlainHTTPGoesToTheProxyWithItsWholeURL(t *testing.T) {
	d := loopbackDialer(t, Config{Proxy: webProxy(t)}, map[string]string{"www.test": "203.0.113.1"})
	if got, err := get(d, "http://intranet.test:8080/a%2Fb?q=1"); got != "GET http://intranet.test:8080/a%2Fb?q=1 " {
		t.Errorf("a transport: %q, %v", got, err)
	}
	for request, want := range map[string]string{
		"POST /form HTTP/1.1\r\nHost: www.test\r\nContent-Length: 2\r\n\r\nhi": "POST http://www.test/form hi",
		"GET http://unlisted.test/ HTTP/1.1\r\nHost: unlisted.test\r\n\r\n":    "GET http://www.test/ ",
		"GET /denied HTTP/1.1\r\nHost: www.test\r\n\r\n":                       "403 Forbidden",
		"TRACE / HTTP/1.1\r\nHost: www.test\r\n\r\n":                           "405 Method Not Allowed",
	} {
		conn, err := d.Gate(allowlist(t, "www.test"), nil).Dial(t.Context(), "www.test", 80)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, request)
		got, _ := io.ReadAll(conn)
		conn.Close()
		if !strings.Contains(string(got), want) || strings.Contains(string(got), "bWU6") {
			t.Errorf("%q: %q, want %q", request, got, want)
		}
	}
}

func TestMachineHasAProxyForEachScheme(t *testing.T) {
	loopbackDialer(t, Config{}, nil) // clears the machine's settings
	t.Setenv("HTTP_PROXY", "plain.test:3128")
	t.Setenv("HTTPS_PROXY", "secure.test:3128")
	proxyFor, err := proxySettings(Config{})
	if err != nil {
		t.Fatal(err)
	}
	for scheme, want := range map[string]string{"http": "http://plain.test:3128", "https": "http://secure.test:3128"} {
		if got, err := proxyFor(&url.URL{Scheme: scheme, Host: "www.test"}); fmt.Sprint(got) != want {
			t.Errorf("%s: %v, %v", scheme, got, err)
		}
	}
}
