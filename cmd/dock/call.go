package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/observe"
)

const largestArguments = 16 << 20

func callCommand() *cobra.Command {
	request := api.CallRequest{Arguments: json.RawMessage("{}")}
	command := &cobra.Command{
		Use:   "call STACK TOOL [JSON]",
		Short: "Call a tool, and print its result as the model gets it",
		Long: `Call a tool with a JSON object of arguments ("-" reads it from standard input), and print
its result as the model gets it: masked, and cut. The exit status is 1 on any error.`,
		Example: `  dock call quickstart memory__read_graph
  dock call quickstart shell '{"command": "ls -la"}'`,
		Args: arguments(2, 3),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) (err error) {
			request.Tool = args[1]
			if len(args) == 3 {
				if request.Arguments, err = readArguments(ctx, args[2]); err != nil {
					return err
				}
			}
			return callTool(ctx, client, args[0], request)
		}),
	}
	command.Flags().BoolVar(&request.Full, "full", false, "do not cut the result")
	jsonFlag(command, &request.JSON)
	return command
}

func readArguments(ctx context.Context, arg string) (json.RawMessage, error) {
	text, err := argumentOrInput(ctx, arg, largestArguments)
	if err != nil {
		return nil, err
	}
	var arguments json.RawMessage
	if err := json.Unmarshal(text, &arguments); err != nil {
		return nil, usagef("the arguments are not JSON: %w", err)
	}
	if !bytes.HasPrefix(arguments, []byte("{")) {
		return nil, usagef(`the arguments must be a JSON object, such as '{"path": "notes.md"}'`)
	}
	return arguments, nil
}

func callTool(ctx context.Context, client *api.Client, stack string, request api.CallRequest) error {
	reply, err := client.Call(ctx, stack, request, func(approval string) {
		stderr.printf("waiting for approval: dock approve %s\n", approval)
	})
	if errors.Is(err, api.ErrInterrupted) || errors.Is(err, context.Canceled) {
		return &api.Error{Message: "the outcome is unknown: the call was interrupted, and may have run", Remedy: "check before trying again"}
	}
	if err != nil {
		return err
	}
	if request.JSON {
		err = stdout.json(reply.Result)
	} else {
		err = stdout.text(reply.Text)
	}
	if err == nil && reply.Outcome != observe.OK {
		return errReported
	}
	return err
}
