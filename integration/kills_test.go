package integration

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/npmtest"
)

var (
	kills    = flag.Int("kills", 3, "how often TestKills kills the dock on each engine")
	killSeed = flag.Uint64("kills.seed", 0, "the seed of TestKills' moments; 0 picks one")
)

const (
	victimSpec = "egress: []\nmcpServers: [{name: whole, command: npx, args: [whole@%s]}]"
	// settling is how long an engine gets to finish what a dock began or asked for.
	settling = 30 * time.Second
)

// A victim is a dock that is killed again and again, beside one that is not.
type victim struct {
	stack
	engine   *engine
	registry *npmtest.Registry
	version  string // of the package in the spec
	releases int

	longCalls int

	bystander                             stack
	bystanderContainers, bystanderVolumes []string

	marks       []string // its home, and the id of every container that it was seen to have
	baseVolumes []string // those that it has with no stack or package

	installTime, startTime time.Duration
}

func TestKills(t *testing.T) {
	seed := *killSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	onBothEngines(t, func(t *testing.T, e *engine) {
		t.Logf("to repeat: -kills=%d -kills.seed=%d", *kills, seed)
		random := rand.New(rand.NewPCG(seed, 0))
		v := newVictim(t, e.private(t))
		phases := []func(*testing.T, float64){v.killInInstall, v.killInStart, v.killInCall}
		for round := 0; round < *kills && !t.Failed(); round++ {
			phases[round%len(phases)](t, random.Float64())
			v.note(t)
			v.start(t, "serve")
			v.recovers(t)
			v.bystanderIsUntouched(t)
		}
		if e.name == "docker" && !t.Failed() {
			v.outlivesItsDaemon(t)
		}
	})
}

// newVictim does without a kill all that a round does, to learn how long each
// phase takes, and to show that what the rounds look for can be found.
func newVictim(t *testing.T, e *engine) *victim {
	v := &victim{engine: e, registry: npmtest.New(t)}
	neighbour := e.newDock(t)
	neighbour.start(t, "serve")
	v.bystander = neighbour.newStack(t, "egress: []")
	fails(t, v.bystander.shell(t, "touch /tmp/untouched /workspace/untouched"), 0)
	v.bystanderContainers, v.bystanderVolumes = e.containers(t, neighbour), e.volumes(t, neighbour)

	// The same name, so that only the dock tells the two stacks apart.
	v.stack = stack{e.newDock(t), v.bystander.name}
	v.marks = []string{v.home}
	v.env = append(v.env, v.registry.Env()...)
	v.start(t, "serve")
	v.baseVolumes = v.volumes(t)
	v.apply(t, victimSpec, v.publish()) // the first also packs the images
	began := time.Now()
	v.apply(t, victimSpec, v.publish())
	v.installTime = time.Since(began)
	v.ready(t, "whole")

	v.note(t)
	if found := findTraces(v.marks); found.processes == nil || found.cgroups == nil || found.mounts == nil || len(v.unrecordedVolumes(t)) != 1 {
		t.Fatalf("a running stack shows only %+v, and as its workspace %v", found, v.unrecordedVolumes(t))
	}
	must(t, v.stop())
	began = time.Now()
	v.start(t, "serve")
	v.await(t, "whole", api.ServerReady)
	v.startTime = time.Since(began)
	v.recovers(t)
	return v
}

// publish makes a new release, which starts only if every byte of its dependencies is right.
func (v *victim) publish() string {
	v.releases++
	v.version = fmt.Sprintf("1.0.%d", v.releases)
	server := npmtest.MCPServer("whole", v.version)
	server.Dependencies = map[string]string{}
	for part := range 8 {
		name := fmt.Sprint("part", part)
		code := strings.Repeat("// "+name+" of "+v.version+"\n", 10_000)
		v.registry.Publish(npmtest.Release{Name: name, Version: v.version, Code: code})
		server.Dependencies[name] = v.version
		server.Code += fmt.Sprintf(`
require("assert").equal(require("crypto").createHash("sha256").update(require("fs").readFileSync(require.resolve("%s/cli.js"))).digest("hex"), "%x");`,
			name, sha256.Sum256([]byte(code)))
	}
	v.registry.Publish(server)
	return v.version
}

func (v *victim) killAfter(t *testing.T, phase string, share float64, length time.Duration) {
	delay := time.Duration(share * float64(length)).Round(time.Millisecond)
	time.Sleep(delay)
	v.kill()
	t.Logf("killed %v into %s of %v", delay, phase, length.Round(time.Millisecond))
}

func (v *victim) killInInstall(t *testing.T, share float64) {
	spec := writeFile(t, v.name+".yaml", fmt.Sprintf(victimSpec, v.publish()))
	apply := v.command(t.Context(), "apply", spec)
	must(t, apply.Start())
	// From here the spec is stored, so the next start must finish the install by itself.
	client := api.NewClient(v.home)
	eventually(t, "the spec is stored", func() bool {
		status, err := client.Status(t.Context())
		return err == nil && len(status.Stacks) > 0
	})
	v.killAfter(t, "an install", share, v.installTime)
	_ = apply.Wait() // it fails unless the kill came late
}

