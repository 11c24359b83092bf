package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"sleevedock/console/client"
	"sleevedock/console/pages/specs"
	"sleevedock/internal/printable"
)

// applyAtConsole sends nothing unless every file is valid.
func applyAtConsole(ctx context.Context, url string, docks, files []string) error {
	console, err := client.New(url)
	if err != nil {
		return err
	}
	valid, err := readSpecs(files)
	if err != nil {
		return err
	}
	for _, file := range valid {
		var applied specs.Applied
		request := specs.ApplyRequest{Source: specs.Text(file.request.Source), Docks: docks}
		if err := console.Do(ctx, http.MethodPut, "/api/specs/"+file.stack, request, &applied); err != nil {
			return fmt.Errorf("applying %s: %w", file.stack, err)
		}
		printApplied(file.stack, applied)
	}
	return nil
}

func printApplied(stack string, applied specs.Applied) {
	warn := func(text string) { stderr.printf("%s %s\n", stderr.paint(yellow, "warning:"), printable.Line(text)) }
	if applied.ReplacedEditBy != "" {
		warn(fmt.Sprintf("this replaces version %d of %s, which %s saved in the console; it stays in the history", applied.Version-1, stack, applied.ReplacedEditBy))
	}
	var names []string
	for _, dock := range applied.Docks {
		names = append(names, dock.Name)
		if dock.State == "offline" {
			warn(dock.Name + " is offline, and catches up when it connects")
		}
	}
	outcome := "is unchanged at"
	if applied.Changed {
		outcome = "is saved as"
	}
	line := fmt.Sprintf("%s %s version %d, for %s", stack, outcome, applied.Version, strings.Join(names, ", "))
	if len(applied.RemovedFrom) > 0 {
		line += "; removed from " + strings.Join(applied.RemovedFrom, ", ")
	}
	stdout.printf("%s\n", printable.Line(line))
}
