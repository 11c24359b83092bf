package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

// cancelTime is how long Ctrl-C waits for the dock to end the run.
const cancelTime = 20 * time.Second

func askCommand() *cobra.Command {
	var request api.RunRequest
	var detach, asJSON bool
	command := &cobra.Command{
		Use:   "ask STACK [TASK|-]",
		Short: "Give a stack's sleeve a task, and print its answer",
		Long: `Give a stack's sleeve a task, from the command line or standard input. Its tool calls
are shown on stderr, and its answer goes to stdout. Ctrl-C cancels the run.`,
		Example: `  dock ask triage "Label yesterday's issues"
  dock ask reviewer --detach < task.md
  dock ask triage --continue k3v9q2x7ab "Now close the duplicates"`,
		Args: arguments(1, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) (err error) {
			if request.Task, err = readTask(ctx, args[1:]); err != nil {
				return err
			}
			run, err := startRun(ctx, client, args[0], request)
			switch {
			case err != nil:
				return err
			case detach && asJSON:
				return stdout.json(run)
			case detach:
				stderr.printf("follow it with `dock runs show --follow %s`\n", run.ID)
				return stdout.text(run.ID)
			}
			return awaitAnswer(ctx, client, run.ID, asJSON)
		}),
	}
	command.Flags().BoolVarP(&detach, "detach", "d", false, "print the run's id, and leave it running")
	command.Flags().StringVar(&request.Continues, "continue", "", "carry on the conversation of an earlier `RUN`")
	command.Flags().StringVar(&request.Key, "idempotency-key", "", "start no second run with this `KEY`, but pick up the first")
	jsonFlag(command, &asJSON)
	return command
}

func readTask(ctx context.Context, args []string) (string, error) {
	source := "-"
	if len(args) > 0 {
		source = args[0]
	} else if term.IsTerminal(int(os.Stdin.Fd())) {
		return "", usagef("give the task after the stack's name, or pipe it in")
	}
	task, err := argumentOrInput(ctx, source, api.LargestTask)
	if err == nil && !utf8.Valid(task) {
		err = &api.Error{Message: "the task is not UTF-8 text", Remedy: "save it as UTF-8"}
	}
	return string(task), err
}

// startRun always sends a key, so that it can ask again if the dock dies before it answers.
func startRun(ctx context.Context, client *api.Client, stack string, request api.RunRequest) (run api.Run, err error) {
	request.Key = cmp.Or(request.Key, rand.Text())
	err = acrossRestarts(ctx, func() (err error) {
		// Ctrl-C must not leave a run whose id nobody has.
		run, err = client.StartRun(context.WithoutCancel(ctx), stack, request)
		return err
	})
	return run, err
}

func awaitAnswer(ctx context.Context, client *api.Client, id string, asJSON bool) error {
	stderr.printf("%s\n", stderr.paint(dim, "run "+id))
	run, err := watchRun(ctx, client, api.WatchRequest{Run: id, Follow: true}, showCall)
	if err != nil && ctx.Err() != nil {
		cancelling, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
		defer stop()
		if run, err = client.CancelRun(cancelling, id); err != nil {
			return &api.Error{Message: fmt.Sprintf("run %s is not cancelled: %v", id, err), Remedy: "run `dock runs cancel " + id + "` when the dock is back"}
		}
	}
	if errors.Is(err, api.ErrNotRunning) {
		return &api.Error{Message: "the dock has not come back; run " + id + " resumes when it does", Remedy: "then follow it with `dock runs show --follow " + id + "`"}
	}
	switch {
	case err != nil:
		return err
	case asJSON:
		err = stdout.json(run)
	default:
		err = stdout.text(run.Answer)
	}
	return cmp.Or(err, failureOf(run))
}

// showCall prints a call as it is sent, and again with its outcome.
func showCall(line api.RunLine) error {
	tool := printable.Line(line.Tool)
	switch line.Kind {
	case "call":
		stderr.printf("%s\n", stderr.paint(dim, fit(os.Stderr, tool+" "+printable.Shorten(printable.Line(line.Text), 100), 0)))
	case "result":
		stderr.printf("%s %s %s\n", tool, stderr.state(string(line.Outcome)), stderr.paint(dim, brief(line.Duration)))
	}
	return nil
}

// failureOf is why an ended run has no answer.
func failureOf(run api.Run) error {
	if run.Error == nil {
		return nil
	}
	return &api.Error{Message: fmt.Sprintf("run %s %s: %s", run.ID, run.State, run.Error.Message), Remedy: run.Error.Remedy}
}

func brief(d time.Duration) string {
	if d < 10*time.Millisecond {
		return d.Round(10 * time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}
