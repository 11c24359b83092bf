package keys

import (
	"context"
	"slices"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/dock/link"
)

// A Ring is every key's standing on every dock, at one moment.
type Ring struct {
	keys  []store.Key
	docks []store.Dock
}

// A Holding is one key's standing on one dock.
type Holding struct {
	Dock        store.Dock
	Standing    string // a store's word for it, or "local"
	Meaning     string
	Fingerprint string
}

const local = "local"

var meanings = map[string]string{
	string(store.KeyPending):  "Waits for the dock to collect it.",
	string(store.KeyCurrent):  "Has the newest value.",
	string(store.KeyOld):      "Holds an old value. Set the key again with this dock ticked.",
	string(store.KeyMissing):  "Does not have it.",
	string(store.KeyRejected): "The key was rejected (HTTP 401). Get a new one, and set it again.",
	local:                     "Has its own, set on the machine.",
}

// Lacks reports whether the dock has no value, and none on its way.
func (h Holding) Lacks() bool { return h.Standing == string(store.KeyMissing) }

// ReadRing reads the standings from the store.
func ReadRing(ctx context.Context, db *store.DB) (ring Ring, err error) {
	if ring.keys, err = db.Keys(ctx); err == nil {
		ring.docks, err = db.Docks(ctx)
	}
	return ring, err
}

func (r Ring) find(name string) (key store.Key, found bool) {
	if i := slices.IndexFunc(r.keys, func(key store.Key) bool { return key.Name == name }); i >= 0 {
		return r.keys[i], true
	}
	return store.Key{}, false
}

// IsSet reports whether anyone has set the key, here or on a dock's machine.
func (r Ring) IsSet(name string) bool {
	_, found := r.find(name)
	return found || slices.ContainsFunc(r.docks, func(dock store.Dock) bool { return hasOwn(dock, name) })
}

// Holdings returns the key's standing on each dock.
func (r Ring) Holdings(name string) (holdings []Holding) {
	key, _ := r.find(name)
	for _, dock := range r.docks {
		held := store.KeyOnDock{Standing: store.KeyMissing}
		if i := slices.IndexFunc(key.Docks, func(held store.KeyOnDock) bool { return held.DockID == dock.ID }); i >= 0 {
			held = key.Docks[i]
		}
		holding := Holding{Dock: dock, Standing: string(held.Standing), Fingerprint: held.Fingerprint}
		if holding.Lacks() && hasOwn(dock, name) {
			holding.Standing = local
		}
		if holding.Meaning = meanings[holding.Standing]; held.Standing == store.KeyRefused {
			holding.Meaning = fleet.Explain(held.Code)
		}
		holdings = append(holdings, holding)
	}
	return holdings
}

// hasOwn leaves out a key with no destinations, which a console's specs cannot use.
func hasOwn(dock store.Dock, name string) bool {
	return slices.ContainsFunc(dock.Status.Keys, func(key link.KeyStatus) bool {
		return key.Name == name && key.Local && len(key.Destinations) > 0
	})
}
