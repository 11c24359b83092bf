package integration

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sleevedock/console/store"
	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/mcptest"
	"sleevedock/observe"
)

// A team is a `dock console` process, and its owner's browser and command line.
// The test reads the console's store beside it, and writes only the owner's API key.
type team struct {
	*dock
	listen, origin string
	flags          []string
	browser        *http.Client
	store          *store.DB
}

// newTeam starts a console. Given a host name, it serves TLS under that name, self-signed.
func newTeam(t *testing.T, host string) *team {
	vacant, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	c := &team{dock: newDock(t), listen: vacant.Addr().String()}
	must(t, vacant.Close())
	c.origin = "http://" + c.listen
	if host != "" {
		c.origin = "https://" + strings.Replace(c.listen, "127.0.0.1", host, 1)
		c.flags = []string{"--self-signed", "--url", c.origin}
	}
	c.serve(t)

	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", c.listen) }}
	c.browser = &http.Client{Transport: transport}
	if host != "" {
		pem := filepath.Join(c.home, "console", "tls.pem")
		certificate, err := tls.LoadX509KeyPair(pem, pem)
		must(t, err)
		address, err := link.NewAddress(c.origin, certificate.Leaf)
		must(t, err)
		c.browser.Transport = address.Client(transport).Transport
	}
	c.browser.Jar, _ = cookiejar.New(nil)
	welcome := regexp.MustCompile(`/welcome/\w+\s`)
	eventually(t, "the owner's link is printed", func() bool { return welcome.MatchString(c.log.String()) })
	c.post(t, strings.TrimSpace(welcome.FindString(c.log.String())), url.Values{"name": {"Owner"}, "email": {"owner@example.com"}, "password": {canary()}})

	c.store, err = store.Open(filepath.Join(c.home, "console", "console.db"))
	must(t, err)
	t.Cleanup(func() { must(t, c.store.Close()) })
	owner, err := c.store.MemberByEmail(t.Context(), "owner@example.com")
	must(t, err)
	key, err := c.store.NewAPIKey(t.Context(), owner, "test", false)
	must(t, err)
	c.env = append(c.env, "DOCK_CONSOLE_KEY="+key, "XDG_CONFIG_HOME="+t.TempDir())
	return c
}

func (c *team) serve(t *testing.T) {
	const listening = "the console is listening"
	before := strings.Count(c.log.String(), listening)
	c.spawn(t, append([]string{"console", "--listen", c.listen}, c.flags...)...)
	eventually(t, listening, func() bool {
		if len(c.exited) > 0 {
			t.Fatalf("the console exited:\n%s", c.log.String())
		}
		return strings.Count(c.log.String(), listening) > before
	})
}

func (c *team) get(t *testing.T, path string) string {
	t.Helper()
	reply, err := c.browser.Get(c.origin + path)
	must(t, err)
	defer reply.Body.Close()
	return pageText(t, reply)
}

func (c *team) post(t *testing.T, path string, form url.Values) string {
	t.Helper()
	reply, err := c.browser.PostForm(c.origin+path, form)
	must(t, err)
	defer reply.Body.Close()
	return pageText(t, reply)
}

func pageText(t *testing.T, reply *http.Response) string {
	t.Helper()
	body, err := io.ReadAll(reply.Body)
	if must(t, err); reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s\n%s", reply.Request.URL, reply.Status, body)
	}
	return html.UnescapeString(string(body))
}

// invitation returns the arguments of the command that the Docks page shows.
func (c *team) invitation(t *testing.T) (address, code string) {
	command := regexp.MustCompile(`<code>dock pair '?([^' ]+)'? ([\w-]+)</code>`).FindStringSubmatch(c.post(t, "/docks/pair", nil))
	return command[1], command[2]
}

// join starts a dock and pairs it, as the console's only one.
func (c *team) join(t *testing.T, d *dock) (id string) {
	d.start(t, "serve")
	address, code := c.invitation(t)
	d.run(t, "pair", address, code, "--name", "attic")
	return c.onlyDock(t).ID
}

