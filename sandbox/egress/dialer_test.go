package egress

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// loopbackDialer resolves only the names given, and can connect only to loopback.
func loopbackDialer(t *testing.T, config Config, names map[string]string) *Dialer {
	t.Helper()
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	d, err := NewDialer(config)
	if err != nil {
		t.Fatal(err)
	}
	d.lookup = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		var addrs []netip.Addr
		for _, address := range strings.Fields(names[host]) {
			addrs = append(addrs, netip.MustParseAddr(address))
		}
		if addrs == nil {
			return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
		}
		return addrs, nil
	}
	d.connect = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !netip.MustParseAddrPort(address).Addr().IsLoopback() {
			t.Errorf("dialled %s", address)
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return d
}

func serve(t *testing.T, handler http.HandlerFunc) (*httptest.Server, uint16) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server, server.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
}

func reasonOf(err error) Reason {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused.Reason
	}
	if err != nil {
		return Reason(err.Error())
	}
	return ""
}

func TestGate(t *testing.T) {
	_, port := serve(t, http.NotFound)
	d := loopbackDialer(t, Config{}, map[string]string{"app.test": "127.0.0.1", "two.test": "127.0.0.2 127.0.0.1"})
	for _, test := range []struct {
		rule, host string
		want       Reason
	}{
		{"app.test", "APP.test.", ""},
		{"two.test", "two.test", ""},
		{"127.0.0.1", "127.0.0.1", ""},
		{MachineHost, MachineHost, ""},
		{"app.test", "two.test", NotListed},
		{"app.test", "127.0.0.1", NotListed},
		{"*", MachineHost, NotListed},
		{"*", "app.test", PrivateAddress},
		{"*.test", "app.test", PrivateAddress},
		{"*", "127.0.0.1", PrivateAddress},
		{"*", "app.test\x1b[2J", InvalidHost},
	} {
		var seen []Attempt
		gate := d.Gate(allowlist(t, joinPort(test.rule, port)), func(a Attempt) { seen = append(seen, a) })
		conn, err := gate.Dial(t.Context(), test.host, port)
		if err == nil {
			conn.Close()
		}
		if reasonOf(err) != test.want || len(seen) != 1 || reasonOf(seen[0].Refused) != test.want || seen[0].Contacted() != (err == nil) {
			t.Errorf("rule %s, host %q: %v, seen %v; want %q", test.rule, test.host, err, seen, test.want)
		}
	}
}

func TestAttemptTellsRefusedFromFailed(t *testing.T) {
	closed, port := serve(t, http.NotFound)
	closed.Close()
	d := loopbackDialer(t, Config{}, map[string]string{"db.test": "127.0.0.1", "www.test": "10.0.0.1"})
	var seen Attempt
	gate := d.Gate(allowlist(t, "*", joinPort("db.test", port)), func(a Attempt) { seen = a })
	if _, err := gate.Dial(t.Context(), "db.test", port); err == nil || seen.Contacted() || seen.Refused != nil || seen.Line() != joinPort("db.test", port) {
		t.Errorf("a closed port: %v, seen %+v", err, seen)
	}
	_, err := gate.Dial(t.Context(), "www.test", 443)
	if !strings.HasSuffix(fmt.Sprint(err), `add "www.test" to egress`) || seen.Contacted() || seen.Failed != nil {
		t.Errorf("a private address: %v, seen %+v", err, seen)
	}
}

func TestLookupsAreAnsweredFromTheRules(t *testing.T) {
	var seen []Attempt
	gate := loopbackDialer(t, Config{}, nil).Gate(allowlist(t, "a.test:5432", "*.test", "a.test", "10.0.0.5:1", "10.0.0.5:2"),
		func(a Attempt) { seen = append(seen, a) })
	if got := gate.Ports("a.test"); !slices.Equal(got, []uint16{80, 443, 5432}) {
		t.Errorf("ports %v", got)
	}
	if got := gate.Ports("b.example"); got != nil || len(seen) != 1 || seen[0].Refused.Error() != `b.example is not allowed: add "b.example" to egress` {
		t.Errorf("ports %v, seen %v", got, seen)
	}
	if got := fmt.Sprint(gate.Addresses()); got != "[10.0.0.5]" {
		t.Errorf("addresses %s", got)
	}
}

func TestOwnListenerIsNeverReached(t *testing.T) {
	server, port := serve(t, http.NotFound)
	d := loopbackDialer(t, Config{}, map[string]string{"app.test": "127.0.0.1"})
	d.Protect(server.Listener.Addr())
	for _, host := range []string{"app.test", "127.0.0.1", MachineHost} {
		_, viaGate := d.Gate(allowlist(t, joinPort(host, port)), nil).Dial(t.Context(), host, port)
		_, viaTransport := get(d, "http://"+joinPort(host, port))
		if reasonOf(viaGate) != OwnListener || reasonOf(viaTransport) != OwnListener {
			t.Errorf("%s: %v; %v", host, viaGate, viaTransport)
		}
	}
}

