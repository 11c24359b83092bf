//go:build soak

package integration

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/observe"
)

var soakTime = flag.Duration("soak", 0, "how long TestSoak calls and disturbs its dock")

const (
	soakClients = 4
	callPause   = 100 * time.Millisecond // each client makes at most one call in this time
	largeEvery  = 25                     // odd, so that large calls go to both servers
	largeBytes  = 256 << 10
	restPause   = 500 * time.Millisecond // between disturbances
)

const soakSpec = `
egress: []
mcpServers:
  - { name: near, command: node, args: [/workspace/recorder.js], env: { EDITION: "%d" } }
  - { name: far, url: %q, headers: { Authorization: { secretRef: soak } } }
`

// A soak is a dock under load, with the record of all that was done to it.
type soak struct {
	stack
	origin  string
	far     *mcptest.Server
	edition int       // of the spec
	keys    [2]string // the remote server's key, and the one that replaces it

	clients   []*soakClient
	disturber *soakClient
	numbers   atomic.Int64   // the last number given to a call
	disturbed map[string]int // how often each disturbance was seen to take effect

	mu     sync.Mutex
	farRan []int64 // the calls that the remote server ran
	farKey string  // the key on the last of them
}

// TestSoak disturbs a busy dock for as long as -soak says, and then accounts for
// every call and for what the dock holds. The first third is the warm-up.
func TestSoak(t *testing.T) {
	if *soakTime <= 0 {
		t.Fatal("say how long to soak, as in -soak 15m")
	}
	s := newSoak(t)
	s.load(t, *soakTime/3)
	warm := s.quietUsage(t)
	s.load(t, *soakTime*2/3)
	checkFlat(t, warm, s.quietUsage(t))
	t.Logf("disturbances that took effect: %v", s.disturbed)
	s.checkEvents(t)
	s.checkExecutions(t)
}

func newSoak(t *testing.T) *soak {
	d, address := newDock(t), unusedAddress(t)
	s := &soak{origin: "http://" + address, far: mcptest.Start(t, mcptest.Options{}), disturbed: map[string]int{}}
	mcp.AddTool(s.far.MCP, &mcp.Tool{Name: "record"}, s.recordFar)
	d.start(t, "serve", "--listen", address)
	s.keys = [2]string{canary(), canary()}
	d.setKey(t, "soak", s.keys[0])
	s.stack = d.newStack(t, "egress: []")
	s.run(t, "cp", "testdata/recorder.js", s.name+":")
	s.apply(t, soakSpec, s.edition, s.far.URL())
	s.ready(t, "near")
	s.ready(t, "far")
	for i := range soakClients {
		s.clients = append(s.clients, s.newClient(t, fmt.Sprint("client", i)))
	}
	s.disturber = s.newClient(t, "disturber")
	return s
}

// soakArguments are those of "record". With Fail, a server acts and then dies or drops the connection.
type soakArguments struct {
	N    int64  `json:"n"`
	Text string `json:"text"`
	Fail bool   `json:"fail"`
}

func (s *soak) recordFar(_ context.Context, request *mcp.CallToolRequest, call soakArguments) (*mcp.CallToolResult, any, error) {
	s.mu.Lock()
	s.farRan, s.farKey = append(s.farRan, call.N), request.Extra.Header.Get("Authorization")
	s.mu.Unlock()
	if call.Fail {
		s.far.Drop(request.Extra.Header)
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf("ran %d: %s", call.N, call.Text)}}}, nil, nil
}

// load has the clients call throughout whole rounds of disturbances, until the time is up.
func (s *soak) load(t *testing.T, length time.Duration) {
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	for _, client := range s.clients {
		clients.Go(func() { t.Run(client.name, func(t *testing.T) { client.keepCalling(ctx, t) }) })
	}
	for end := time.Now().Add(length); time.Now().Before(end); {
		for _, disturbance := range disturbances {
			time.Sleep(restPause)
			disturbance.cause(s, t)
			s.recovers(t)
			if t.Failed() {
				t.Fatalf("stopped at %s, after %v", disturbance.name, s.disturbed)
			}
			s.disturbed[disturbance.name]++
		}
	}
}

func (s *soak) recovers(t *testing.T) {
	for _, server := range soakServers {
		eventually(t, server+" answers again", func() bool { return s.disturber.call(t, server, soakArguments{}) == observe.OK })
	}
}

var soakServers = []string{"near", "far"}

// A soakClient has a token of its own and makes one call at a time, so its
// events come in the order of its calls.
type soakClient struct {
	holder
	name, path string
	numbers    *atomic.Int64
	calls      []soakCall
}

// A soakCall is a call as its client saw it.
type soakCall struct {
	n             int64
	server        string
	argumentBytes int
	outcome       observe.Outcome
}

func (s *soak) newClient(t *testing.T, name string) *soakClient {
	path := "/mcp/" + s.name
	h := holder{origin: s.origin, token: s.issue(t, "--name", name)}
	return &soakClient{holder: h.withSession(t, path), name: name, path: path, numbers: &s.numbers}
}

func (c *soakClient) keepCalling(ctx context.Context, t *testing.T) {
	for ticks := time.Tick(callPause); ctx.Err() == nil; <-ticks {
		text := "small"
		if len(c.calls)%largeEvery == 0 {
			text = strings.Repeat("x", largeBytes)
		}
		c.call(t, soakServers[len(c.calls)%len(soakServers)], soakArguments{Text: text})
	}
}

// call numbers a call, makes it, and notes what the answer says of it.
func (c *soakClient) call(t *testing.T, server string, call soakArguments) observe.Outcome {
	call.N = c.numbers.Add(1)
	arguments := fmt.Sprintf(`{"n":%d,"text":"%s","fail":%t}`, call.N, call.Text, call.Fail)
	answer := c.expect(t, http.StatusOK, http.MethodPost, c.path, toolCall(len(c.calls)+1, server+"__record", arguments))
	for words, outcome := range map[string]observe.Outcome{
		fmt.Sprintf(`"ran %d: `, call.N): observe.OK,
		`"The call was not sent`:         observe.NotSent,
		`"The outcome is unknown`:        observe.Unknown,
	} {
		if strings.Contains(answer, words) {
			c.calls = append(c.calls, soakCall{call.N, server, len(arguments), outcome})
			return outcome
		}
	}
	t.Fatalf("call %d to %s was answered with %.1000s", call.N, server, answer)
	return ""
}