func (v *victim) killInStart(t *testing.T, share float64) {
	v.apply(t, victimSpec, v.version)
	must(t, v.stop())
	v.spawn(t, "serve")
	v.killAfter(t, "a start", share, v.startTime)
}

func (v *victim) killInCall(t *testing.T, share float64) {
	v.apply(t, victimSpec, v.version)
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer cancel()
	// After a restart the retry guard denies a call of the size of one that was cut off.
	v.longCalls++
	padding := strings.Repeat(" ", v.longCalls)
	// One call is certainly in flight, with a child that no signal but SIGKILL ends.
	callers.Go(func() {
		_ = v.command(ctx, "call", v.name, "shell", `{"command": "trap '' TERM HUP; touch /tmp/called; sleep 600`+padding+`"}`).Run()
	})
	eventually(t, "the call is running", func() bool { return v.shell(t, "test -e /tmp/called").status == 0 })
	callers.Go(func() {
		for range 1000 {
			if v.command(ctx, "call", v.name, "whole__version").Run() != nil {
				return
			}
		}
	})
	v.killAfter(t, "a stream of calls", share, time.Second/2)
}

// recovers checks that the stack works with only its own two containers, and
// that without it nothing is left. The dock runs throughout: a clean stop would
// sweep up what its start had missed.
func (v *victim) recovers(t *testing.T) {
	t.Helper()
	eventually(t, "the stack has started", func() bool { return v.status(t).State != api.StackStarting })
	v.ready(t, "whole")
	contains(t, v.call(t, "whole__version", `{"unlike": "any call that was cut off"}`), v.version)
	v.note(t)
	settles(t, func() string {
		if containers := v.containers(t); len(containers) != 2 {
			return fmt.Sprintf("a sleeve and a server have the containers %v", containers)
		}
		return ""
	})

	v.run(t, "remove", v.name, "--purge")
	settles(t, func() string {
		found, containers, volumes := findTraces(v.marks), v.containers(t), v.unrecordedVolumes(t)
		if len(slices.Concat(found.processes, found.cgroups, found.mounts, containers, volumes)) > 0 {
			return fmt.Sprintf("left behind: %+v, containers %v, volumes %v", found, containers, volumes)
		}
		return ""
	})
}

func settles(t *testing.T, complaint func() string) {
	t.Helper()
	for deadline := time.Now().Add(settling); complaint() != ""; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(complaint())
		}
	}
}

// note keeps the ids of the present containers, to look for their traces later.
func (v *victim) note(t *testing.T) {
	for _, id := range v.containers(t) {
		if cut := strings.LastIndex(id, "-"); cut > 0 {
			id = id[:cut+1] // on oci all of a dock's ids start alike, even those never seen
		}
		if !slices.Contains(v.marks, id) {
			v.marks = append(v.marks, id)
		}
	}
}

func (v *victim) containers(t *testing.T) []string {
	return without(v.engine.containers(t, v.dock), v.bystanderContainers)
}

func (v *victim) volumes(t *testing.T) []string {
	if v.engine.name == "oci" {
		return v.engine.volumes(t, v.dock)
	}
	return without(v.engine.volumes(t, v.dock), v.bystanderVolumes)
}

var packageVolume = regexp.MustCompile(`package\.\w+$`)

// unrecordedVolumes are those that no record in the package store names.
func (v *victim) unrecordedVolumes(t *testing.T) []string {
	var records []byte
	for _, file := range regularFiles(filepath.Join(v.home, "packages")) {
		record, err := os.ReadFile(file)
		must(t, err)
		records = append(records, record...)
	}
	return slices.DeleteFunc(without(v.volumes(t), v.baseVolumes), func(volume string) bool {
		name := packageVolume.FindString(volume)
		return name != "" && strings.Contains(string(records), name)
	})
}

func without(all, others []string) []string {
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(others, name) })
}

// bystanderIsUntouched relies on /tmp ending with its container.
func (v *victim) bystanderIsUntouched(t *testing.T) {
	t.Helper()
	fails(t, v.bystander.shell(t, "ls /tmp/untouched /workspace/untouched"), 0)
}

func (v *victim) outlivesItsDaemon(t *testing.T) {
	v.apply(t, victimSpec, v.version)
	fails(t, v.shell(t, "touch /workspace/kept"), 0)
	v.note(t)
	must(t, v.bystander.stop())
	downloads := v.registry.Downloads("whole")

	must(t, v.engine.daemon(t).Restart())
	eventually(t, "the stack is back", func() bool {
		return v.try(t, "call", v.name, "whole__version").status == 0 && v.shell(t, "ls /workspace/kept").status == 0
	})
	v.recovers(t)
	if v.registry.Downloads("whole") != downloads {
		t.Error("the package was installed again")
	}
}
