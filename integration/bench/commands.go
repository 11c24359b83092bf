//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// timeCommands times the command line, the start of its process included.
func (d *dock) timeCommands(dir string) error {
	spec := filepath.Join(dir, "blob.yaml")
	if err := os.WriteFile(spec, []byte(blobSpec), 0o600); err != nil {
		return err
	}
	printHead([]string{d.name})
	for _, row := range [][]string{
		{"`dock call`, 100 B", "call", "blob", d.tool, `{"n": 100}`},
		{"`dock status`", "status"},
		{"`dock apply`, nothing changed", "apply", spec},
		{"`dock events --json`, 50,000 events", "events", "--json", "--last", "50000"},
	} {
		name, args := row[0], row[1:]
		seconds, err := medianOf(5**rounds, func() error { return d.command(args...).Run() })
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		printRow([]string{name, showTime(seconds)})
	}
	return d.timeBridge()
}

func medianOf(times int, work func() error) (seconds float64, err error) {
	samples := make([]float64, times)
	for i := 0; i < times && err == nil; i++ {
		began := time.Now()
		err = work()
		samples[i] = time.Since(began).Seconds()
	}
	return median(samples), err
}

func (d *dock) timeBridge() error {
	bridge := d.command("mcp", "blob")
	in, _ := bridge.StdinPipe()
	out, _ := bridge.StdoutPipe()
	if err := bridge.Start(); err != nil {
		return err
	}
	defer bridge.Wait() //nolint:errcheck // a failure shows as a wrong reply
	defer in.Close()
	replies := bufio.NewReader(out)
	exchange := func(request, want string) error {
		_, _ = io.WriteString(in, request+"\n")
		if reply, _ := replies.ReadString('\n'); !strings.Contains(reply, want) {
			return fmt.Errorf("dock mcp answered %.300q", reply)
		}
		return nil
	}
	if err := exchange(initialize, "serverInfo"); err != nil {
		return err
	}
	_, _ = io.WriteString(in, initialized+"\n")
	id := 0
	seconds, err := medianOf(3000, func() error {
		id++
		return exchange(blobCall(id, d.tool, 100), "quick brown fox")
	})
	printRow([]string{"100 B call through `dock mcp`, p50", showTime(seconds)})
	return err
}
