package integration

import (
	"bytes"
	"io"
	"maps"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"sleevedock/internal/testkit/conformancetest"
)

// The fixture is in a stack twice, because the suite's names for tools start in two ways.
const fixtureSpec = `
egress: []
mcpServers:
  - {name: fixture, prefix: test_, elicitation: true, %s}
  - {name: schemas, prefix: json_, tools: [schema_2020_12_tool], %[1]s}
`

// meetsTheServerScenarios puts a server of the suite's own revision behind the gateway.
func meetsTheServerScenarios(t *testing.T, d *dock, address string) {
	fixture := conformancetest.Fixture(t)
	t.Run("2025-11-25", func(t *testing.T) {
		s := d.newStack(t, "egress: []")
		s.run(t, "cp", fixture, s.name+":")
		s.apply(t, fixtureSpec, "command: /workspace/fixture")
		judge(t, s, address, conformancetest.Stable, "2025-11-25")
	})
	t.Run("2026-07-28", func(t *testing.T) {
		s := d.newStack(t, fixtureSpec, `url: "`+serveFixture(t, fixture)+`"`)
		judge(t, s, address, conformancetest.Alpha, "2026-07-28")
	})
}

func serveFixture(t *testing.T, fixture string) (url string) {
	address := unusedAddress(t)
	server := exec.CommandContext(t.Context(), fixture, "-http", address)
	server.Env, server.Stderr = []string{}, t.Output()
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	eventually(t, "the fixture listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

func judge(t *testing.T, s stack, address, version, revision string) {
	s.ready(t, "fixture")
	s.ready(t, "schemas")

	// The suite cannot send a token, so a proxy adds it. Host and Origin pass as they are.
	authorization := s.bearerForPeers(t)
	proxy := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", address
		r.Out.Header.Set("Authorization", authorization)
		if r.Out.Body != nil { // read first: net/http closes it once an answer starts, which would cut that answer off
			body, _ := io.ReadAll(r.In.Body)
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}})
	t.Cleanup(proxy.Close)
	cell, url := conformancetest.NewCell(t, address, proxy.Listener.Addr().String()), "http://"+address+"/mcp/"+s.name

	suite := conformancetest.InstallSuite(t, version)
	reports := suite.JudgeServer(t, cell, url, revision)
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		t.Run(name, func(t *testing.T) {
			report := reports[name]
			for retries := 3; retries > 0 && slices.ContainsFunc(report.Unmet, hurried.MatchString); retries-- {
				report = suite.JudgeScenario(t, cell, url, revision, name)
			}
			report.Expect(t, serverExceptions[name])
		})
	}
}

// hurried matches the checks that give a stream only about a second, which a busy machine can miss.
var hurried = regexp.MustCompile(`^sep-2575-.*(subscription|notification-filter|on-stream|without-loglevel)`)
