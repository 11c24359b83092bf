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
	flags []string
	allow egress.Allowlist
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
	var found registries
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
		// A sandbox has a loopback of its own. The registry's tarball URLs need the machine's name too.
		r.flags = append(r.flags, "--replace-registry-host="+host)
		host = egress.MachineHost
		registry.Host = net.JoinHostPort(host, port)
	}
	rule, err := egress.ParseRule(net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	r.flags = append(r.flags, "--"+name+"="+registry.String())
	r.allow = append(r.allow, rule)
	return nil
}
