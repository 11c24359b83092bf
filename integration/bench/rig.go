//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"sleevedock/dock/api"
	"sleevedock/internal/testkit/enginetest"
)

const (
	proxyPackage  = "mcp-proxy@6.7.19"
	memoryPackage = "@modelcontextprotocol/server-memory@2026.8.31"
	modules       = ".cache/bench/node_modules"
)

// A rig owns the processes and files of one run.
type rig struct {
	dir      string
	cleanups []func()
}

func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
}

func (r *rig) prepare() (err error) {
	if r.dir, err = os.MkdirTemp("", "dock-bench-"); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { os.RemoveAll(r.dir) })
	build := exec.Command("go", "build", "-o", r.blobserver(), "./integration/bench/blobserver")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if _, err := output(build); err != nil {
		return err
	}
	_, err = output(exec.Command("npm", "install", "--ignore-scripts", "--prefix", filepath.Dir(modules), proxyPackage, memoryPackage))
	return err
}

func (r *rig) blobserver() string { return filepath.Join(r.dir, "blobserver") }

func output(command *exec.Cmd) (string, error) {
	var complaint strings.Builder
	command.Stderr = &complaint
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &complaint)
	}
	return strings.TrimSpace(string(text)), nil
}

// serve starts the program that start makes for a free port, and waits until it listens.
func (r *rig) serve(start func(port string) *exec.Cmd) (url string, process *os.Process, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	listener.Close()
	command := start(strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	if err := command.Start(); err != nil {
		return "", nil, err
	}
	r.cleanups = append(r.cleanups, func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	})
	for range 600 {
		if conn, err := net.Dial("tcp", listener.Addr().String()); err == nil {
			return "http://" + listener.Addr().String(), command.Process, conn.Close()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return "", nil, fmt.Errorf("%s did not listen", command)
}

func (r *rig) startProxy() (endpoint, error) {
	url, _, err := r.serve(func(port string) *exec.Cmd {
		return exec.Command("node", modules+"/.bin/mcp-proxy", "--host", "127.0.0.1", "--port", port, "--server", "stream", "--", r.blobserver())
	})
	return endpoint{name: "mcp-proxy", url: url + "/mcp", tool: "blob"}, err
}

// A dock serves blobserver from a sandbox, with a token to check and a key to mask.
type dock struct {
	endpoint
	home    string
	env     []string
	client  *api.Client
	process *os.Process
}

func (r *rig) startDock(engine string) (*dock, error) {
	log.Printf("starting a dock on %s", engine)
	d := &dock{home: filepath.Join(r.dir, engine)}
	d.client = api.NewClient(d.home)
	// Nothing listens on the discard port, so advisories stay unchecked and no request leaves.
	d.env = append(os.Environ(), "DOCK_HOME="+d.home, "DOCK_ENGINE="+engine, "DOCK_OSV_URL=http://127.0.0.1:9")
	if engine == "docker" {
		dir, err := os.MkdirTemp(r.dir, "d")
		if err != nil {
			return nil, err
		}
		daemon, err := enginetest.StartDockerd(dir)
		if err != nil {
			return nil, err
		}
		r.cleanups = append(r.cleanups, func() { _ = daemon.Stop() })
		d.env = append(d.env, "DOCKER_HOST="+daemon.Host())
	}
	url, process, err := r.serve(func(port string) *exec.Cmd { return d.command("serve", "--listen", "127.0.0.1:"+port) })
	if err != nil {
		return nil, err
	}
	d.process, d.endpoint = process, endpoint{name: "Dock on " + engine, url: url + "/mcp/blob", tool: "blob__blob"}

	if err := d.setKey("masked"); err != nil {
		return nil, err
	}
	return d, r.serveBlobs(d)
}

func (d *dock) setKey(name string) error {
	command := d.command("key", "set", name)
	command.Stdin = strings.NewReader(rand.Text())
	_, err := output(command)
	return err
}

const blobSpec = "egress: []\nmcpServers: [{name: blob, command: /workspace/blobserver}]"

// serveBlobs applies the stack that the dock's endpoint serves.
func (r *rig) serveBlobs(d *dock) (err error) {
	if err := r.stock(d, "blob"); err != nil {
		return err
	}
	if err := d.apply("blob", blobSpec); err != nil {
		return err
	}
	d.token, err = output(d.command("token", "blob"))
	return err
}

// stock makes a stack with blobserver in its workspace.
func (r *rig) stock(d *dock, stack string) error {
	if err := d.apply(stack, "egress: []"); err != nil {
		return err
	}
	_, err := output(d.command("cp", r.blobserver(), stack+":"))
	return err
}

func (d *dock) command(args ...string) *exec.Cmd {
	command := exec.Command("bin/dock", args...)
	command.Env = d.env
	return command
}

func (d *dock) apply(stack, spec string) error {
	var last api.StackStatus
	for status, err := range d.client.Apply(context.Background(), api.ApplyRequest{Filename: stack + ".yaml", Source: []byte(spec)}) {
		if err != nil {
			return err
		}
		last = status
	}
	if last.State != api.StackReady {
		return fmt.Errorf("stack %s is not ready: %+v", stack, last)
	}
	return nil
}
