package client

import (
	"context"
	"net/http"

	"sleevedock/sealing"
)

// A Recipient is a dock that keys can be sealed to.
type Recipient struct {
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	PublicKey sealing.PublicKey `json:"publicKey"`
}

// RecipientList is the answer to GET /api/keys/docks.
type RecipientList struct {
	Docks []Recipient `json:"docks"`
}

// A SealedKey is the body of POST /api/keys: one box for each dock, by the dock's id.
type SealedKey struct {
	Name  string                 `json:"name"`
	Boxes map[string]sealing.Box `json:"boxes"`
}

// Recipients returns the console's word on its docks. Check it with [KnownDocks.Admit].
func (c *Client) Recipients(ctx context.Context) ([]Recipient, error) {
	var list RecipientList
	err := c.Do(ctx, http.MethodGet, "/api/keys/docks", nil, &list)
	return list.Docks, err
}

// SetKey seals key to each dock, and gives the console the boxes.
func (c *Client) SetKey(ctx context.Context, key sealing.Key, docks []Recipient) error {
	sealed := SealedKey{Name: key.Name, Boxes: map[string]sealing.Box{}}
	for _, dock := range docks {
		box, err := sealing.Seal(dock.PublicKey, key)
		if err != nil {
			return err
		}
		sealed.Boxes[dock.ID] = box
	}
	return c.Do(ctx, http.MethodPost, "/api/keys", sealed, &struct{}{})
}
