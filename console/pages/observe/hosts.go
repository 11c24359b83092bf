package observe

import (
	"cmp"

	"sleevedock/console/store"
	"sleevedock/console/web"
)

const mostHosts = 200

// reasons has the words for the codes with which a dock refuses a host.
var reasons = map[string]string{
	"not_listed":        "No egress line covers it.",
	"private_address":   "Its address is private, which no wildcard reaches.",
	"not_permitted":     "Its address is private. Only the machine’s owner can allow it, under console.allowPrivate in the dock’s config.yaml.",
	"outside_key":       "The server holds a key, so it reaches only that key’s destinations. Set the key again with this host among them.",
	"forbidden_address": "Link-local, metadata and reserved addresses are never reached.",
	"own_listener":      "The dock’s own listeners are never reached.",
	"invalid_host":      "It is neither a host name nor an address.",
}

type hostsPage struct {
	view
	Hosts []store.BlockedHost
	More  bool
}

func (hostsPage) Why(reason string) string { return cmp.Or(reasons[reason], reason) }

func (s section) hosts(r *web.Request) error {
	v, err := s.view(r)
	if err != nil {
		return err
	}
	hosts, err := s.db.BlockedHosts(r.Context(), v.CallFilter, mostHosts+1)
	if err != nil {
		return err
	}
	return show(r, "hosts.html", hostsPage{v, hosts[:min(len(hosts), mostHosts)], len(hosts) > mostHosts})
}