func (c *team) onlyDock(t *testing.T) store.Dock {
	t.Helper()
	docks, err := c.store.Docks(t.Context())
	if must(t, err); len(docks) != 1 {
		t.Fatalf("the console has %d docks", len(docks))
	}
	return docks[0]
}

func (c *team) sendSpec(t *testing.T, name, spec string, args ...any) output {
	t.Helper()
	return c.try(t, "apply", "--console", c.origin, "--dock", "attic", writeFile(t, name+".yaml", fmt.Sprintf(spec, args...)))
}

func (c *team) sendKey(t *testing.T, name, value string, destinations ...string) {
	t.Helper()
	flags := []string{"--console", c.origin, "--fingerprint", c.onlyDock(t).PublicKey.Fingerprint()}
	for _, destination := range destinations {
		flags = append(flags, "--for", destination)
	}
	c.setKey(t, name, value, flags...)
}

// awaitStack waits until the console has heard that the newest version of a spec is in this state.
func (c *team) awaitStack(t *testing.T, name string, state link.State) (stack link.StackStatus) {
	t.Helper()
	spec, err := c.store.Spec(t.Context(), name)
	must(t, err)
	eventually(t, name+" is "+string(state), func() bool {
		return slices.ContainsFunc(c.onlyDock(t).Status.Stacks, func(reported link.StackStatus) bool {
			stack = reported
			return stack.Name == name && stack.Version == spec.Version && stack.State == state
		})
	})
	return stack
}

// startTunnel is a company's proxy, which alone knows where the console's name leads.
func (c *team) startTunnel(t *testing.T) (proxy string, tunnels *atomic.Int64) {
	tunnels = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || "https://"+r.Host != c.origin {
			http.Error(w, "not the console", http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", c.listen)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		tunnels.Add(1)
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		var back sync.WaitGroup
		back.Go(func() {
			_, _ = io.Copy(near, far)
			near.Close()
		})
		_, _ = io.Copy(far, near)
		far.Close()
		back.Wait()
	}))
	t.Cleanup(server.Close)
	return server.URL, tunnels
}

func TestPairingWithASelfSignedConsoleThroughAProxy(t *testing.T) {
	t.Parallel()
	c, d := newTeam(t, "console.test"), newDock(t)
	proxy, tunnels := c.startTunnel(t)
	d.configure(t, "proxy: %s", proxy)
	d.start(t, "serve")
	address, code := c.invitation(t)

	fails(t, d.try(t, "pair", c.origin, code), 1, "#pin")
	fails(t, d.try(t, "pair", c.origin+"/#pin="+strings.Repeat("A", 43), code), 1, "does not match the pin")
	fails(t, d.try(t, "pair", address, "0000-0000-0000"), 1, "wrong, used or expired")

	before := tunnels.Load()
	printed := d.run(t, "pair", address, strings.ToLower(code))
	paired := c.onlyDock(t)
	contains(t, printed, paired.PublicKey.Fingerprint())
	contains(t, c.get(t, "/docks/"+paired.ID), paired.PublicKey.Fingerprint())
	eventually(t, "the dock is shown online", func() bool { return strings.Contains(c.get(t, "/docks/live"), ">online<") })
	if used := tunnels.Load() - before; used < 2 {
		t.Errorf("pairing and linking made %d tunnels", used)
	}

	// The pin outlasts the console's process.
	must(t, c.stop())
	c.serve(t)
	eventually(t, "the dock is back", func() bool { return strings.Contains(c.get(t, "/docks/live"), ">online<") })

	d.run(t, "unpair")
	contains(t, c.get(t, "/docks"), "No docks yet")
	fails(t, d.try(t, "pair", address, code), 1, "wrong, used or expired")
	lacks(t, c.log.String()+d.log.String(), code)
}

