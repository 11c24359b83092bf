package keys

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"sleevedock/console/flat"
	"sleevedock/console/store"
	"sleevedock/dock/spec"
	"sleevedock/dock/spec/catalog"
	"sleevedock/sealing"
)

// A need is what the specs, with all that is shared with them, and the server cards ask of one key.
type need struct {
	Stacks       []string
	Servers      []store.ServerCard
	Required     bool     // something cannot start without it
	Docks        []string // the ids of those that run a stack which requires it
	Destinations []sealing.Destination
	Token        *catalog.Token
}

// needs holds them by the key's name.
type needs map[string]need

func readNeeds(ctx context.Context, db *store.DB) (needs, error) {
	specs, err := db.Specs(ctx)
	if err != nil {
		return nil, err
	}
	cards, err := db.Servers(ctx)
	if err != nil {
		return nil, err
	}
	shares, err := db.Shares(ctx)
	if err != nil {
		return nil, err
	}
	all := needs{}
	for _, saved := range specs {
		if result, _ := flat.Flatten(saved.Name, saved.Source, shares); result != nil {
			for _, use := range stackUses(result.Spec) {
				all.add(use, func(n *need) {
					if n.Stacks = union(n.Stacks, saved.Name); !use.optional {
						n.Docks = union(n.Docks, saved.Docks...)
					}
				})
			}
		}
	}
	for _, card := range cards {
		if server, _ := catalog.Parse(card.Entry); server != nil {
			for _, use := range serverUses(server) {
				all.add(use, func(n *need) {
					if !slices.ContainsFunc(n.Servers, func(listed store.ServerCard) bool { return listed.ID == card.ID }) {
						n.Servers = append(n.Servers, card)
					}
				})
			}
		}
	}
	return all, nil
}

func (all needs) add(u use, note func(*need)) {
	n := all[u.key]
	n.Required = n.Required || !u.optional
	n.Destinations = union(n.Destinations, u.destinations...)
	note(&n)
	all[u.key] = n
}

// usual is what the catalog's servers and the model providers would ask for.
var usual = sync.OnceValue(func() needs {
	all := needs{}
	for _, entry := range catalog.Entries() {
		server, _ := catalog.Parse(entry.Server)
		for _, use := range serverUses(server) {
			all.add(use, func(n *need) { n.Token = entry.Token })
		}
	}
	for _, provider := range []string{"anthropic", "openai"} {
		stack, _ := spec.Parse(provider, fmt.Appendf(nil, "model: {provider: %s, name: any, key: {secretRef: %[1]s-key}}", provider))
		all.add(stackUses(stack)[0], func(*need) {})
	}
	return all
})

// A use is a place that names a key, and where the key would go from there.
type use struct {
	key          string
	optional     bool
	destinations []sealing.Destination
}

func stackUses(stack *spec.Spec) (uses []use) {
	add := func(value spec.Value, destinations ...sealing.Destination) {
		if value.SecretRef != "" {
			uses = append(uses, use{value.SecretRef, value.Optional, destinations})
		}
	}
	if stack.Model != nil {
		add(stack.Model.Key, sealing.OriginOf(stack.Model.BaseURL))
	}
	for _, repo := range stack.Repos {
		add(repo.Key, sealing.OriginOf(repo.URL))
	}
	if stack.Notify != nil {
		add(stack.Notify.URL) // its origin is part of the secret
	}
	for _, server := range stack.Servers {
		uses = append(uses, serverUses(&server)...)
	}
	return uses
}

func serverUses(server *spec.Server) (uses []use) {
	for _, named := range server.KeyUses() {
		uses = append(uses, use{named.Key, named.Optional || !server.Enabled, destinationsOf(server)})
	}
	return uses
}

// destinationsOf returns a remote server's origin, or a local one's package and the hosts that it names exactly.
func destinationsOf(server *spec.Server) []sealing.Destination {
	if server.Remote != nil {
		return []sealing.Destination{sealing.OriginOf(server.Remote.URL)}
	}
	code := server.Local.Command.Package
	written := []string{fmt.Sprintf("%s:%s", code.Ecosystem, code.Name)}
	for _, rule := range server.Local.Egress {
		origin := url.URL{Scheme: "https", Host: rule.String()}
		if strings.HasSuffix(origin.Host, ":80") {
			origin.Scheme = "http"
		}
		written = append(written, origin.String())
	}
	var destinations []sealing.Destination
	for _, text := range written {
		if destination, err := sealing.ParseDestination(text); err == nil { // a wildcard is none
			destinations = append(destinations, destination)
		}
	}
	return destinations
}

// union appends those of more that list lacks.
func union[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
