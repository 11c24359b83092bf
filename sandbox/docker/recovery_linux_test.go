package docker_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sleevedock/sandbox"
	"sleevedock/sandbox/docker"
)

func testRestart(t *testing.T, d daemon) {
	config := newConfig(t)
	engine := open(t, config)
	must(t, run(t, engine, policy, "write", "/workspace/file", "1"))
	box := start(t, engine, cat)
	closed := make(chan error)
	go func() {
		err := box.Wait()
		_ = box.Close() // while the daemon is away
		closed <- err
	}()
	must(t, d.Restart())
	wantError(t, <-closed, "signal 9")
	must(t, run(t, engine, policy, "read", "/workspace/file"))
	d.wantNothingLeft(t, config)
}

const victimVariable = "DOCK_TEST_VICTIM"

// TestMain doubles as a dock that makes volumes and sandboxes until it is killed.
func TestMain(m *testing.M) {
	var config docker.Config
	if json.Unmarshal([]byte(os.Getenv(victimVariable)), &config) != nil {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	engine, err := docker.New(ctx, config)
	fmt.Println("ready")
	for i := 0; i < 100 && err == nil; i++ {
		if err = engine.RemoveVolume(ctx, "work"); err == nil {
			err = sandbox.Run(ctx, engine, policy, cat, nil, nil)
		}
	}
	fmt.Fprintln(os.Stderr, "the victim ended by itself:", err)
	os.Exit(1)
}

// startVictim returns the function that kills it.
func startVictim(t *testing.T, config docker.Config) (kill func()) {
	encoded, err := json.Marshal(config)
	must(t, err)
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+string(encoded)), os.Stderr
	stdout, err := victim.StdoutPipe()
	must(t, err)
	must(t, victim.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return func() {
		must(t, victim.Process.Kill())
		wantError(t, victim.Wait(), "killed")
	}
}

func testKilled(t *testing.T, d daemon) {
	config := newConfig(t)
	engine := open(t, config)
	for round := range 7 {
		kill := startVictim(t, config)
		delay := rand.N(10 * time.Millisecond << round)
		time.Sleep(delay)
		kill()
		t.Log("killed after", delay)
		must(t, engine.Sweep(t.Context()))
		d.wantNothingLeft(t, config)
		must(t, run(t, engine, policy, "write", "/workspace/file", "1"))
		d.wantNothingLeft(t, config)
	}
}

// The first create is for the volume's owner. A proxy holds it until its dock
// is dead and the next one has swept.
func testLateCreate(t *testing.T, d daemon) {
	config := newConfig(t)
	engine := open(t, config)
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return d.api.Dialer()(ctx) }}
	defer transport.CloseIdleConnections()
	forward := &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "daemon" }}
	held := make(chan *http.Request, 1)
	listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	must(t, err)
	proxy := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/containers/create") {
			forward.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		late := httptest.NewRequest(r.Method, r.URL.String(), bytes.NewReader(body))
		late.Header = r.Header
		held <- late
		<-r.Context().Done()
	})}}
	proxy.Start()
	defer proxy.Close()

	config.Host = "unix://" + listener.Addr().String()
	kill := startVictim(t, config)
	late := <-held
	kill()
	must(t, engine.Sweep(t.Context()))
	must(t, run(t, engine, policy, "write", "/workspace/file", "1"))
	answer := httptest.NewRecorder()
	forward.ServeHTTP(answer, late)
	if answer.Code != http.StatusBadRequest {
		t.Errorf("the daemon answered %d: %s", answer.Code, answer.Body)
	}
	d.wantNothingLeft(t, config)
}
