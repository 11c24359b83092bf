package docks

import (
	"errors"
	"strings"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

type pairing struct {
	store.Pairing
	Command  string
	Loopback bool        // only this machine can reach the console
	Dock     *fleet.Dock // once it has arrived
}

// pair answers with the page itself, since the code is never stored and so cannot be shown later.
func (s section) pair(r *web.Request) error {
	issued, err := s.db.NewPairing(r.Context(), r.Member)
	if err != nil {
		return err
	}
	if err := r.Audit("made a pairing code", ""); err != nil {
		return err
	}
	url := s.docks.URL()
	return r.Render(pages, "pair.html", "Pair a dock", pairing{
		Pairing:  issued,
		Command:  "dock pair " + shellWord(url) + " " + issued.Text,
		Loopback: strings.HasPrefix(url, "http://"), // a link is plain only on loopback
	})
}

// shellWord quotes what a shell would expand: a pin's # and an IPv6 address's brackets.
func shellWord(url string) string {
	if strings.ContainsAny(url, "#[") {
		return "'" + url + "'"
	}
	return url
}

func (s section) pairingLive(r *web.Request) (err error) {
	var page pairing
	page.Pairing, err = s.db.Pairing(r.Context(), r.Field("id"))
	if err == nil && page.DockID != "" {
		page.Dock = new(fleet.Dock)
		*page.Dock, err = s.docks.Dock(r.Context(), page.DockID)
	}
	if errors.Is(err, store.ErrNotFound) {
		return r.Fragment(pages, "pair.html", "expired", nil)
	}
	if err != nil {
		return err
	}
	return r.Fragment(pages, "pair.html", "live", page)
}
