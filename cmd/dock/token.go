package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
)

func tokenCommand() *cobra.Command {
	var request api.TokenRequest
	var expires, revoke string
	var list, asJSON bool
	command := &cobra.Command{
		Use:   "token STACK",
		Short: "Make, list or revoke the tokens that open a stack over HTTP",
		Long: `Print a new bearer token for a stack's HTTP endpoint. The dock keeps only its hash, so it is
shown this once. It opens that stack's servers and nothing else, unless flags add more.
Revoking a token ends its sessions, calls and runs at once.`,
		Example: `  dock token triage --name ada-laptop --connection
  dock token reviewer --name ci --ask --expires 365d
  dock token --metrics --name prometheus
  dock token --list
  dock token triage --revoke ada-laptop`,
		Args: arguments(0, 1),
	}
	command.RunE = withDock(func(ctx context.Context, client *api.Client, args []string) (err error) {
		if len(args) == 1 {
			request.Stack = args[0]
		}
		switch {
		case request.Metrics && len(args) == 1:
			return usagef("a token is for a stack or for --metrics, not both")
		case list:
			return listTokens(ctx, client, request.TokenName, asJSON)
		case !request.Metrics && len(args) == 0:
			return usagef("usage: %s", command.UseLine())
		case command.Flags().Changed("revoke"):
			request.Name = revoke
			if err = client.RevokeToken(ctx, request.TokenName); err == nil {
				stderr.printf("token %s revoked\n", revoke)
			}
			return err
		}
		if request.Lifetime, err = parseLifetime(expires); err != nil {
			return err
		}
		return issueToken(ctx, client, request, asJSON)
	})
	flags := command.Flags()
	flags.StringVar(&request.Name, "name", "", "who holds it; events show this `NAME` (default: a random one)")
	flags.StringVar(&expires, "expires", "90d", "how long it lasts: a `TIME` such as 12h or 365d")
	flags.BoolVar(&request.Builtins, "builtins", false, "also grant the sleeve's tools: its shell and its files")
	flags.BoolVar(&request.Ask, "ask", false, "also let it start runs, and read its own")
	flags.BoolVar(&request.Connection, "connection", false, "print one string that holds the URL, the certificate's pin and the token")
	flags.BoolVar(&request.Metrics, "metrics", false, "a token for /metrics, in place of a stack")
	flags.BoolVar(&list, "list", false, "list the tokens of STACK, or of every stack")
	flags.StringVar(&revoke, "revoke", "", "revoke the token with this `NAME`")
	jsonFlag(command, &asJSON)
	command.PreRunE = func(*cobra.Command, []string) error {
		for _, making := range []string{"name", "expires", "builtins", "ask", "connection"} {
			if flags.Changed(making) && (list || flags.Changed("revoke")) {
				return usagef("--%s is for making a token, and goes with neither --list nor --revoke", making)
			}
		}
		if list && flags.Changed("revoke") {
			return usagef("give --list or --revoke, not both")
		}
		return nil
	}
	return command
}

// parseLifetime reads Go's durations, and days.
func parseLifetime(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil && days > 0 {
			return time.Duration(days) * 24 * time.Hour, nil
		}
	}
	lifetime, err := time.ParseDuration(text)
	if err != nil || lifetime <= 0 {
		return 0, usagef("--expires takes a time with its unit, such as 12h or 90d, of at most 10 years")
	}
	return lifetime, nil
}

func issueToken(ctx context.Context, client *api.Client, request api.TokenRequest, asJSON bool) error {
	issued, err := client.IssueToken(ctx, request)
	if err != nil {
		return err
	}
	if asJSON {
		return stdout.json(issued)
	}
	stderr.printf("token %s lasts until %s, and is shown only this once\n", issued.Name, issued.ExpiresAt.Local().Format(tokenTime))
	stderr.printf("it opens %s\n", cmp.Or(issued.URL, "nothing yet: start the dock with --listen"))
	return stdout.text(cmp.Or(issued.Connection, issued.Secret))
}

const tokenTime = "2006-01-02 15:04"

func listTokens(ctx context.Context, client *api.Client, of api.TokenName, asJSON bool) error {
	list, err := client.Tokens(ctx, of)
	switch {
	case err != nil:
		return err
	case asJSON:
		return stdout.json(list)
	case len(list.Tokens) == 0:
		stderr.printf("No tokens. Make one with `dock token STACK`.\n")
		return nil
	}
	rows := [][]string{{"STACK", "NAME", "GRANTS", "MADE", "EXPIRES"}}
	for _, token := range list.Tokens {
		expires := token.ExpiresAt.Local().Format(tokenTime)
		if token.ExpiresAt.Before(time.Now()) {
			expires += " " + stdout.paint(red, "expired")
		}
		rows = append(rows, []string{cmp.Or(token.Stack, "-"), token.Name, grantsOf(token), token.CreatedAt.Local().Format(tokenTime), expires})
	}
	return stdout.table(rows)
}

func grantsOf(token api.Token) string {
	if token.Stack == "" {
		return "metrics"
	}
	grants := "servers"
	if token.Builtins {
		grants += ", built-ins"
	}
	if token.Ask {
		grants += ", runs"
	}
	return grants
}
