package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sleevedock/console/client"
	"sleevedock/dock/api"
	"sleevedock/internal/printable"
	"sleevedock/sealing"
)

// A consoleKey says which console's docks a key is for.
type consoleKey struct {
	url                 string
	docks, fingerprints []string
}

func (c consoleKey) set(ctx context.Context, key sealing.Key) error {
	if len(key.Destinations) == 0 {
		return usagef("--console needs --for: a key that specs can send anywhere is for one machine only")
	}
	console, err := client.New(c.url)
	if err != nil {
		return err
	}
	known, err := console.KnownDocks()
	if err != nil {
		return err
	}
	docks, err := c.choose(ctx, console)
	if err != nil {
		return err
	}
	fresh, err := known.Admit(docks, c.fingerprints)
	if err != nil {
		return &api.Error{
			Message: err.Error(),
			Remedy:  "nothing was sealed; compare with `dock status` on that dock's own machine, and give what it shows with --fingerprint, or leave the dock out by naming the others with --dock",
		}
	}
	// Shown before the value is asked for and saved after, so Ctrl-C rejects them.
	for _, dock := range fresh {
		stderr.printf("Trusting dock %s from now on: %s\n", printable.Line(dock.Name), dock.PublicKey.Fingerprint())
	}
	if key.Value, err = readSecret(ctx, key.Name); err != nil {
		return err
	}
	if err := known.Save(fresh); err != nil {
		return err
	}
	if err := console.SetKey(ctx, key, docks); err != nil {
		return err
	}
	stdout.printf("sealed %s to %s, for %s\n", key.Name, recipientNames(docks), destinationsOf(api.Key{Destinations: key.Destinations}))
	stderr.printf("See it arrive at %s/keys\n", console.Origin())
	return nil
}

func (c consoleKey) choose(ctx context.Context, console *client.Client) ([]client.Recipient, error) {
	docks, err := console.Recipients(ctx)
	if err != nil {
		return nil, err
	}
	if len(docks) == 0 {
		return nil, fmt.Errorf("the console has no docks to seal to; pair one at %s/docks", console.Origin())
	}
	for _, name := range c.docks {
		if !slices.ContainsFunc(docks, func(dock client.Recipient) bool { return dock.Name == name }) {
			return nil, fmt.Errorf("the console has no dock named %q; it has %s", name, recipientNames(docks))
		}
	}
	return slices.DeleteFunc(docks, func(dock client.Recipient) bool { return len(c.docks) > 0 && !slices.Contains(c.docks, dock.Name) }), nil
}

func recipientNames(docks []client.Recipient) string {
	var names []string
	for _, dock := range docks {
		names = append(names, printable.Line(dock.Name))
	}
	return strings.Join(names, ", ")
}
