package keys

import (
	"context"
	"maps"
	"slices"
	"time"

	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/sealing"
)

type listing struct {
	HasDocks    bool
	Kept        bool // a blank edit has just ended
	Keys, Unset []row
}

// A row is a key, set or not.
type row struct {
	Name         string
	SetAt        time.Time
	Destinations []sealing.Destination // as the docks report them
	Holdings     []Holding
	Need         need
}

func (r Ring) row(name string, wanted needs) row {
	key, _ := r.find(name)
	return row{name, key.SetAt, key.Destinations, r.Holdings(name), wanted[name]}
}

// Trouble sums up the worst of the key's standings, or is empty.
func (r row) Trouble() string {
	for _, standing := range []string{string(store.KeyRejected), string(store.KeyRefused), string(store.KeyOld)} {
		if slices.ContainsFunc(r.Holdings, func(h Holding) bool { return h.Standing == standing }) {
			return standing
		}
	}
	if slices.ContainsFunc(r.Holdings, r.WantedOn) {
		return string(store.KeyMissing)
	}
	return ""
}

// WantedOn reports whether the dock lacks the key, and runs a stack that requires it.
func (r row) WantedOn(h Holding) bool { return h.Lacks() && slices.Contains(r.Need.Docks, h.Dock.ID) }

// Beyond lists where specs and servers would send the key that it is not sealed for.
func (r row) Beyond() []sealing.Destination {
	if len(r.Destinations) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.Need.Destinations), sealing.Key{Destinations: r.Destinations}.Allows)
}

func (h handlers) read(ctx context.Context) (Ring, needs, error) {
	ring, err := ReadRing(ctx, h.db)
	if err != nil {
		return Ring{}, nil, err
	}
	wanted, err := readNeeds(ctx, h.db)
	return ring, wanted, err
}

func (h handlers) listing(ctx context.Context) (listing, error) {
	ring, wanted, err := h.read(ctx)
	view := listing{HasDocks: len(ring.docks) > 0}
	for _, key := range ring.keys {
		view.Keys = append(view.Keys, ring.row(key.Name, wanted))
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		row := ring.row(name, wanted)
		if row.SetAt.IsZero() && (!ring.IsSet(name) || slices.ContainsFunc(row.Holdings, row.WantedOn)) {
			view.Unset = append(view.Unset, row)
		}
	}
	return view, err
}

func (h handlers) list(r *web.Request) error {
	view, err := h.listing(r.Context())
	if err != nil {
		return err
	}
	view.Kept = r.Form.Has("kept")
	return r.Render(pages, "list.html", "Keys", view)
}

func (h handlers) liveList(r *web.Request) error {
	view, err := h.listing(r.Context())
	if err != nil {
		return err
	}
	return r.Fragment(pages, "list.html", "keys", view)
}

func (h handlers) remove(r *web.Request) error {
	name := r.Field("name")
	if err := h.db.RemoveKey(r.Context(), name); err != nil {
		return err
	}
	h.docks.Changed()
	if err := r.Audit("removed key", name); err != nil {
		return err
	}
	return r.Redirect("/keys", "Removed "+name+". Each dock deletes it as soon as it is online.")
}
