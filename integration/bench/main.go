//go:build linux

// Command bench times the built dock beside npm's mcp-proxy, in one run, and
// prints the tables of docs/performance.md. Run it with `make bench`.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"
)

var (
	peer      = flag.String("peer", "", "the URL of another MCP endpoint on loopback that fronts blobserver, to time beside the dock")
	peerToken = flag.String("peer-token", "", "its bearer token")
	peerTool  = flag.String("peer-tool", "blob", "its name for blobserver's tool")
	engines   = flag.String("engines", "oci,docker", "the engines to time; docker starts a daemon of its own, and needs root")
	rounds    = flag.Int("rounds", 3, "each figure is the median of this many")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	r := new(rig)
	err := r.run()
	r.close()
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(1)
	}
}

func (r *rig) run() error {
	if err := r.prepare(); err != nil {
		return err
	}
	baseline, err := r.startProxy()
	if err != nil {
		return err
	}
	endpoints := []endpoint{baseline}
	var docks []*dock
	for engine := range strings.SplitSeq(*engines, ",") {
		d, err := r.startDock(engine)
		if err != nil {
			return err
		}
		docks, endpoints = append(docks, d), append(endpoints, d.endpoint)
	}
	if *peer != "" {
		endpoints = append(endpoints, endpoint{name: "peer", url: *peer, token: *peerToken, tool: *peerTool})
	}
	if err := timeCalls(endpoints); err != nil {
		return err
	}
	if err := docks[0].timeCommands(r.dir); err != nil {
		return err
	}
	if err := r.timeServers(docks); err != nil {
		return err
	}
	return r.timeGrowth(docks[0])
}

// timeCalls takes turns between the endpoints, so that a busy moment costs all alike.
func timeCalls(endpoints []endpoint) error {
	var names []string
	for _, e := range endpoints {
		names = append(names, e.name)
	}
	printHead(names)
	for _, l := range []load{
		{"100 B call, p50", 100, 1, 3000},
		{"16 clients, calls a second", 100, 16, 600},
		{"16 KB result, p50", 16 << 10, 1, 1500},
		{"1 MB result, p50", 1 << 20, 1, 100},
	} {
		figures := make([][]float64, len(endpoints))
		for range *rounds {
			for i, e := range endpoints {
				figure, err := l.apply(e)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", e.name, l.name, err)
				}
				figures[i] = append(figures[i], figure)
			}
		}
		show := showTime
		if l.clients > 1 {
			show = func(rate float64) string { return fmt.Sprintf("%.0f", rate) }
		}
		printRatios(l.name, figures, show)
	}
	return nil
}

func printHead(columns []string) {
	fmt.Printf("\n| | %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)+1))
}

// printRatios shows each median, and its ratio to the first.
func printRatios(name string, figures [][]float64, show func(float64) string) {
	baseline := median(figures[0])
	cells := []string{name, show(baseline)}
	for _, measured := range figures[1:] {
		cells = append(cells, fmt.Sprintf("%s (%.2f×)", show(median(measured)), median(measured)/baseline))
	}
	printRow(cells)
}

func printRow(cells []string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func showTime(seconds float64) string {
	if seconds < 2*time.Millisecond.Seconds() {
		return fmt.Sprintf("%.0f µs", seconds*1e6)
	}
	return fmt.Sprintf("%.1f ms", seconds*1e3)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
