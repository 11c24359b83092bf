package sharing

import (
	"context"

	"sleevedock/console/store"
	"sleevedock/dock/spec/catalog"
)

// AddServer stores a card's Entry, Catalog and Sharing, under the name in its Entry. It returns
// the card's id, or [store.ErrServerName].
func (a Actor) AddServer(ctx context.Context, card store.ServerCard) (string, error) {
	if err := a.prepare(&card); err != nil {
		return "", err
	}
	id, err := a.db.AddServer(ctx, card)
	return id, a.finish(ctx, err, "added server", subject(card))
}

// UpdateServer gives a card, as it was read, the Entry and Sharing of now. It returns
// [store.ErrConflict] if the card has changed since, or [store.ErrServerName].
func (a Actor) UpdateServer(ctx context.Context, was, now store.ServerCard) error {
	if err := a.May(was.Sharing); err != nil {
		return err
	}
	if err := a.prepare(&now); err != nil {
		return err
	}
	action := "edited server"
	if was.Sharing != nil && now.Sharing == nil {
		action = "stopped sharing server"
	}
	return a.finish(ctx, a.db.UpdateServer(ctx, was, now), action, subject(now))
}

// RemoveServer deletes a card, or returns [store.ErrConflict] if it has changed since it was read.
func (a Actor) RemoveServer(ctx context.Context, was store.ServerCard) error {
	if err := a.May(was.Sharing); err != nil {
		return err
	}
	return a.finish(ctx, a.db.RemoveServer(ctx, was), "removed server", subject(was))
}

func (a Actor) prepare(card *store.ServerCard) error {
	if err := a.check(card.Sharing); err != nil {
		return err
	}
	server, problems := catalog.Parse(card.Entry)
	switch {
	case server == nil:
		return invalid("The server is not valid: " + problems.String())
	case server.SharedFrom != "":
		return invalid("Remove sharedFrom from the server: only the console writes it.")
	}
	card.Name, card.Entry = server.Name, catalog.Clean(card.Entry)
	return nil
}

func subject(card store.ServerCard) string {
	if card.Sharing == nil {
		return card.Name
	}
	return card.Name + ", shared with " + Describe(*card.Sharing)
}
