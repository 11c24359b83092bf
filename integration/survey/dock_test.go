package survey

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/check"
	"sleevedock/internal/testkit/machine"
	"sleevedock/internal/testkit/osvtest"
	"sleevedock/internal/testkit/pypitest"
)

// A dock runs the built program. Of the world it reaches only the machine's npm registry.
type dock struct {
	*api.Client
	program string
	env     []string
}

func startDock(t *testing.T, index *pypitest.Index) *dock {
	bin, home := t.TempDir(), cmp.Or(*keptHome, filepath.Join(t.TempDir(), "home"))
	build := exec.Command("go", "build", "-ldflags=-s", "-o", bin+"/", "./cmd/dock", "./cmd/dock-guest")
	build.Dir, build.Env = machine.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the dock: %v\n%s", err, output)
	}
	d := &dock{Client: api.NewClient(home), program: filepath.Join(bin, "dock")}
	d.env = slices.Concat(os.Environ(), offline(t), index.Env(), osvtest.New(t).Env(), []string{
		"DOCK_HOME=" + home,
		"PATH=" + filepath.Join(machine.Conda(t), "bin") + ":" + os.Getenv("PATH"),
	})

	var log bytes.Buffer
	serve := d.command("serve")
	serve.Stderr = &log
	must(t, serve.Start())
	t.Cleanup(func() {
		_ = serve.Process.Signal(syscall.SIGTERM)
		if err := serve.Wait(); err != nil {
			t.Errorf("the dock: %v\n%s", err, &log)
		}
	})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if _, err := d.Status(t.Context()); err == nil {
			return d
		} else if time.Now().After(deadline) {
			t.Fatalf("the dock does not answer: %v", err)
		}
	}
}

// offline sends all but the npm registry's traffic to a proxy that refuses it.
func offline(t *testing.T) []string {
	ask := exec.Command("npm", "config", "get", "registry")
	ask.Dir = "/"
	answer, err := ask.Output()
	must(t, err)
	registry, err := url.Parse(strings.TrimSpace(string(answer)))
	must(t, err)
	deadEnd := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		http.Error(reply, "the survey does not leave the machine", http.StatusForbidden)
	}))
	t.Cleanup(deadEnd.Close)
	return []string{
		"HTTPS_PROXY=" + deadEnd.URL,
		"HTTP_PROXY=" + deadEnd.URL,
		"NO_PROXY=localhost," + registry.Hostname(),
		"DOCKER_CONFIG=" + t.TempDir(),
	}
}

func (d *dock) command(args ...string) *exec.Cmd {
	command := exec.Command(d.program, args...)
	command.Env = d.env
	return command
}

// run runs a client command that must succeed.
func (d *dock) run(t *testing.T, input string, args ...string) {
	t.Helper()
	command := d.command(args...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("dock %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func (d *dock) serverStatus(t *testing.T, stack string) api.ServerStatus {
	t.Helper()
	status, err := d.Status(t.Context())
	must(t, err)
	at := slices.IndexFunc(status.Stacks, func(s api.StackStatus) bool { return s.Name == stack })
	if at < 0 {
		t.Fatalf("the dock has no stack %s", stack)
	}
	return status.Stacks[at].Servers[0]
}

func (d *dock) call(t *testing.T, stack, tool, arguments string) api.CallReply {
	t.Helper()
	reply, err := d.Call(t.Context(), stack, api.CallRequest{Tool: tool, Arguments: []byte(cmp.Or(arguments, "{}"))}, func(string) {})
	must(t, err)
	return reply
}

// check reads the report whatever the exit status, which is 1 if it holds an error.
func (d *dock) check(t *testing.T, file string) []check.Finding {
	t.Helper()
	var stderr bytes.Buffer
	command := d.command("check", file, "--json")
	command.Stderr = &stderr
	output, exit := command.Output()
	var report api.CheckReport
	if err := json.Unmarshal(output, &report); err != nil || (exit != nil) != check.HasErrors(report.Findings) {
		t.Fatalf("dock check: %v\n%s%s", errors.Join(exit, err), output, &stderr)
	}
	return report.Findings
}
