//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"sleevedock/dock/api"
	"sleevedock/observe"
)

const (
	// settleTime lets a stopped container go, or a started one fall idle.
	settleTime = 2 * time.Second
	idleTime   = 15 * time.Second
)

func memorySpec(servers int, enabled bool) string {
	spec := "egress: []\nmcpServers:\n"
	for i := range servers {
		spec += fmt.Sprintf("  - {name: m%d, command: npx, args: [%q], enabled: %t}\n", i, memoryPackage, enabled)
	}
	return spec
}

// timeServers measures what a real npm server costs to start, and to keep.
func (r *rig) timeServers(docks []*dock) error {
	names, starts := []string{"plain node"}, []func() (float64, error){r.startPlain}
	for _, d := range docks {
		if err := d.apply("memory", memorySpec(1, true)); err != nil {
			return err
		}
		names, starts = append(names, d.name), append(starts, d.startInstalled)
	}
	figures := make([][]float64, len(starts))
	for range *rounds {
		for i, start := range starts {
			seconds, err := start()
			if err != nil {
				return err
			}
			figures[i] = append(figures[i], seconds)
		}
	}
	printHead(names)
	printRatios("Installed server, start to first result", figures, showTime)

	memory, cpu := []string{"Ten idle servers: the dock and its guests, PSS", ""}, []string{"Ten idle servers: share of a core", ""}
	for _, d := range docks {
		megabytes, share, err := r.idleCost(d)
		if err != nil {
			return err
		}
		memory, cpu = append(memory, fmt.Sprintf("%.0f MB", megabytes)), append(cpu, fmt.Sprintf("%.2f%%", 100*share))
	}
	printRow(memory)
	printRow(cpu)
	return nil
}

func (r *rig) startPlain() (seconds float64, err error) {
	server := exec.Command("node", modules+"/.bin/mcp-server-memory")
	server.Env = append(os.Environ(), "MEMORY_FILE_PATH="+filepath.Join(r.dir, "memory.jsonl"))
	in, _ := server.StdinPipe()
	out, _ := server.StdoutPipe()
	began := time.Now()
	if err := server.Start(); err != nil {
		return 0, err
	}
	defer server.Wait() //nolint:errcheck // it has answered, or the error says that it did not
	defer in.Close()
	replies, reply := bufio.NewReader(out), ""
	for _, lines := range []string{initialize, initialized + "\n" + `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_graph","arguments":{}}}`} {
		if _, err = io.WriteString(in, lines+"\n"); err == nil {
			reply, err = replies.ReadString('\n')
		}
	}
	if !strings.Contains(reply, "entities") {
		return 0, fmt.Errorf("the memory server answered %q: %w", reply, err)
	}
	return time.Since(began).Seconds(), nil
}

// startInstalled times a spec that switches the server on, and the first call after it.
func (d *dock) startInstalled() (seconds float64, err error) {
	if err := d.apply("memory", memorySpec(1, false)); err != nil {
		return 0, err
	}
	time.Sleep(settleTime)
	began := time.Now()
	if err := d.apply("memory", memorySpec(1, true)); err != nil {
		return 0, err
	}
	reply, err := d.client.Call(context.Background(), "memory", api.CallRequest{Tool: "m0__read_graph", Arguments: []byte("{}")}, nil)
	if err == nil && reply.Outcome != observe.OK {
		err = fmt.Errorf("the first call: %s", reply.Text)
	}
	return time.Since(began).Seconds(), err
}

// idleCost measures the dock with one stack of ten servers. It has served the calls before.
func (r *rig) idleCost(d *dock) (megabytes, shareOfCore float64, err error) {
	for _, stack := range []string{"blob", "memory"} {
		if err := d.client.Remove(context.Background(), stack, api.RemoveRequest{}); err != nil {
			return 0, 0, err
		}
	}
	others := guests()
	if err := d.apply("idle", memorySpec(10, true)); err != nil {
		return 0, 0, err
	}
	time.Sleep(settleTime)
	processes := d.processes(others)
	before := busySeconds(processes)
	time.Sleep(idleTime)
	shareOfCore = (busySeconds(processes) - before) / idleTime.Seconds()
	return footprint(processes), shareOfCore, d.client.Remove(context.Background(), "idle", api.RemoveRequest{})
}

// processes returns the /proc folders of the dock, and of the guests that are not among others.
func (d *dock) processes(others map[string]bool) []string {
	processes := []string{"/proc/" + strconv.Itoa(d.process.Pid)}
	for guest := range guests() {
		if !others[guest] {
			processes = append(processes, guest)
		}
	}
	return processes
}

func footprint(processes []string) (megabytes float64) {
	for _, process := range processes {
		_, after, _ := strings.Cut(read(process+"/smaps_rollup"), "Pss:")
		megabytes += firstNumber(after) * 1024 / 1e6
	}
	return megabytes
}

// guests returns the /proc folder of every dock-guest on the machine.
func guests() map[string]bool {
	found := map[string]bool{}
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if strings.HasPrefix(read(process+"/cmdline"), "/.dock/guest") {
			found[process] = true
		}
	}
	return found
}

func busySeconds(processes []string) (seconds float64) {
	for _, process := range processes {
		threads, _ := filepath.Glob(process + "/task/*/schedstat")
		for _, thread := range threads {
			seconds += firstNumber(read(thread)) / 1e9
		}
	}
	return seconds
}

// read is empty for a process that has ended.
func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func firstNumber(text string) (number float64) {
	_, _ = fmt.Sscan(text, &number)
	return number
}