func get(d *Dialer, address string) (string, error) {
	origin, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	transport := d.Transport(origin)
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestTransportKeepsToItsOrigin(t *testing.T) {
	other, _ := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the other origin was reached") })
	own, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	})
	d := loopbackDialer(t, Config{}, nil)
	for to, want := range map[string]Reason{"/here": "", other.URL: OtherOrigin, strings.Replace(own.URL, "http", "https", 1): OtherOrigin} {
		if _, err := get(d, own.URL+"?to="+to); reasonOf(err) != want {
			t.Errorf("redirect to %s: %v, want %q", to, err, want)
		}
	}
}

func TestCompanyCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	if _, err := get(loopbackDialer(t, Config{}, nil), server.URL); err == nil {
		t.Error("an unknown CA was trusted")
	}

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")})
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, slices.Concat([]byte("\ufeff"), certificate, key), 0o600); err != nil {
		t.Fatal(err)
	}
	d := loopbackDialer(t, Config{CAFile: file}, nil)
	if proto, err := get(d, server.URL); proto != "HTTP/2.0" {
		t.Errorf("protocol %q, %v", proto, err)
	}
	if !bytes.Contains(d.CABundle(), certificate) || bytes.Contains(d.CABundle(), key) {
		t.Error("the bundle lacks the certificate, or holds the key")
	}
}

func TestProxy(t *testing.T) {
	// The proxy connects nowhere. It greets as the destination would, in the same write as its reply.
	proxy, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic bWU6aHVudGVyMg==" || r.Host == "denied.test:443" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\ntunnel to "+r.Host)
	})
	d := loopbackDialer(t, Config{Proxy: "me:hunter2@" + proxy.Listener.Addr().String(), NoProxy: "direct.test"},
		map[string]string{"public.test": "192.0.2.1", "inside.test": "10.0.0.1"})
	for _, test := range []struct{ rule, host, want string }{
		{"public.test", "public.test", "tunnel to public.test:443"},
		{"unresolved.test", "unresolved.test", "tunnel to unresolved.test:443"},
		{"*", "public.test", "tunnel to 192.0.2.1:443"},
		{"*", "inside.test", "private address"},
		{"*", "unresolved.test", "name unresolved.test in egress"},
		{"direct.test", "direct.test", "no such host"},
		{"denied.test", "denied.test", "403 Forbidden"},
	} {
		conn, err := d.Gate(allowlist(t, test.rule), nil).Dial(t.Context(), test.host, 443)
		got := fmt.Sprint(err)
		if err == nil {
			greeting, _ := io.ReadAll(conn)
			conn.Close()
			got = string(greeting)
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("rule %s, host %s: %s; want %s", test.rule, test.host, got, test.want)
		}
	}
}

func TestMachineProxyThatCannotBeUsedIsAnError(t *testing.T) {
	t.Setenv("https_proxy", "")
	for _, proxy := range []string{"socks5://me:hunter2@127.0.0.1:1", "http://me:12/hunter2@127.0.0.1:1", "me:12#hunter2@127.0.0.1:1"} {
		t.Setenv("HTTPS_PROXY", proxy)
		if _, err := NewDialer(Config{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", proxy, err)
		}
	}
}

func TestSilentAddressDoesNotHoldUpTheNext(t *testing.T) {
	addrs := []netip.Addr{netip.IPv6Loopback(), netip.MustParseAddr("127.0.0.1")}
	want, _ := net.Pipe()
	got, err := firstToConnect(t.Context(), addrs, func(ctx context.Context, addr netip.Addr) (net.Conn, error) {
		if addr == addrs[0] {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return want, nil
	})
	if got != want {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPublicOnlyDialerReachesOnlyThePrivateDestinationsThatItIsGiven(t *testing.T) {
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	port := uint16(site.Listener.Addr().(*net.TCPAddr).Port)
	rule, err := ParseRule(site.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	dialer := loopbackDialer(t, Config{}, nil)

	_, err = dialer.PublicOnly(nil).Gate(Allowlist{rule}, nil).Dial(t.Context(), "127.0.0.1", port)
	if refused, ok := errors.AsType[*RefusedError](err); !ok || refused.Reason != NotPermitted {
		t.Errorf("with no exception: %v", err)
	}
	if err := dialer.PublicOnly(nil).CheckRegistry(t.Context(), rule.String()+"/team/server"); err == nil {
		t.Error("a registry on loopback was let through")
	}
	conn, err := dialer.PublicOnly(Allowlist{rule}).Gate(Allowlist{rule}, nil).Dial(t.Context(), "127.0.0.1", port)
	if err != nil {
		t.Fatalf("with an exception: %v", err)
	}
	conn.Close()
}
