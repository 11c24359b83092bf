package oci_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
)

// oneSite is a network in which site.test:80 is a loopback server.
type oneSite struct{ *httptest.Server }

func (oneSite) Open() bool              { return true }
func (oneSite) Addresses() []netip.Addr { return nil }

func (oneSite) Ports(host string) []uint16 {
	if host != "site.test" {
		return nil
	}
	return []uint16{80}
}

func (s oneSite) Dial(ctx context.Context, _ string, _ uint16) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", s.Listener.Addr().String())
}

// Node and a shell have their own ways with stdio, and resolve names through libc.
func TestNodeAndShell(t *testing.T) {
	engine := enginetest.OCI(t)
	dialer, err := egress.NewDialer(egress.Config{})
	must(t, err)
	library, err := images.Open(t.TempDir(), engine, dialer, images.Config{}, slog.New(slog.DiscardHandler))
	must(t, err)
	node, err := library.Runtime(t.Context(), images.Want{Kind: images.Node, Progress: func(string) {}})
	must(t, err)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) }))
	defer site.Close()

	large := strings.Repeat("line\n", 1<<20)
	for name, test := range map[string]struct{ program, script, stdin, want string }{
		"node copies":              {"node", `process.stdin.pipe(process.stdout)`, large, large},
		"node answers after EOF":   {"node", `process.stdin.resume().on("end", () => setTimeout(() => console.log("late"), 20))`, "x", "late\n"},
		"node knows its user":      {"node", `console.log(os.userInfo().username, os.homedir())`, "", "sandbox /home/sandbox\n"},
		"node fetches":             {"node", `fetch("http://site.test/").then(r => r.text()).then(console.log)`, "", "site.test\n"},
		"node is refused":          {"node", `fetch("http://other.test/").catch(e => console.log(e.cause.code))`, "", "ENOTFOUND\n"},
		"a shell opens stdio late": {"sh", `sleep 0.2; cat /dev/stdin >/dev/stdout`, "text", "text"},
		"a shell copies":           {"sh", `read first; cat`, "first\n" + large, large},
		"scratch is executable":    {"sh", `for d in /tmp $HOME; do echo "echo ran" >$d/x; chmod +x $d/x; $d/x; done`, "", "ran\nran\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var stdout, stderr strings.Builder
			flag := map[string]string{"node": "-e", "sh": "-c"}[test.program]
			program := sandbox.Program{Args: []string{test.program, flag, test.script}, Env: node.Env, Stderr: &stderr, Network: oneSite{site}}
			err := sandbox.Run(t.Context(), engine, sandbox.Policy{Name: name, Image: node.Image}, program, strings.NewReader(test.stdin), &stdout)
			if err != nil || stdout.String() != test.want {
				t.Errorf("printed %.100q, want %.100q; error %v, stderr %q", stdout.String(), test.want, err, stderr.String())
			}
		})
	}
}
