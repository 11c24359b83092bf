package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sleevedock/dock/access"
	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

const (
	// cancelTime is how long Ctrl-C waits for the dock to end the run.
	cancelTime = 20 * time.Second
	// remoteTime is how long a dock elsewhere may take to store a task.
	remoteTime = 2 * time.Minute
	// pollTime is how late a remote run's progress may show. Its end shows at once.
	pollTime = 2 * time.Second
)

func askCommand() *cobra.Command {
	var request api.RunRequest
	var detach, remote, asJSON bool
	command := &cobra.Command{
		Use:   "ask STACK [TASK|-]",
		Short: "Give a stack's sleeve a task, and print its answer",
		Long: `Give a stack's sleeve a task, from the command line or standard input. Its tool calls
are shown on stderr, and its answer goes to stdout. Ctrl-C cancels the run.
STACK may also be the connection string of a token that was made with --ask.`,
		Example: `  dock ask triage "Label yesterday's issues"
  dock ask reviewer --detach < task.md
  dock ask triage --continue k3v9q2x7ab "Now close the duplicates"
  DOCK_CONNECTION=... dock ask --remote "Review pull request 12"`,
		Args: arguments(0, 2),
		RunE: func(command *cobra.Command, args []string) error {
			if strings.ContainsFunc(request.Key, unicode.IsControl) {
				return usagef("--idempotency-key holds a line break or another control character; remove it")
			}
			stack, rest, err := chooseRunner(args, remote)
			if err != nil {
				return err
			}
			if request.Task, err = readTask(command.Context(), rest); err != nil {
				return err
			}
			return ask(command.Context(), stack, request, detach, asJSON)
		},
	}
	command.Flags().BoolVar(&remote, "remote", false, "in place of STACK, use the connection string in "+api.ConnectionVariable)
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

// A runner is a stack that takes tasks, on this machine or through a connection.
type runner interface {
	start(ctx context.Context, request api.RunRequest) (api.Run, error)
	follow(ctx context.Context, id string) (api.Run, error)
	cancel(ctx context.Context, id string) (api.Run, error)
	// later says how to pick a run up again.
	later(id string, request api.RunRequest) string
}

// chooseRunner also returns the arguments that follow the stack.
func chooseRunner(args []string, remote bool) (_ runner, rest []string, err error) {
	var connection api.Connection
	switch {
	case remote && len(args) > 1:
		return nil, nil, usagef("with --remote, give only the task")
	case remote && len(args) == 1 && access.HoldsToken(args[0]):
		return nil, nil, usagef("with --remote the argument is the task, and this one holds a token; leave out --remote, or set %s", api.ConnectionVariable)
	case remote:
		connection, err = connectionInEnvironment()
		return remoteStack{connection.Remote()}, args, err
	case len(args) == 0:
		return nil, nil, usagef("name a stack, or add --remote to use the one in %s", api.ConnectionVariable)
	case api.IsConnection(args[0]):
		connection, err = api.ParseConnection(args[0])
		return remoteStack{connection.Remote()}, args[1:], err
	case access.HoldsToken(args[0]):
		return nil, nil, errBareToken
	}
	home, err := api.Home()
	return localStack{api.NewClient(home), args[0]}, args[1:], err
}

type localStack struct {
	client *api.Client
	name   string
}

func (s localStack) start(ctx context.Context, request api.RunRequest) (api.Run, error) {
	return s.client.StartRun(ctx, s.name, request)
}

func (s localStack) follow(ctx context.Context, id string) (api.Run, error) {
	return watchRun(ctx, s.client, api.WatchRequest{Run: id, Follow: true}, showCall)
}

func (s localStack) cancel(ctx context.Context, id string) (api.Run, error) {
	return s.client.CancelRun(ctx, id)
}

func (localStack) later(id string, _ api.RunRequest) string {
	return "follow it with `dock runs show --follow " + id + "`"
}

type remoteStack struct{ api.Remote }

// start asks twice before it gives up, as a proxy's error may hide a run that was stored. The key makes that safe.
func (s remoteStack) start(ctx context.Context, request api.RunRequest) (api.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, remoteTime)
	defer cancel()
	report, err := s.StartRun(ctx, request)
	if errors.Is(err, api.ErrNotRunning) {
		time.Sleep(redialEvery)
		report, err = s.StartRun(ctx, request)
	}
	return report.Run, err
}

func (s remoteStack) follow(ctx context.Context, id string) (api.Run, error) {
	last := api.RunReport{Run: api.Run{State: api.RunQueued}}
	for shown := 0; !last.State.Ended(); {
		var report api.RunReport
		away := false
		err := acrossRestarts(ctx, func() (err error) {
			report, err = s.Run(ctx, id, pollTime, shown)
			if !away && errors.Is(err, api.ErrNotRunning) { // it was there for the last request
				away = true
				return api.ErrInterrupted
			}
			return err
		})
		if err != nil {
			return api.Run{}, err
		}
		for _, line := range report.Transcript {
			_ = showCall(line)
		}
		for _, wait := range report.Waits {
			if !slices.Contains(last.Waits, wait) {
				showWait(wait)
			}
		}
		last, shown = report, shown+len(report.Transcript)
	}
	return last.Run, nil
}

func (s remoteStack) cancel(ctx context.Context, id string) (api.Run, error) {
	report, err := s.CancelRun(ctx, id)
	return report.Run, err
}

func (remoteStack) later(_ string, request api.RunRequest) string {
	return "follow it by asking the same again with --idempotency-key " + shellWord(request.Key)
}

// ask always sends a key, so that it can ask again if the dock dies before it answers.
func ask(ctx context.Context, stack runner, request api.RunRequest, detach, asJSON bool) error {
	request.Key = cmp.Or(request.Key, rand.Text())
	var run api.Run
	err := acrossRestarts(ctx, func() (err error) {
		// Ctrl-C must not leave a run whose id nobody has.
		run, err = stack.start(context.WithoutCancel(ctx), request)
		return err
	})
	switch {
	case err != nil:
		return err
	case detach && asJSON:
		return stdout.json(run)
	case detach:
		stderr.printf("%s\n", stack.later(run.ID, request))
		return stdout.text(run.ID)
	}
	return awaitAnswer(ctx, stack, run.ID, stack.later(run.ID, request), asJSON)
}

func awaitAnswer(ctx context.Context, stack runner, id, later string, asJSON bool) error {
	stderr.printf("%s\n", stderr.paint(dim, "run "+id))
	run, err := stack.follow(ctx, id)
	if err != nil && ctx.Err() != nil {
		cancelling, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTime)
		defer stop()
		if run, err = stack.cancel(cancelling, id); err != nil {
			return &api.Error{Message: fmt.Sprintf("run %s is not cancelled: %v", id, err), Remedy: "run `dock runs cancel " + id + "` on the dock's machine when the dock is back"}
		}
	}
	if errors.Is(err, api.ErrNotRunning) {
		return &api.Error{Message: "the dock has not come back; run " + id + " resumes when it does", Remedy: "then " + later}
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
