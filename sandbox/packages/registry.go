package packages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
)

// registries is how an install finds and reaches the machine's npm registries.
type registries struct {
	settings []string // npm's flags
	allow    egress.Allowlist
	loopback map[string]string // by setting: the host of a registry that is on the machine's loopback
}

// flags gives npm's flags. A registry on loopback may name its tarballs by an address that in a
// sandbox is the sandbox's own. npm can redirect those, but only ever to the main registry, so it is
// not asked to where that could take one registry's package from another.
func (r registries) flags() []string {
	if host, ok := r.loopback["registry"]; ok && len(r.loopback) == 1 {
		return append(r.settings, "--replace-registry-host="+host)
	}
	return r.settings
}

// machineRegistries asks the machine's npm for its registry, and for those of scopes: without them
// a private package's name would be looked up in the public registry. It takes no other setting.
func machineRegistries(ctx context.Context) (registries, error) {
	command := exec.CommandContext(ctx, "npm", "config", "list", "--json", "--logs-max=0", "--no-update-notifier")
	command.Dir = "/" // outside any project, whose .npmrc npm would read too
	output, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return registries{}, images.ErrNoNode
	}
	var settings map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(output, &settings)
	}
	if err != nil {
		return registries{}, fmt.Errorf("read npm's configuration: %w; run `npm config list` to see why", err)
	}
	if _, ok := settings["registry"]; !ok {
		return registries{}, errors.New("npm's registry setting holds credentials, which no install is given: set it to a URL without them")
	}
	found := registries{loopback: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if name == "registry" || strings.HasPrefix(name, "@") && strings.HasSuffix(name, ":registry") {
			if err := found.add(name, settings[name]); err != nil {
				return registries{}, fmt.Errorf("npm's %s setting: %w", name, err)
			}
		}
	}
	return found, nil
}

func (r *registries) add(name string, setting json.RawMessage) error {
	var text string
	if err := json.Unmarshal(setting, &text); err != nil {
		return err
	}
	registry, err := url.Parse(text)
	if err != nil || registry.Scheme != "https" && registry.Scheme != "http" {
		return errors.New("not an http:// or https:// URL")
	}
	registry.User = nil
	host := registry.Hostname()
	port := cmp.Or(registry.Port(), map[string]string{"http": "80", "https": "443"}[registry.Scheme])
	if addr, _ := netip.ParseAddr(host); addr.IsLoopback() || host == "localhost" {
		r.loopback[name], host = host, egress.MachineHost
		registry.Host = net.JoinHostPort(host, port)
	}
	rule, err := egress.ParseRule(net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	r.settings = append(r.settings, "--"+name+"="+registry.String())
	r.allow = append(r.allow, rule)
	return nil
}
