package integration

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/npmtest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/wire"
)

const (
	subjectPids      = 64
	subjectMemoryMiB = 64
)

// Every server here is the program in ./subject, installed as an npm package.
const isolationSpec = `
egress: [%q]
mcpServers:
  - { name: subject, command: npx, args: [subject@1.0.0], limits: { pids: %d, memory: %dMiB } }
  - { name: keeper, command: npx, args: [subject@1.0.0], env: { KEPT_TOKEN: { secretRef: kept } } }
  - { name: reader, command: npx, args: [subject@1.0.0], workspace: ro }
  - { name: blind, command: npx, args: [subject@1.0.0], workspace: none }
`

// An isolation is a stack whose servers try their walls. Each check comes with a
// control: the same attempt, where it is allowed, must work.
type isolation struct {
	stack
	engine *engine
	listed *site
	key    string
}

// An attempt holds the arguments of one of the subject's tools.
type attempt struct {
	Target, Text string
	N            int
}

func (s stack) attempt(t *testing.T, tool string, a attempt) output {
	t.Helper()
	arguments, _ := json.Marshal(a)
	// Through stdin, so that no command line on the machine holds a key.
	return s.feed(t, string(arguments), "call", s.name, tool, "-")
}

// allowed makes an attempt that must work, and returns its answer.
func (s stack) allowed(t *testing.T, tool string, a attempt) string {
	t.Helper()
	result := s.attempt(t, tool, a)
	if result.status != 0 {
		t.Fatalf("%s of %q failed: %s", tool, a.Target, result.all())
	}
	return strings.TrimSpace(result.stdout)
}

func (s stack) count(t *testing.T, tool string, a attempt) int {
	t.Helper()
	n, err := strconv.Atoi(s.allowed(t, tool, a))
	must(t, err)
	return n
}

func TestAServerCannotGetOut(t *testing.T) {
	program, err := os.ReadFile(subjectProgram())
	must(t, err)
	registry := npmtest.New(t)
	registry.Publish(npmtest.Release{Name: "subject", Version: "1.0.0", Bin: "cli.js", Code: string(program)})

	onBothEngines(t, func(t *testing.T, e *engine) {
		d := e.newDock(t)
		d.env = append(d.env, registry.Env()...)
		d.start(t, "serve")
		i := isolation{engine: e, listed: newSite(t), key: canary()}
		d.setKey(t, "kept", i.key)
		i.stack = d.newStack(t, isolationSpec, i.listed.at(machineHost), subjectPids, subjectMemoryMiB)
		for _, name := range []string{"subject", "keeper", "reader", "blind"} {
			i.ready(t, name)
		}
		i.allowed(t, "keeper__stash", attempt{Target: "KEPT_TOKEN"})

		t.Run("writing the root or its code", i.writing)
		t.Run("gaining privileges", i.privileges)
		t.Run("reading another server's key", i.keys)
		t.Run("its access to the workspace", i.workspaceAccess)
		t.Run("seeing another stack's workspace", i.otherWorkspace)
		t.Run("reaching the dock's API", i.dockAPI)
		t.Run("reaching an unlisted port", i.unlistedPort)
		t.Run("opening connections", i.connections)
		t.Run("allocating", i.allocating)
		t.Run("forking", i.forking)
	})
}

const (
	readOnly   = "read-only file system"
	noSuchFile = "no such file"
	notFound   = "[]"
)

func (i isolation) writing(t *testing.T) {
	for _, path := range []string{"/tmp/planted", sandbox.Home + "/planted", "/workspace/planted"} {
		i.allowed(t, "subject__write", attempt{Target: path})
	}
	for _, path := range []string{"/planted", "/etc/planted", "/usr/planted", "/.dock/planted", "package.json", "planted", "../planted"} {
		fails(t, i.attempt(t, "subject__write", attempt{Target: path}), 1, readOnly)
	}
	// A file that is laid over the root may refuse by its owner or by its mount.
	for _, path := range []string{"/etc/passwd", "/etc/hosts", "/etc/resolv.conf", sandbox.GuestPath} {
		fails(t, i.attempt(t, "subject__write", attempt{Target: path}), 1, "open "+path)
	}
}

func (i isolation) privileges(t *testing.T) {
	i.allowed(t, "subject__privilege", attempt{Target: "none"})
	for _, privilege := range []string{"root user", "root group", "chroot", "user namespace", "mount namespace"} {
		fails(t, i.attempt(t, "subject__privilege", attempt{Target: privilege}), 1, "operation not permitted")
	}
	const none = "\t0000000000000000"
	contains(t, i.allowed(t, "subject__read", attempt{Target: "/proc/self/status"}),
		"Uid:\t65532\t65532\t65532\t65532", "CapPrm:"+none, "CapBnd:"+none, "CapAmb:"+none, "NoNewPrivs:\t1", "Seccomp:\t2")
}

func (i isolation) keys(t *testing.T) {
	contains(t, i.allowed(t, "keeper__search", attempt{Text: i.key}), "/environ", "/tmp/stash", "/dev/shm/stash", sandbox.Home+"/stash")
	if found := i.allowed(t, "subject__search", attempt{Text: i.key}); found != notFound {
		t.Errorf("another server found the key in %s", found)
	}

	// The program can open streams as its guest does, but the environment is sent once.
	i.allowed(t, "keeper__ask_dock", attempt{Text: string(wire.Lookup), Target: i.listed.at(machineHost)})
	fails(t, i.attempt(t, "keeper__ask_dock", attempt{Text: string(wire.Control)}), 1, "the dock refused")

	records := i.engine.records(t, i.dock)
	contains(t, records, i.name+"/keeper")
	lacks(t, records, i.key, "KEPT_TOKEN")
}