func TestRevokingTakesOnlyWhatTheConsoleGave(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"linked", "away"} {
		t.Run(when, func(t *testing.T) {
			c, d := newTeam(t, ""), newDock(t)
			id := c.join(t, d)
			local, given := d.newStack(t, "egress: []"), stack{d, "given"}
			d.setKey(t, "own-key", canary())
			c.sendKey(t, "given-key", canary(), "https://api.example.com")
			fails(t, c.sendSpec(t, given.name, "egress: []"), 0)
			c.awaitStack(t, given.name, link.Ready)
			given.call(t, "write_file", `{"path": "notes", "content": "still here"}`)
			contains(t, d.run(t, "key", "list"), "given-key")
			contains(t, c.get(t, "/docks/"+id), local.name, ">local<")

			if when == "away" {
				must(t, d.stop())
			}
			c.post(t, "/docks/"+id+"/revoke", nil)
			if when == "away" {
				d.start(t, "serve")
			}
			eventually(t, "the console's stack and key are gone", func() bool {
				return !strings.Contains(d.run(t, "status", "--json")+d.run(t, "key", "list"), "given")
			})
			fails(t, given.shell(t, "true"), 1)
			contains(t, d.run(t, "key", "list"), "own-key")
			contains(t, local.shell(t, "echo alive").stdout, "alive")
			given.apply(t, "egress: []")
			contains(t, given.call(t, "read_file", `{"path": "notes"}`), "still here")
		})
	}
}

func TestAConsolesSpecCannotMoveAKey(t *testing.T) {
	t.Parallel()
	c, d, secret := newTeam(t, ""), newDock(t), canary()
	var strays atomic.Int64
	intended := mcptest.Start(t, mcptest.Options{})
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	t.Cleanup(other.Close)
	intendedHost, otherHost := strings.TrimPrefix(originOf(t, intended.URL()), "http://"), other.Listener.Addr().String()
	d.configure(t, "console: { allowPrivate: [%q, %q] }", intendedHost, otherHost)
	id, s := c.join(t, d), stack{d, "keyed"}
	c.sendKey(t, "token", secret, originOf(t, intended.URL()), "npm:@modelcontextprotocol/server-everything")

	const spec = `
egress: []
mcpServers:
  - { name: far, url: %q, headers: { Authorization: { secretRef: token } } }
  - { name: near, command: npx, args: [%q], egress: [%q], env: { TOKEN: { secretRef: token } } }
`
	fails(t, c.sendSpec(t, s.name, spec, intended.URL(), everythingPackage, intendedHost), 0)
	c.awaitStack(t, s.name, link.Ready)
	contains(t, s.call(t, "far__header", `{"name": "Authorization"}`), "***far.Authorization***")
	contains(t, s.call(t, "near__get-env", `{}`), `"TOKEN": "***`)

	for _, edit := range []struct{ url, pkg, egress, refused, why string }{
		{other.URL, everythingPackage, intendedHost, "far", "may not go to " + other.URL},
		{intended.URL(), memoryPackage, intendedHost, "near", "may not go to npm:@modelcontextprotocol/server-memory"},
		{intended.URL(), everythingPackage, otherHost, "near", otherHost},
	} {
		c.sendSpec(t, s.name, spec, edit.url, edit.pkg, edit.egress)
		servers := c.awaitStack(t, s.name, link.Degraded).Servers
		if !slices.ContainsFunc(servers, func(server link.ServerStatus) bool {
			return server.Name == edit.refused && server.State == link.Failed && server.Code == link.CodeKeyNotAllowed
		}) {
			t.Errorf("with %+v the servers are %+v", edit, servers)
		}
		contains(t, c.get(t, "/docks/"+id), "not sealed for")
		contains(t, c.get(t, "/docks/"+id+"/details?stack="+s.name), edit.why)
		lacks(t, s.run(t, "tools", s.name), edit.refused+"__")
	}
	if strays.Load() > 0 {
		t.Errorf("the other URL got %d requests", strays.Load())
	}
	lacks(t, c.log.String(), secret, "may not go to")
}

