package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/dock/spec"
	"sleevedock/internal/printable"
)

func applyCommand() *cobra.Command {
	var now bool
	var consoleURL string
	var docks []string
	applyHere := withDock(func(ctx context.Context, client *api.Client, files []string) error {
		specs, err := readLocalSpecs(files)
		if err != nil {
			return err
		}
		for _, file := range specs {
			file.request.Now = now
			if err := apply(ctx, client, file); err != nil {
				return err
			}
		}
		return nil
	})
	command := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Store a spec and start its stack",
		Long: `Store a spec and start its stack, restarting only the servers that changed.
It waits for each server's first attempt. A server that is down is a warning:
the dock keeps trying, and its tools appear when it answers.

With --console, the spec goes to a console, as the member whose API key is in
DOCK_CONSOLE_KEY, and the command does not wait for the docks. An unchanged file
makes no new version. With no --dock the spec keeps its docks, or takes the only one.`,
		Example: `  dock apply triage.yaml
  dock apply --console https://console.example.com specs/*.yaml --dock attic`,
		Args: arguments(1, math.MaxInt),
		RunE: func(command *cobra.Command, files []string) error {
			switch remote := command.Flags().Changed("console"); {
			case !remote && len(docks) > 0:
				return usagef("--dock goes with --console")
			case !remote:
				return applyHere(command, files)
			case now:
				return usagef("--now does not go with --console: a console's specs take effect between runs")
			}
			return applyAtConsole(command.Context(), consoleURL, docks, files)
		},
	}
	command.Flags().BoolVar(&now, "now", false, "do not wait for a run or for calls in flight: end them")
	command.Flags().StringVar(&consoleURL, "console", "", "apply through the console at this `URL`")
	command.Flags().StringArrayVar(&docks, "dock", nil, "with --console, the `NAME` of each dock that is to run it; it leaves any other")
	return command
}

// A specFile is a valid spec, ready to send.
type specFile struct {
	stack         string
	request       api.ApplyRequest
	localWarnings spec.Problems
}

// readLocalSpecs is readSpecs for specs that no console will see.
func readLocalSpecs(files []string) ([]specFile, error) {
	specs, err := readSpecs(files)
	for i, file := range specs {
		for _, problem := range file.localWarnings {
			stderr.printf("%s: %s\n", printable.Line(files[i]), problem)
		}
	}
	return specs, err
}

// readSpecs prints every problem of every file, and fails if any is an error.
func readSpecs(files []string) ([]specFile, error) {
	var specs []specFile
	fileOf := map[string]string{}
	for _, file := range files {
		source, err := readSpecSource(file)
		if err != nil {
			return nil, err
		}
		parsed, problems := spec.Parse(file, source)
		for _, problem := range problems {
			stderr.printf("%s: %s\n", printable.Line(file), problem)
		}
		if parsed == nil {
			continue
		}
		if other, taken := fileOf[parsed.Name]; taken {
			return nil, &api.Error{Message: fmt.Sprintf("%s and %s both describe stack %s", other, file, parsed.Name), Remedy: "give each its own `name`"}
		}
		fileOf[parsed.Name] = file
		specs = append(specs, specFile{parsed.Name, api.ApplyRequest{Filename: filepath.Base(file), Source: source}, parsed.LocalWarnings()})
	}
	if len(specs) < len(files) {
		return nil, &api.Error{Message: "nothing was applied, because of the errors above"}
	}
	return specs, nil
}

func readSpecSource(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, spec.MaxSize+1))
}

// apply sends one spec, and shows each server's progress until all have been tried.
func apply(ctx context.Context, client *api.Client, file specFile) error {
	var status api.StackStatus
	progress := newProgress()
	for update, err := range client.Apply(ctx, file.request) {
		if err != nil {
			return err
		}
		status = update
		progress.show(status)
	}
	for _, fault := range faultsOf(status) {
		stderr.printf("%s %s", stderr.paint(yellow, "warning:"), fault.render(stderr))
	}
	if status.State == api.StackFailed {
		return &api.Error{Message: "stack " + status.Name + " is stored, but its sleeve did not start", Remedy: "the dock keeps trying; see `dock status`"}
	}
	if status.SpecWaits {
		stdout.printf("%s is stored, and takes effect when the present run ends; --now ends that run\n", status.Name)
		return nil
	}
	stdout.printf("%s is %s, with %s\n", status.Name, stdout.state(string(status.State)), count(toolCount(status), "tool"))
	return nil
}

func removeCommand() *cobra.Command {
	var request api.RemoveRequest
	command := &cobra.Command{
		Use:   "remove STACK",
		Short: "Stop a stack and forget its spec",
		Long:  "Stop a stack and forget its spec. Its workspace is kept, for the next stack of that name,\nunless you give --purge.",
		Example: `  dock remove triage
  dock remove triage --purge`,
		Args: arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			if err := client.Remove(ctx, args[0], request); err != nil {
				return err
			}
			if request.Purge {
				stdout.printf("removed %s and its workspace\n", args[0])
			} else {
				stdout.printf("removed %[1]s; its workspace is kept until `dock remove %[1]s --purge`\n", args[0])
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&request.Purge, "purge", false, "also delete the workspace")
	return command
}
