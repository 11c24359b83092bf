package keys

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/crypto/nacl/box"

	"sleevedock/console/client"
	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/sealing"
)

// maxBoxBytes holds the largest value with every byte escaped, and its destinations.
const maxBoxBytes = 7 * sealing.MaxSecretBytes

func (h handlers) recipients(r *web.Request) error {
	docks, err := h.db.Docks(r.Context())
	if err != nil {
		return err
	}
	list := client.RecipientList{Docks: []client.Recipient{}}
	for _, dock := range docks {
		list.Docks = append(list.Docks, client.Recipient{ID: dock.ID, Name: dock.Name, PublicKey: dock.PublicKey})
	}
	return r.JSON(list)
}

func (h handlers) setFromPage(r *web.Request) error {
	name, err := h.set(r)
	if err != nil {
		return err
	}
	return r.Redirect("/keys", "Sealed "+name+". It will not be shown again.")
}

func (h handlers) setFromAPI(r *web.Request) error {
	name, err := h.set(r)
	if err != nil {
		return err
	}
	return r.JSON(map[string]string{"name": name})
}

func (h handlers) set(r *web.Request) (name string, err error) {
	var key client.SealedKey
	if err := r.ReadJSON(&key); err != nil {
		return "", err
	}
	return key.Name, Set(r, h.db, h.docks, key)
}

// Set queues a key's boxes for their docks. The caller has checked that the member is an Architect.
func Set(r *web.Request, db *store.DB, docks *fleet.Fleet, key client.SealedKey) error {
	names, err := Check(r.Context(), db, key)
	if err != nil {
		return err
	}
	if err := db.QueueKey(r.Context(), key.Name, key.Boxes); err != nil {
		return err
	}
	docks.Changed(slices.Collect(maps.Keys(key.Boxes))...)
	return r.Audit("set key", key.Name+" on "+strings.Join(names, ", "))
}

// Check returns the names of the docks that a key is sealed to, or the refusal that [Set] would give.
func Check(ctx context.Context, db *store.DB, key client.SealedKey) (names []string, err error) {
	if err := sealing.CheckName(key.Name); err != nil {
		return nil, invalid(sentence(err))
	}
	docks, err := db.Docks(ctx)
	if err != nil {
		return nil, err
	}
	for _, dock := range docks {
		if sealed, chosen := key.Boxes[dock.ID]; chosen {
			if len(sealed) <= box.AnonymousOverhead || len(sealed) > maxBoxBytes {
				return nil, invalid("What was sent for " + dock.Name + " is not a sealed key.")
			}
			names = append(names, dock.Name)
		}
	}
	switch {
	case len(key.Boxes) == 0:
		return nil, invalid("The key is sealed to no dock. The console takes only sealed boxes, never a value.")
	case len(names) != len(key.Boxes):
		return nil, web.Refuse(http.StatusConflict, "One of those docks is no longer paired, so nothing was set. Start again.")
	}
	return names, nil
}
