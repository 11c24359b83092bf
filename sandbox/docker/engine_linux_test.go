package docker_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"

	"sleevedock/internal/testkit/enginetest"
	"sleevedock/sandbox"
	"sleevedock/sandbox/docker"
)

func TestSuite(t *testing.T) { enginetest.Suite(t, enginetest.Docker(t)) }

// TestDaemon's parts share one daemon, each as a dock of its own.
func TestDaemon(t *testing.T) {
	dockerd, err := enginetest.StartDockerd(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, dockerd.Stop()) })
	t.Setenv("DOCKER_HOST", dockerd.Host())
	api, err := client.NewClientWithOpts(client.WithHost(dockerd.Host()), client.WithAPIVersionNegotiation())
	must(t, err)
	defer api.Close()
	for name, test := range map[string]func(*testing.T, daemon){
		"inspect shows no key":               testInspect,
		"docks keep apart":                   testDocksKeepApart,
		"a copied home is refused":           testCopiedHome,
		"volumes start empty and the user's": testVolumes,
		"a guest's failure is explained":     testGuestFailure,
		"Diagnose":                           testDiagnose,
		"the daemon restarts":                testRestart,
		"the dock is killed":                 testKilled,
		"a create arrives late":              testLateCreate,
	} {
		t.Run(name, func(t *testing.T) { test(t, daemon{dockerd, api}) })
	}
}

type daemon struct {
	*enginetest.Dockerd
	api *client.Client
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func newConfig(t *testing.T) docker.Config {
	return docker.Config{Dir: t.TempDir(), Dock: strings.ToLower(rand.Text()[:8]), Guest: enginetest.Guest(t)}
}

func open(t *testing.T, config docker.Config) *docker.Engine {
	engine, err := docker.New(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, engine.Sweep(context.Background())) })
	enginetest.ImportSubject(t, engine)
	return engine
}

var (
	policy = sandbox.Policy{Name: "test", Image: enginetest.SubjectImage, Mounts: []sandbox.Mount{{Volume: "work", Path: sandbox.Workspace}}}
	cat    = sandbox.Program{Args: []string{"subject", "cat"}}
)

func start(t *testing.T, engine sandbox.Engine, program sandbox.Program) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.Start(t.Context(), engine, policy, program)
	must(t, err)
	t.Cleanup(func() { _ = box.Close() })
	return box
}

func run(t *testing.T, engine sandbox.Engine, policy sandbox.Policy, args ...string) error {
	var log strings.Builder
	program := sandbox.Program{Args: append([]string{"/bin/subject"}, args...), Stderr: &log}
	if err := sandbox.Run(t.Context(), engine, policy, program, nil, nil); err != nil {
		return fmt.Errorf("%w: %s", err, &log)
	}
	return nil
}

func wantEcho(t *testing.T, box *sandbox.Sandbox) {
	t.Helper()
	fmt.Fprintln(box, "ping")
	if line, err := bufio.NewReader(box).ReadString('\n'); line != "ping\n" {
		t.Errorf("the sandbox answered %q, error %v", line, err)
	}
}

// containers goes by name, so that it would also find one that lost its labels.
func (d daemon) containers(t *testing.T, config docker.Config) []container.Summary {
	list, err := d.api.ContainerList(t.Context(), container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("name", config.Dock))})
	must(t, err)
	return list
}

func (d daemon) wantNothingLeft(t *testing.T, config docker.Config) {
	t.Helper()
	folders, err := os.ReadDir(filepath.Join(config.Dir, "containers"))
	if left := d.containers(t, config); len(left)+len(folders) > 0 || err != nil {
		t.Errorf("left behind: %v and %v, error %v", left, folders, err)
	}
}

