package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sleevedock/internal/testkit/mcptest"
	"sleevedock/mcpclient"
)

// A killer runs stdio servers as child processes. The first two of each round
// get SIGKILL; more would only measure the growing pause before a restart.
type killer struct{ ledger *ledger }

const (
	killsPerRound = 2

	killedBefore    = "killed before acting"
	killedAfter     = "killed after acting"
	killedAnswering = "killed while answering"
	killedAnyTime   = "killed at a random moment"
)

func (killer) faults() []string {
	return []string{killedBefore, killedAfter, killedAnswering, killedAnyTime}
}

func (killer) roundSize() int { return 80 }

func (k killer) serve(r *rig, round int) (mcpclient.Config, func()) {
	journal := filepath.Join(r.t.TempDir(), "journal")
	random := rand.New(rand.NewPCG(*seed, uint64(round)))
	launches := 0
	launch := func(context.Context) (mcpclient.Process, error) {
		o := orders{Journal: journal}
		if launches < killsPerRound {
			o.Death = k.faults()[(round*killsPerRound+launches)%len(k.faults())]
			o.AtCall, o.Delay = 1+random.Int64N(20), time.Duration(random.IntN(2000))*time.Microsecond
		}
		launches++
		return startChild(o)
	}
	return mcpclient.Config{Launch: launch}, func() {
		for line := range strings.Lines(string(must(os.ReadFile(journal)))) {
			line = strings.TrimSpace(line)
			if n, err := strconv.Atoi(line); err == nil {
				k.ledger.ran(n)
			} else {
				k.ledger.inject(line)
			}
		}
	}
}

// ordersVariable turns the test binary into a stdio server.
const ordersVariable = "FAULTS_STDIO_ORDERS"

// orders tell a child where to write what it does, and how to die.
type orders struct {
	Journal string // gets a line for each run, and one for the death
	Death   string // empty: it lives
	AtCall  int64
	Delay   time.Duration // of killedAnyTime
}

// A child is the dock's end of a stdio server.
type child struct {
	stdin, stdout *os.File
	process       *os.Process
	wait          func() error
}

func startChild(o orders) (mcpclient.Process, error) {
	theirIn, stdin, inErr := os.Pipe()
	stdout, theirOut, outErr := os.Pipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	defer theirIn.Close()
	defer theirOut.Close()
	command := exec.Command(must(os.Executable()))
	command.Env = append(os.Environ(), ordersVariable+"="+string(must(json.Marshal(o))))
	command.Stdin, command.Stdout, command.Stderr = theirIn, theirOut, os.Stderr
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &child{stdin: stdin, stdout: stdout, process: command.Process, wait: sync.OnceValue(command.Wait)}, nil
}

func (c *child) Read(p []byte) (int, error)         { return c.stdout.Read(p) }
func (c *child) Write(p []byte) (int, error)        { return c.stdin.Write(p) }
func (c *child) SetWriteDeadline(t time.Time) error { return c.stdin.SetWriteDeadline(t) }
func (c *child) Wait() error                        { return c.wait() }

func (c *child) Close() error {
	_ = c.process.Kill() // it may be dead already
	_ = c.wait()
	return errors.Join(c.stdin.Close(), c.stdout.Close())
}

// A victim is the server in a child process. It is its own stdout.
type victim struct {
	orders
	journal        *os.File
	calls, answers atomic.Int64
}

func serveStdio(encoded string) {
	v := &victim{}
	if err := json.Unmarshal([]byte(encoded), &v.orders); err != nil {
		panic(err)
	}
	v.journal = must(os.OpenFile(v.Journal, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	server := mcptest.NewTools(nil).MCP
	addCountTool(server, v.act)
	_ = server.Run(context.Background(), &mcp.IOTransport{Reader: os.Stdin, Writer: v}) // ends with the test
}

func (v *victim) act(n int) {
	due := v.calls.Add(1) == v.AtCall
	if due && v.Death == killedBefore {
		v.die()
	}
	must(fmt.Fprintln(v.journal, n))
	if due && v.Death == killedAfter {
		v.die()
	}
	if due && v.Death == killedAnyTime {
		time.AfterFunc(v.Delay, v.die)
	}
}

func (v *victim) Write(p []byte) (int, error) {
	if v.Death == killedAnswering && bytes.Contains(p, []byte(receiptPrefix)) && v.answers.Add(1) == v.AtCall {
		must(os.Stdout.Write(p[:len(p)/2]))
		v.die()
	}
	return os.Stdout.Write(p)
}

func (v *victim) Close() error { return nil }

func (v *victim) die() {
	must(fmt.Fprintln(v.journal, v.Death))
	_ = must(os.FindProcess(os.Getpid())).Kill()
	select {}
}
