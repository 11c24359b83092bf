package main

import (
	"context"
	"encoding/json"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

// summaryLength is how much of a description a listing shows; --json has the rest.
const summaryLength = 90

func toolsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "tools STACK",
		Short: "List the tools that a stack's model sees",
		Example: `  dock tools quickstart
  dock tools quickstart --json`,
		Args: arguments(1, 1),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			list, err := client.Tools(ctx, args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return stdout.json(list)
			}
			if err := printTools(list); err != nil {
				return err
			}
			return printToolCosts(ctx, client, args[0])
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

// printToolCosts shows what each server's definitions add to every turn of a run.
func printToolCosts(ctx context.Context, client *api.Client, name string) error {
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	rows := [][]string{{"SERVER", "TOOLS", "TOKENS (ESTIMATED)"}}
	for _, stack := range status.Stacks {
		if stack.Name != name {
			continue
		}
		for _, server := range serversOf(stack) {
			tools := strconv.Itoa(server.Tools)
			if server.Listed < server.Tools {
				tools += ", through find_tools"
			}
			rows = append(rows, []string{server.Name, tools, strconv.Itoa(server.Tokens)})
		}
	}
	stdout.printf("\n")
	return stdout.table(rows)
}

func printTools(list api.ToolList) error {
	var rows [][]string
	width := 0
	for _, definition := range list.Tools {
		var tool struct{ Name, Description string }
		if err := json.Unmarshal(definition, &tool); err != nil {
			return err
		}
		width = max(width, len(tool.Name))
		rows = append(rows, []string{tool.Name, printable.Shorten(printable.Line(tool.Description), summaryLength)})
	}
	for _, row := range rows {
		row[1] = stdout.paint(dim, fit(os.Stdout, row[1], width+2))
	}
	return stdout.table(rows)
}
