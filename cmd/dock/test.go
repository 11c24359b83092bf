package main

import (
	"context"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

func testCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "test STACK [SERVER]",
		Short: "Start a server afresh, and list its tools or say why not",
		Long:  "Start each server, or the one named, exactly as its stack would, and list its tools within\n30 seconds or say why not. The running stack is left alone. The exit status is 1 if any fails.",
		Example: `  dock test quickstart
  dock test triage github --json`,
		Args: arguments(1, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) (failed error) {
			var request api.TestRequest
			if len(args) == 2 {
				request.Server = args[1]
			}
			for result, err := range client.Test(ctx, args[0], request) {
				if err == nil {
					err = printTest(result, asJSON, len(args) == 2)
				}
				if err != nil {
					return err
				}
				if result.State != api.ServerReady {
					failed = errReported
				}
			}
			return failed
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func printTest(result api.Test, asJSON, withTools bool) error {
	if asJSON {
		return stdout.json(result)
	}
	if result.State != api.ServerReady {
		stdout.printf("%s %s", stdout.state("failed"), fault{result.Name, result.Detail, result.Remedy}.render(stdout))
		return nil
	}
	var rows [][]string
	for _, tool := range result.List {
		rows = append(rows, []string{"  " + printable.Line(tool.Name), count(tool.Tokens, "token")})
	}
	stdout.printf("%s %s: %s, in %s\n", stdout.state("ok"), result.Name, count(len(result.List), "tool"), brief(result.Took))
	if !withTools {
		return nil
	}
	return stdout.table(rows)
}
