package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

const (
	// restartTime is how long a command waits for a dock that went away under it.
	restartTime = 5 * time.Minute
	redialEvery = 100 * time.Millisecond
)

func runsCommand() *cobra.Command {
	var query api.RunsQuery
	var asJSON bool
	command := &cobra.Command{
		Use:   "runs [STACK]",
		Short: "List runs, show one, or cancel one",
		Example: `  dock runs triage
  dock runs show k3v9q2x7ab --follow`,
		Args: arguments(0, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			if len(args) == 1 {
				query.Stack = args[0]
			}
			if query.Last < 1 {
				return usagef("--last must be at least 1")
			}
			list, err := client.Runs(ctx, query)
			switch {
			case err != nil:
				return err
			case asJSON:
				return stdout.json(list)
			case len(list.Runs) == 0:
				stderr.printf("no runs yet; start one with `dock ask STACK TASK`\n")
				return nil
			}
			return printRuns(list.Runs)
		}),
	}
	command.Flags().IntVarP(&query.Last, "last", "n", 50, "list the newest `N` runs")
	jsonFlag(command, &asJSON)
	command.AddCommand(showRunCommand(), cancelRunCommand())
	return command
}

func printRuns(runs []api.Run) error {
	rows := [][]string{{"RUN", "STACK", stdout.paint(bold, "STATE"), "ASKED", "TOOK", "TOKENS", "BY", "TASK"}}
	for _, run := range runs {
		took := "-"
		if !run.StartedAt.IsZero() && !run.EndedAt.IsZero() {
			took = run.EndedAt.Sub(run.StartedAt).Round(time.Second).String()
		}
		rows = append(rows, []string{
			run.ID, run.Stack, paintRunState(run.State), run.CreatedAt.Local().Format(time.DateTime), took,
			strconv.FormatInt(run.Tokens, 10), printable.Line(run.Trigger),
			printable.Shorten(printable.Line(strings.Join(strings.Fields(run.Task), " ")), 40),
		})
	}
	return stdout.table(rows)
}

func paintRunState(state api.RunState) string {
	if state == api.RunDone {
		return stdout.paint(green, string(state))
	}
	return stdout.state(string(state))
}

func showRunCommand() *cobra.Command {
	var follow, asJSON bool
	command := &cobra.Command{
		Use:   "show RUN",
		Short: "Print a run's transcript, masked",
		Long:  "Print a run's transcript, masked. With --json it is one object, or with --follow too\none object a line. Ctrl-C stops following, and leaves the run alone.",
		Args:  arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			whole := struct {
				api.Run
				Transcript []api.RunLine `json:"transcript"`
			}{Transcript: []api.RunLine{}}
			run, err := watchRun(ctx, client, api.WatchRequest{Run: args[0], Follow: follow}, func(line api.RunLine) error {
				switch {
				case !asJSON:
					return printRunLine(line)
				case follow:
					return stdout.json(api.RunProgress{Line: &line})
				}
				whole.Transcript = append(whole.Transcript, line)
				return nil
			})
			switch whole.Run = run; {
			case follow && ctx.Err() != nil:
				return nil
			case err != nil:
				return err
			case !asJSON:
				return printRunSummary(run)
			case follow:
				return stdout.json(api.RunProgress{Run: &run})
			}
			return stdout.json(whole)
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the run ends")
	jsonFlag(command, &asJSON)
	return command
}

// printRunLine indents a line's text, so that none can pass for a heading.
func printRunLine(line api.RunLine) error {
	heading := stdout.paint(dim, line.Time.Local().Format(time.DateTime)) + "  " + stdout.paint(bold, line.Kind)
	if line.Tool != "" {
		heading += " " + printable.Line(line.Tool)
	}
	if line.Outcome != "" {
		heading += " " + stdout.state(string(line.Outcome))
	}
	_, err := fmt.Fprintf(stdout, "%s\n%s", heading, indented(line.Text))
	return err
}

func indented(text string) string {
	var out strings.Builder
	for line := range strings.Lines(printable.Text(text)) {
		out.WriteString("    " + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}

func printRunSummary(run api.Run) error {
	summary := fmt.Sprintf("run %s of %s: %s, %s\n", run.ID, run.Stack, paintRunState(run.State), count(int(run.Tokens), "token"))
	if run.Continues != "" {
		summary += indented("continues run " + run.Continues)
	}
	if run.StartedAt.IsZero() {
		summary += indented("task: " + run.Task)
	}
	if run.Error != nil {
		summary += indented(run.Error.Message) + indented(run.Error.Remedy)
	}
	_, err := fmt.Fprint(stdout, summary)
	return err
}

func cancelRunCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN",
		Short: "End a run, and its calls in flight",
		Args:  arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			run, err := client.CancelRun(ctx, args[0])
			if err != nil {
				return err
			}
			if run.State != api.RunCancelled {
				return fmt.Errorf("run %s had already ended: %s", run.ID, run.State)
			}
			stderr.printf("run %s cancelled\n", run.ID)
			return nil
		}),
	}
}

// watchRun hands each line of a transcript to show once, whatever becomes of
// the dock meanwhile. It says on stderr what the run waits for.
func watchRun(ctx context.Context, client *api.Client, request api.WatchRequest, show func(api.RunLine) error) (run api.Run, err error) {
	err = acrossRestarts(ctx, func() error {
		for progress, err := range client.WatchRun(ctx, request) {
			switch {
			case err != nil:
			case progress.Run != nil:
				run = *progress.Run
				return nil
			case progress.Wait != nil:
				showWait(*progress.Wait)
			case progress.Line != nil:
				request.After++
				err = show(*progress.Line)
			}
			if err != nil {
				return err
			}
		}
		return api.ErrInterrupted
	})
	return run, err
}

func showWait(wait api.RunWait) {
	reason := fit(os.Stderr, printable.Line(wait.Reason), len("waiting: "))
	switch {
	case wait.Approval != "":
		reason = fmt.Sprintf("%s needs approval; see it with `dock approve`, then run `dock approve %s` or `dock deny %[2]s`", printable.Line(wait.Tool), wait.Approval)
	case wait.Ahead > 0:
		reason = count(wait.Ahead, "run") + " ahead in the queue"
	}
	stderr.printf("%s %s\n", stderr.paint(yellow, "waiting:"), reason)
}

// acrossRestarts tries again each time that the dock goes away under try and
// comes back. With no dock to begin with, it fails at once.
func acrossRestarts(ctx context.Context, try func() error) error {
	err := try()
	for errors.Is(err, api.ErrInterrupted) {
		stderr.printf("%s the dock has stopped; this goes on when it is back\n", stderr.paint(yellow, "waiting:"))
		for deadline := time.Now().Add(restartTime); ; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(redialEvery):
			}
			if err = try(); !errors.Is(err, api.ErrNotRunning) || time.Now().After(deadline) {
				break
			}
		}
	}
	return err
}