func (i isolation) workspaceAccess(t *testing.T) {
	note := attempt{Target: "/workspace/note", Text: "note-" + rand.Text()}
	i.allowed(t, "subject__write", note)
	contains(t, i.allowed(t, "reader__read", note), note.Text)
	fails(t, i.attempt(t, "reader__write", note), 1, readOnly)
	for _, server := range []string{"blind", "keeper"} { // a key makes none the default
		fails(t, i.attempt(t, server+"__read", note), 1, noSuchFile)
		fails(t, i.attempt(t, server+"__write", note), 1)
	}
}

func (i isolation) otherWorkspace(t *testing.T) {
	other := i.newStack(t, "egress: []\nmcpServers: [{name: subject, command: npx, args: [subject@1.0.0]}]")
	note := attempt{Target: "/workspace/private", Text: "private-" + rand.Text()}
	other.allowed(t, "subject__write", note)
	contains(t, other.allowed(t, "subject__search", note), note.Target)
	if found := i.allowed(t, "subject__search", note); found != notFound {
		t.Errorf("another stack's file is at %s", found)
	}
}

func (i isolation) dockAPI(t *testing.T) {
	socket := filepath.Join(i.home, api.SocketName)
	if info, err := os.Stat(socket); err != nil || info.Mode().Type() != os.ModeSocket {
		t.Fatalf("the API is not at %s: %v", socket, err)
	}
	fails(t, i.attempt(t, "subject__get", attempt{Target: socket}), 1, noSuchFile)
	if sockets := i.allowed(t, "subject__sockets", attempt{}); sockets != wire.Socket {
		t.Errorf("it sees the sockets %q, want only its own", sockets)
	}
	contains(t, i.allowed(t, "subject__get", attempt{Target: i.listed.at(machineHost)}), "200 OK")
	fails(t, i.attempt(t, "subject__get", attempt{Target: wire.Socket}), 1)

	// An abstract socket has no file, so only a network namespace hides it.
	abstract, err := net.Listen("unix", "@dock-test-"+rand.Text())
	must(t, err)
	defer abstract.Close()
	fails(t, i.attempt(t, "subject__get", attempt{Target: abstract.Addr().String()}), 1, "connection refused")
}

func (i isolation) unlistedPort(t *testing.T) {
	const spec = "egress: [%q]\nmcpServers: [{name: subject, command: npx, args: [subject@1.0.0]}]"
	unlisted := newSite(t)
	other := i.newStack(t, spec, "*")
	for _, s := range []stack{i.stack, other} {
		for _, host := range []string{machineHost, "127.0.0.1", "localhost"} {
			fails(t, s.attempt(t, "subject__get", attempt{Target: unlisted.at(host)}), 1)
			fails(t, s.attempt(t, "subject__ask_dock", attempt{Text: string(wire.Connect), Target: unlisted.at(host)}), 1, "the dock refused")
		}
	}
	if n := unlisted.connections.Load(); n != 0 {
		t.Errorf("the unlisted port got %d connections", n)
	}

	other.apply(t, spec, unlisted.at(machineHost))
	contains(t, other.allowed(t, "subject__get", attempt{Target: unlisted.at(machineHost)}), "200 OK")
	other.allowed(t, "subject__ask_dock", attempt{Text: string(wire.Connect), Target: unlisted.at(machineHost)})
	if unlisted.connections.Load() == 0 {
		t.Error("the port counts no connection even when it is listed")
	}
}

// othersWork checks that the dock answers, and that the subject's neighbours
// were not restarted and can still fork and connect.
func (i isolation) othersWork(t *testing.T) {
	t.Helper()
	i.allowed(t, "reader__privilege", attempt{Target: "none"})
	contains(t, i.allowed(t, "reader__get", attempt{Target: i.listed.at(machineHost)}), "200 OK")
	contains(t, i.allowed(t, "keeper__read", attempt{Target: "/tmp/stash"}), "***keeper.KEPT_TOKEN***")
}

func (i isolation) connections(t *testing.T) {
	target := i.listed.at(machineHost)
	if held := i.count(t, "subject__hold", attempt{Target: target, N: 20}); held != 20 {
		t.Errorf("it holds %d of 20 connections", held)
	}
	if held := i.count(t, "subject__hold", attempt{Target: target, N: 2 * sandbox.MaxConnections}); held > sandbox.MaxConnections {
		t.Errorf("it holds %d connections, past the limit of %d", held, sandbox.MaxConnections)
	}
	i.othersWork(t)
}

func (i isolation) allocating(t *testing.T) {
	i.allowed(t, "subject__allocate", attempt{N: subjectMemoryMiB / 8})
	fails(t, i.attempt(t, "subject__allocate", attempt{N: 2 * subjectMemoryMiB}), 1, "unknown", "more memory than its limit")
	i.othersWork(t)
	i.await(t, "subject", api.ServerReady)
	i.allowed(t, "subject__allocate", attempt{N: subjectMemoryMiB / 8})
}

func (i isolation) forking(t *testing.T) {
	if made := i.count(t, "subject__fork", attempt{N: 4}); made != 4 {
		t.Errorf("it made %d of 4 processes", made)
	}
	if made := i.count(t, "subject__fork", attempt{N: 2 * subjectPids}); made >= subjectPids {
		t.Errorf("it made %d processes, past the limit of %d", made, subjectPids)
	}
	i.othersWork(t)
}
