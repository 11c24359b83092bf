package integration

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"sleevedock/internal/certificate"
	"sleevedock/internal/testkit/modeltest"
)

func TestARemoteAskOverTheTeamsCertificate(t *testing.T) {
	t.Parallel()
	d, model, address := newDock(t), modeltest.Start(t, modeltest.Say("From afar.")), "127.0.0.1:"+unusedPort(t)
	pair := filepath.Join(t.TempDir(), "pair.pem")
	files, err := certificate.SelfSigned(pair, "127.0.0.1", slog.New(slog.DiscardHandler))
	must(t, err)
	authority := writeFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: files.Current().Leaf.Raw})))
	fails(t, d.try(t, "serve", "--listen", address, "--tls-cert", pair), 1, "go together")
	d.start(t, "serve", "--listen", address, "--tls-cert", pair, "--tls-key", pair)
	d.setKey(t, "model", modeltest.Key)
	s := d.newStack(t, agentSpec, "model", model.URL, "")
	connection := s.issue(t, "--ask", "--connection")
	if !strings.HasPrefix(connection, "https://") || strings.Contains(connection, "#pin=") {
		t.Errorf("the connection string is %s", connection)
	}

	laptop := &dock{home: t.TempDir(), env: []string{"DOCK_CONNECTION="}}
	fails(t, laptop.try(t, "ask", "--remote", "Hello."), 2, "DOCK_CONNECTION")
	laptop.env = append(laptop.env, "DOCK_CONNECTION="+connection)
	fails(t, laptop.try(t, "ask", "--remote", "Hello."), 1, "is not trusted")
	laptop.env = append(laptop.env, "SSL_CERT_FILE="+authority)
	fails(t, laptop.try(t, "ask", "--remote", connection), 2, "holds a token")
	fails(t, laptop.try(t, "ask", "--remote", "--idempotency-key", "pr-12\r", "Hello."), 2, "control character")
	token := s.issue(t)
	for _, misplaced := range []output{d.try(t, "ask", token, "Hello."), d.try(t, "mcp", token)} {
		fails(t, misplaced, 2, "--connection")
		lacks(t, misplaced.all(), token)
	}
	for range 2 {
		contains(t, laptop.run(t, "ask", "--remote", "--idempotency-key", "pr-12", "Hello."), "From afar.")
	}
	if runs := s.runs(t); len(runs) != 1 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestARemoteAskSurvivesAProxyThatLosesTheAnswer(t *testing.T) {
	t.Parallel()
	d, model, address := newDock(t), modeltest.Start(t, modeltest.Say("Once.")), "127.0.0.1:"+unusedPort(t)
	d.start(t, "serve", "--listen", address)
	d.setKey(t, "model", modeltest.Key)
	s := d.newStack(t, agentSpec, "model", model.URL, "")
	var lost atomic.Bool
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lost.Swap(true) {
			forward.ServeHTTP(w, r)
			return
		}
		forward.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
	}))
	defer proxy.Close()
	connection := strings.Replace(s.issue(t, "--ask", "--connection"), address, proxy.Listener.Addr().String(), 1)
	contains(t, d.run(t, "ask", connection, "Hello."), "Once.")
	if runs := s.runs(t); len(runs) != 1 {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestNoSpecReachesTheDocksListener(t *testing.T) {
	t.Parallel()
	d, port := newDock(t), unusedPort(t)
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer other.Close()
	otherPort := strings.TrimPrefix(other.URL, "http://127.0.0.1:")
	d.start(t, "serve", "--listen", "127.0.0.1:"+port)
	s := d.newStack(t, `{ egress: ["host.dock.internal:%s", "host.dock.internal:%s"], mcpServers: [{ name: self, url: "http://127.0.0.1:%[1]s/mcp/any" }] }`, port, otherPort)
	contains(t, s.server(t, "self").Detail, "own listener")

	const fetch = `{"url": "http://host.dock.internal:%s/metrics"}`
	contains(t, s.call(t, "fetch", fmt.Sprintf(fetch, otherPort)), "reached")
	refused := s.try(t, "call", s.name, "fetch", fmt.Sprintf(fetch, port))
	fails(t, refused, 1)
	lacks(t, refused.all(), "does not answer to this host name") // which is what the listener would say
}
