package manage

import (
	"context"

	"sleevedock/console/pages/keys"
	"sleevedock/console/store"
	"sleevedock/dock/spec/catalog"
	"sleevedock/sealing"
)

type listing struct {
	Servers    []server `json:"servers"`
	Docks      []dock   `json:"docks"`
	OwnServers bool     `json:"ownServers"`
}

type server struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Revision int    `json:"revision"`
	Server   string `json:"server"`
	Sharing  scope  `json:"sharing"`
	// Keys gives, for each key that it reads, the standing on each dock by the dock's name.
	Keys map[string]map[string]string `json:"keys,omitempty"`
}

type dock struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	Online      bool              `json:"online"`
	PublicKey   sealing.PublicKey `json:"publicKey"`
	Fingerprint string            `json:"fingerprint"`
}

func (c caller) get(ctx context.Context, _ struct{}) (listing, error) {
	all := listing{Servers: []server{}, Docks: []dock{}}
	cards, err := c.db.Servers(ctx)
	if err != nil {
		return all, err
	}
	ring, err := keys.ReadRing(ctx, c.db)
	if err != nil {
		return all, err
	}
	for _, card := range cards {
		all.Servers = append(all.Servers, describe(card, ring))
	}
	docks, err := c.docks.Docks(ctx)
	if err != nil {
		return all, err
	}
	for _, d := range docks {
		all.Docks = append(all.Docks, dock{d.ID, d.Name, d.Online, d.PublicKey, d.PublicKey.Fingerprint()})
	}
	shares, err := c.db.Shares(ctx)
	all.OwnServers = !shares.NoOwnServers
	return all, err
}

func describe(card store.ServerCard, ring keys.Ring) server {
	s := server{card.ID, card.Name, card.Revision, card.Entry, scopeOf(card.Sharing), map[string]map[string]string{}}
	if parsed, _ := catalog.Parse(card.Entry); parsed != nil {
		for _, use := range parsed.KeyUses() {
			s.Keys[use.Key] = map[string]string{}
			for _, holding := range ring.Holdings(use.Key) {
				s.Keys[use.Key][holding.Dock.Name] = holding.Standing
			}
		}
	}
	return s
}