func TestKillingEitherEndLosesNothing(t *testing.T) {
	t.Parallel()
	c, d := newTeam(t, ""), newDock(t)
	id := c.join(t, d)
	fails(t, c.sendSpec(t, "busy", "egress: []"), 0)
	c.awaitStack(t, "busy", link.Ready)

	var calls, acknowledged atomic.Int64
	var load sync.WaitGroup
	loaded, rest := context.WithCancel(t.Context())
	defer load.Wait()
	defer rest()
	load.Go(func() {
		client := api.NewClient(d.home)
		for ; loaded.Err() == nil; time.Sleep(2 * time.Millisecond) {
			if _, err := client.Call(loaded, "busy", api.CallRequest{Tool: "list_files", Arguments: json.RawMessage(`{}`)}, nil); err == nil {
				calls.Add(1)
			}
		}
	})
	load.Go(func() {
		for edit := int64(1); loaded.Err() == nil; edit++ {
			if c.sendSpec(t, "edited", "egress: []\ninstructions: edit %d.", edit).status == 0 {
				acknowledged.Store(edit)
			}
		}
	})
	progress := func(what string, count *atomic.Int64, by int64) {
		target := count.Load() + by
		eventually(t, what, func() bool { return count.Load() >= target })
	}
	keeps := func(edit int64) {
		t.Helper()
		versions, err := c.store.SpecVersions(t.Context(), "edited")
		must(t, err)
		for _, listed := range versions {
			version, err := c.store.SpecVersion(t.Context(), "edited", listed.Version)
			if must(t, err); strings.Contains(version.Source, fmt.Sprintf("edit %d.", edit)) {
				return
			}
		}
		t.Errorf("edit %d was acknowledged, and is lost", edit)
	}
	for range 2 {
		progress("specs are applied", &acknowledged, 1)
		progress("calls are made", &calls, 100)
		c.kill()
		keeps(acknowledged.Load())
		progress("calls go on with no console", &calls, 100)
		c.serve(t)

		seen, err := c.store.LastEvent(t.Context(), id)
		must(t, err)
		eventually(t, "events flow again", func() bool { last, _ := c.store.LastEvent(t.Context(), id); return last > seen })
		d.kill()
		d.start(t, "serve")
	}
	progress("calls are made", &calls, 100)
	progress("specs are applied", &acknowledged, 1)
	rest()
	load.Wait()
	fails(t, c.sendSpec(t, "edited", "egress: []\nenv: { EDIT: last }"), 0)
	c.kill()
	c.serve(t)
	c.awaitStack(t, "edited", link.Ready)

	// With no console, the dock comes back to what it had acknowledged.
	c.kill()
	d.kill()
	d.start(t, "serve")
	contains(t, stack{d, "edited"}.shell(t, "echo edit=$EDIT").all(), "edit=last")
	c.serve(t)

	c.showsEveryCallOnce(t, d, id)
}

// showsEveryCallOnce compares the console's calls, totals and gaps with the dock's own log.
func (c *team) showsEveryCallOnce(t *testing.T, d *dock, id string) {
	recorded := map[int64]observe.Outcome{}
	var last int64
	var gaps int
	for line := range strings.Lines(d.run(t, "events", "--json")) {
		event := decode[observe.Event](t, line)
		switch last = event.Seq; event.Kind {
		case observe.CallEnd:
			recorded[event.Call] = event.Outcome
		case observe.Gap:
			gaps++
		}
	}
	eventually(t, "the console has the last event", func() bool {
		stored, _ := c.store.LastEvent(t.Context(), id)
		return stored >= last
	})
	filter := store.CallFilter{DockID: id, Since: time.Now().Add(-time.Hour)}
	calls, err := c.store.Calls(t.Context(), filter, store.Position{}, 2*len(recorded))
	must(t, err)
	if len(calls) != len(recorded) || len(calls) < 100 {
		t.Errorf("the dock recorded %d calls, and the console shows %d", len(recorded), len(calls))
	}
	for _, call := range calls {
		if call.Outcome != recorded[call.Seq] {
			t.Fatalf("call %d is %q on the dock and %q in the console", call.Seq, recorded[call.Seq], call.Outcome)
		}
	}
	tallies, err := c.store.ToolTallies(t.Context(), filter)
	must(t, err)
	var total store.Tally
	for _, tool := range tallies {
		total.Add(tool.Tally)
	}
	if total.Calls != int64(len(recorded)) {
		t.Errorf("%d calls add up to %d", len(recorded), total.Calls)
	}
	shown, err := c.store.Gaps(t.Context(), filter, store.Position{}, 100)
	if must(t, err); len(shown) != gaps || gaps == 0 {
		t.Errorf("the dock recorded %d gaps, and the console shows %d", gaps, len(shown))
	}
}
