package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sleevedock/dock"
	"sleevedock/dock/api"
	"sleevedock/dock/check"
	"sleevedock/dock/spec"
	"sleevedock/internal/printable"
)

// A checkedFile is the report on one spec.
type checkedFile struct {
	File string `json:"file"`
	api.CheckReport
}

func checkCommand() *cobra.Command {
	var asJSON, run bool
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Say what would keep a spec's servers from running",
		Long: `Check specs against their own rules, the dock's policy, their packages' registry metadata and
known advisories. It needs no running dock and no container, so it suits CI.
The exit status is 1 if there is an error; warnings and what could not be looked up leave it 0.

With --run, each server is also started in the sandbox: by the running dock, with its keys,
or else by a temporary one.`,
		Example: `  dock check specs/*.yaml
  dock check triage.yaml --run`,
		Args: arguments(1, math.MaxInt),
		RunE: withDock(func(ctx context.Context, client *api.Client, files []string) (failed error) {
			for _, file := range files {
				report, err := checkFile(ctx, client, file, run)
				if err == nil {
					err = printCheck(checkedFile{file, report}, asJSON)
				}
				if err != nil {
					return err
				}
				if check.HasErrors(report.Findings) {
					failed = errReported
				}
			}
			return failed
		}),
	}
	command.Flags().BoolVar(&run, "run", false, "also start each server, and report its tools and the hosts that it tried")
	jsonFlag(command, &asJSON)
	return command
}

func checkFile(ctx context.Context, client *api.Client, file string, run bool) (report api.CheckReport, err error) {
	source, err := readSpecSource(file)
	if err != nil {
		report.Findings = []check.Finding{{Check: "spec", Level: check.Error, Message: printable.Line(err.Error()), Remedy: "name a spec's file"}}
		return report, nil
	}
	parsed, problems := spec.Parse(file, source)
	if parsed != nil {
		request := api.CheckRequest{Filename: filepath.Base(file), Source: source, Run: run}
		if report, err = client.Check(ctx, request); errors.Is(err, api.ErrNotRunning) {
			report, err = checkAlone(ctx, request)
		}
		problems = withoutRepeats(problems, parsed, report.Findings)
	}
	findings := []check.Finding{}
	for _, problem := range problems {
		findings = append(findings, specFinding(problem))
	}
	report.Findings = append(findings, report.Findings...)
	return report, err
}

func checkAlone(ctx context.Context, request api.CheckRequest) (report api.CheckReport, err error) {
	options := dock.Options{Engine: os.Getenv("DOCK_ENGINE"), Log: newLogger(slog.LevelError)}
	if options.Home, err = api.Home(); err == nil && request.Run {
		options.Guest, err = findGuest()
	}
	if err != nil {
		return report, err
	}
	return dock.Check(ctx, options, request)
}

// withoutRepeats drops the parser's warning of a missing pin where a finding names the version.
func withoutRepeats(problems spec.Problems, parsed *spec.Spec, findings []check.Finding) spec.Problems {
	for i, server := range parsed.Servers {
		if slices.ContainsFunc(findings, func(f check.Finding) bool { return f.Server == server.Name && f.Check == "pin" }) {
			problems = slices.DeleteFunc(problems, func(p spec.Problem) bool { return p.Field == fmt.Sprintf("mcpServers[%d].args", i) })
		}
	}
	return problems
}

func specFinding(problem spec.Problem) check.Finding {
	finding := check.Finding{Check: "spec", Level: check.Error, Message: problem.Message, Remedy: problem.Remedy}
	if problem.Field != "" {
		finding.Message = problem.Field + ": " + finding.Message
	}
	if problem.Line > 0 {
		finding.Message = fmt.Sprintf("line %d: %s", problem.Line, finding.Message)
	}
	if problem.Warning {
		finding.Level = check.Warning
	}
	return finding
}

func printCheck(report checkedFile, asJSON bool) error {
	if asJSON {
		return stdout.json(report)
	}
	levels := map[check.Level]int{}
	for _, f := range report.Findings {
		levels[f.Level]++
		shade := yellow
		if f.Level == check.Error {
			shade = red
		}
		where := strings.TrimSuffix(printable.Line(report.File)+": "+f.Server, ": ")
		stdout.printf("%s %s: %s %s\n  %s %s\n", stdout.paint(shade, string(f.Level)+":"), where, printable.Line(f.Message),
			stdout.paint(dim, "["+f.Check+"]"), stdout.paint(dim, "hint:"), printable.Line(f.Remedy))
	}
	for _, run := range report.Runs {
		if err := printRun(run); err != nil {
			return err
		}
	}
	stdout.printf("%s: %s, %s, %d unchecked\n", printable.Line(report.File), count(levels[check.Error], "error"), count(levels[check.Warning], "warning"), levels[check.Unchecked])
	return nil
}

func printRun(run api.Test) (err error) {
	if run.State == api.ServerReady {
		err = printTest(run, false, true)
		stdout.printf("  the spec gives a model %d of them, for about %s\n", run.Listed, count(run.Tokens, "token"))
	}
	if len(run.Contacted) > 0 {
		stdout.printf("  %s contacted %s\n", run.Name, strings.Join(run.Contacted, ", "))
	}
	for _, refusal := range run.Refused {
		stdout.printf("  %s was %s\n", run.Name, describeRefusal(refusal))
	}
	return err
}
