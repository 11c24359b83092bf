//go:build linux

package main

import (
	"fmt"
	"time"
)

// timeGrowth measures each kind of size at a tenth and in full. Linear is 10×.
func (r *rig) timeGrowth(d *dock) error {
	if err := r.serveBlobs(d); err != nil {
		return err
	}
	printHead([]string{"A tenth", "In full"})
	var footprints [][]float64
	keys := 1
	for _, row := range []struct {
		name    string
		full    int
		measure func(size int) (seconds float64, err error)
	}{
		{"A 10 MB result, p50", 10 << 20, func(size int) (float64, error) { return load{size: size, clients: 1, calls: 20}.apply(d.endpoint) }},
		{"256 clients, one call each", 256, func(clients int) (float64, error) {
			rate, err := load{size: 100, clients: clients, calls: 100}.apply(d.endpoint)
			return float64(clients) / rate, err
		}},
		{"100 keys to mask, 16 KB result, p50", 100, func(count int) (float64, error) {
			for ; keys < count; keys++ {
				if err := d.setKey(fmt.Sprint("key", keys)); err != nil {
					return 0, err
				}
			}
			return load{size: 16 << 10, clients: 1, calls: 1000}.apply(d.endpoint)
		}},
		{"1,000 tools, apply to ready", 1000, func(tools int) (float64, error) {
			return medianOf(1, func() error { return d.apply("blob", fmt.Sprintf("%s\nenv: {TOOLS: %d}", blobSpec, tools)) })
		}},
		{"100 sandboxes, apply to ready", 100, func(sandboxes int) (float64, error) {
			seconds, megabytes, err := r.startSandboxes(d, sandboxes)
			footprints = append(footprints, []float64{megabytes})
			return seconds, err
		}},
	} {
		var figures [][]float64
		for _, size := range []int{row.full / 10, row.full} {
			seconds, err := row.measure(size)
			if err != nil {
				return fmt.Errorf("%s: %w", row.name, err)
			}
			figures = append(figures, []float64{seconds})
		}
		printRatios(row.name, figures, showTime)
	}
	printRatios("100 sandboxes, the dock and its guests, PSS", footprints, func(megabytes float64) string { return fmt.Sprintf("%.0f MB", megabytes) })
	return nil
}

// startSandboxes starts that many servers, in stacks of ten.
func (r *rig) startSandboxes(d *dock, count int) (seconds, megabytes float64, err error) {
	spec := "egress: []\nmcpServers:\n"
	for i := range 10 {
		spec += fmt.Sprintf("  - {name: b%d, command: /workspace/blobserver}\n", i)
	}
	others := guests()
	for i := range count / 10 {
		stack := fmt.Sprintf("of%d-%d", count, i)
		if err := r.stock(d, stack); err != nil {
			return 0, 0, err
		}
		began := time.Now()
		if err := d.apply(stack, spec); err != nil {
			return 0, 0, err
		}
		seconds += time.Since(began).Seconds()
	}
	return seconds, footprint(d.processes(others)), nil
}