func testInspect(t *testing.T, d daemon) {
	config := newConfig(t)
	wantEcho(t, start(t, open(t, config), sandbox.Program{Args: []string{"subject", "cat", "hush-argument"}, Env: []string{"KEY=hush-value"}}))
	list := d.containers(t, config)
	if len(list) != 1 {
		t.Fatalf("the containers are %v", list)
	}
	found, raw, err := d.api.ContainerInspectWithRaw(t.Context(), list[0].ID, false)
	must(t, err)
	if text := string(raw); strings.Contains(text, "hush") || strings.Contains(text, "subject") {
		t.Errorf("inspect shows the program or its key: %s", text)
	}
	if found.HostConfig.LogConfig.Type != "none" || found.LogPath != "" {
		t.Errorf("the log is %+v at %q", found.HostConfig.LogConfig, found.LogPath)
	}
	for _, m := range found.Mounts {
		if m.RW && m.Name != "dock-"+config.Dock+"-work" {
			t.Errorf("%+v is writable", m)
		}
	}
}

func testDocksKeepApart(t *testing.T, d daemon) {
	config := newConfig(t)
	other := open(t, config)
	box := start(t, other, cat)

	engine := open(t, newConfig(t))
	must(t, engine.Sweep(t.Context()))
	must(t, engine.RemoveVolume(t.Context(), "work"))
	must(t, engine.RemoveImage(t.Context(), enginetest.SubjectImage))
	wantContents := func(engine sandbox.Engine, want ...string) {
		images, err := engine.Images(t.Context())
		must(t, err)
		volumes, err := engine.Volumes(t.Context())
		must(t, err)
		if got := slices.Concat(images, volumes); !slices.Equal(got, want) {
			t.Errorf("the engine holds %v, want %v", got, want)
		}
	}
	wantContents(engine)
	wantContents(other, enginetest.SubjectImage, "work")
	wantEcho(t, box)

	_, err := d.api.VolumeCreate(t.Context(), volume.CreateOptions{Name: "dock-" + config.Dock + "-theirs"})
	must(t, err)
	wantError(t, other.RemoveVolume(t.Context(), "theirs"), "not made by this dock")
}

func testCopiedHome(t *testing.T, _ daemon) {
	config := newConfig(t)
	box := start(t, open(t, config), cat)
	config.Dir = t.TempDir()
	twin, err := docker.New(t.Context(), config)
	must(t, err)
	wantError(t, twin.Sweep(t.Context()), "this one's identity")
	wantEcho(t, box)
}

func testVolumes(t *testing.T, d daemon) {
	config := newConfig(t)
	engine := open(t, config)
	over := func(path string) sandbox.Policy {
		return sandbox.Policy{Name: "test", Image: enginetest.SubjectImage, Mounts: []sandbox.Mount{{Volume: "work", Path: path}}}
	}
	wantError(t, run(t, engine, over("/bin"), "exit", "0"), sandbox.ErrNotFound.Error())
	wantError(t, run(t, engine, over("/open"), "read", "/open/subject"), "no such file")
	must(t, run(t, engine, policy, "write", "/workspace/file", "1"))

	// As after "docker volume prune".
	must(t, d.api.VolumeRemove(t.Context(), "dock-"+config.Dock+"-work", false))
	must(t, run(t, engine, policy, "write", "/workspace/file", "1"))
}

func testGuestFailure(t *testing.T, d daemon) {
	config := newConfig(t)
	config.Guest = filepath.Join(t.TempDir(), "guest")
	must(t, os.WriteFile(config.Guest, []byte("for another processor"), 0o600))
	wantError(t, run(t, open(t, config), policy, "exit", "0"), "exec format error")
	d.wantNothingLeft(t, config)
}

func testDiagnose(t *testing.T, d daemon) {
	if found := docker.Diagnose(t.Context())[0]; found.Level != sandbox.Fine || !strings.Contains(found.Detail, d.Host()) {
		t.Errorf("found %+v", found)
	}
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	if found := docker.Diagnose(t.Context())[0]; found.Level != sandbox.Broken || !strings.Contains(found.Detail, "does not answer") {
		t.Errorf("found %+v", found)
	}
}
