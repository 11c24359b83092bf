package main

import (
	"cmp"
	"strconv"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/sandbox/egress"
)

// printHosts shows where each container has been, as lines to paste into the spec.
func printHosts(stack api.StackStatus) {
	for _, server := range serversOf(stack) {
		if len(server.Contacted)+len(server.Refused) == 0 {
			continue
		}
		lines := make([]string, len(server.Contacted))
		for i, line := range server.Contacted {
			lines[i] = strconv.Quote(line)
		}
		stdout.printf("\n%s has contacted:\n  egress: [%s]\n", server.Name, strings.Join(lines, ", "))
		for _, refusal := range server.Refused {
			stdout.printf("  %s\n", describeRefusal(refusal))
		}
	}
}

func describeRefusal(refusal api.Refusal) string {
	text := stdout.paint(yellow, "refused") + " " + cmp.Or(refusal.Host, "a name that cannot be shown")
	if egress.Reason(refusal.Reason) == egress.PrivateAddress {
		text += ", which has a private address"
	}
	if refusal.Allow == "" {
		return text + " (" + strings.ReplaceAll(refusal.Reason, "_", " ") + ")"
	}
	text += "; to allow it, add " + strconv.Quote(refusal.Allow) + " to egress"
	if refusal.Reason == api.OutsideKey {
		text += " if it is not there, and seal " + cmp.Or(refusal.Keys, "the server's key") + " `--for` that origin too"
	}
	return text
}
