package servers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sleevedock/console/flat"
	"sleevedock/console/pages/keys"
	specpages "sleevedock/console/pages/specs"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
	"sleevedock/dock/spec/catalog"
)

// A card is a stored server, and what the rest of the console knows of it.
type card struct {
	store.ServerCard
	Server   *spec.Server // nil, with Problems, if this release's checks refuse it
	Problems spec.Problems
	Origin   *catalog.Entry
	Keys     []keyRead
	Stacks   []user
	Copyable bool
	Fixed    bool // the member may not change it
	Choice   choice
	Refusal  string // of that choice
}

// A user is a spec that has the card shared with it, or a server of its own by the card's name.
type user struct {
	store.Spec
	How       string // shared, copied or own
	flattened string
}

// users holds them by the server's name, in lower case, and its sharedFrom.
type users map[[2]string][]user

func (h handlers) users(ctx context.Context) (users, error) {
	specs, err := h.db.Specs(ctx)
	if err != nil {
		return nil, err
	}
	shares, err := h.db.Shares(ctx)
	if err != nil {
		return nil, err
	}
	all := users{}
	for _, saved := range specs {
		result, _ := flat.Flatten(saved.Name, saved.Source, shares)
		if result == nil {
			continue
		}
		for _, origin := range specpages.Origins(result) {
			key := [2]string{strings.ToLower(origin.Name), origin.SharedFrom}
			all[key] = append(all[key], user{saved, origin.How(), result.Source})
		}
	}
	return all, nil
}

func (all users) of(card card) (found []user) {
	name := strings.ToLower(card.Name)
	if card.Sharing != nil {
		found = all[[2]string{name, card.Sharing.From()}]
	}
	if card.Copyable {
		return slices.Concat(found, all[[2]string{name, ""}])
	}
	return found
}

// A keyRead is a key that a server reads.
type keyRead struct {
	Name          string
	Optional, Set bool
	Holdings      []keys.Holding
}

// cards adds to each stored server its keys' standings and its stacks.
func (h handlers) cards(r *web.Request, stored ...store.ServerCard) ([]card, error) {
	ring, err := keys.ReadRing(r.Context(), h.db)
	if err != nil {
		return nil, err
	}
	users, err := h.users(r.Context())
	if err != nil {
		return nil, err
	}
	all, err := h.db.Servers(r.Context())
	if err != nil {
		return nil, err
	}
	copyable := store.Copyable(all)
	cards := make([]card, len(stored))
	for i, one := range stored {
		c := card{ServerCard: one, Origin: catalog.Find(one.Catalog), Choice: choiceOf(one.Sharing)}
		c.Copyable = slices.ContainsFunc(copyable, func(other store.ServerCard) bool { return other.ID == one.ID })
		c.Stacks = users.of(c)
		c.Fixed = h.as(r).May(one.Sharing) != nil
		if c.Server, c.Problems = catalog.Parse(one.Entry); c.Server != nil {
			c.Keys = keysRead(c.Server, ring)
		}
		cards[i] = c
	}
	return cards, nil
}

func keysRead(server *spec.Server, ring keys.Ring) (read []keyRead) {
	for _, use := range server.KeyUses() {
		if i := slices.IndexFunc(read, func(key keyRead) bool { return key.Name == use.Key }); i >= 0 {
			read[i].Optional = read[i].Optional && use.Optional
		} else {
			read = append(read, keyRead{use.Key, use.Optional, ring.IsSet(use.Key), ring.Holdings(use.Key)})
		}
	}
	return read
}

func (h handlers) card(r *web.Request, id string) (card, error) {
	stored, err := h.db.Server(r.Context(), id)
	if err != nil {
		return card{}, err
	}
	cards, err := h.cards(r, stored)
	if err != nil {
		return card{}, err
	}
	return cards[0], nil
}

// Where returns the server's URL, package or program.
func (c card) Where() string {
	if c.Server.Remote != nil {
		return c.Server.Remote.URL.String()
	}
	command := c.Server.Local.Command
	if command.Package.Name == "" {
		words := []string{command.Bin}
		for _, arg := range c.Server.Local.Args {
			words = append(words, arg.Text)
		}
		return strings.Join(words, " ")
	}
	return fmt.Sprintf("%s:%s", command.Package.Ecosystem, command.Package)
}

// Offered counts the tools of the last test that the server's filters let through.
func (c card) Offered() (sum cost) {
	for _, tool := range c.Tools {
		if c.Server.Offers(tool.Name) {
			sum.add(tool.Tokens)
		}
	}
	return sum
}

// A cost is some tools, and about how many tokens their definitions take.
type cost struct{ Tools, Tokens int }

func (c *cost) add(tokens int) { c.Tools, c.Tokens = c.Tools+1, c.Tokens+tokens }

type listing struct {
	Cards   []card
	Catalog []offer
	flat.Shares
}

// An offer is a catalog entry, and the id of the card that was made from it, if any.
type offer struct {
	catalog.Entry
	Card string
}

func (h handlers) list(r *web.Request) error {
	stored, err := h.db.Servers(r.Context())
	if err != nil {
		return err
	}
	var view listing
	if view.Shares, err = h.db.Shares(r.Context()); err != nil {
		return err
	}
	if view.Cards, err = h.cards(r, stored...); err != nil {
		return err
	}
	for _, entry := range catalog.Entries() {
		offered := offer{Entry: entry}
		if i := slices.IndexFunc(stored, func(c store.ServerCard) bool { return c.Name == entry.Name && c.Catalog == entry.Name }); i >= 0 {
			offered.Card = stored[i].ID
		}
		view.Catalog = append(view.Catalog, offered)
	}
	return r.Render(pages, "list.html", "MCP servers", view)
}

func (h handlers) show(r *web.Request) error {
	c, err := h.card(r, r.PathValue("id"))
	if err != nil {
		return err
	}
	return r.Render(pages, "show.html", c.Name, c)
}
