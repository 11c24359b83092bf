package config

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"sleevedock/dock/spec"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

const httpsPort = "443"

// A Policy is what no spec on a dock may do, whoever applies it. The zero Policy forbids nothing.
type Policy struct {
	RequirePins       bool   `yaml:"requirePins"`
	RequireNamedHosts bool   `yaml:"requireNamedHosts"`
	HTTPSOnly         bool   `yaml:"httpsOnly"`
	RemoteHosts       *Rules `yaml:"remoteHosts"` // nil: any
	NoInstallScripts  bool   `yaml:"noInstallScripts"`
	RefuseUnchecked   bool   `yaml:"refuseUnchecked"` // needs an installed tree, so it is no Breach
}

// A Breach is one place where a spec breaks a Policy. It repeats no URL, as a webhook's is a key.
type Breach struct {
	Server          string // empty for a field of the stack's own
	Field           string
	Rule            string // as config.yaml names it
	Message, Remedy string
}

// Cause says where the breach is, what it is and which rule it breaks.
func (b Breach) Cause() string {
	where := b.Field
	if b.Server != "" {
		where = "server " + b.Server + ": " + where
	}
	return fmt.Sprintf("%s %s (policy.%s)", where, b.Message, b.Rule)
}

func (b Breach) Error() string { return b.Cause() + "; " + b.Remedy }

// Breaches lists all that a spec does against the policy, apart from servers that are
// switched off. A webhook's address is in a key, so that is left to [Policy.URLBreaches].
func (p Policy) Breaches(stack *spec.Spec) []Breach {
	breaches := append(p.EgressBreaches(stack.Egress), p.RunBreaches(stack)...)
	for i := range stack.Servers {
		if server := &stack.Servers[i]; server.Enabled {
			breaches = append(breaches, p.ServerBreaches(server)...)
		}
	}
	return breaches
}

// RunBreaches are those of a stack's model and repositories.
func (p Policy) RunBreaches(stack *spec.Spec) (breaches []Breach) {
	if stack.Model != nil {
		breaches = p.URLBreaches("model.baseURL", stack.Model.BaseURL)
	}
	for i, repo := range stack.Repos {
		breaches = append(breaches, p.URLBreaches(fmt.Sprintf("repos[%d].url", i), repo.URL)...)
	}
	return breaches
}

// ServerBreaches are those of one server.
func (p Policy) ServerBreaches(server *spec.Server) (breaches []Breach) {
	if server.Remote != nil {
		breaches = p.URLBreaches("url", server.Remote.URL)
	} else if breaches = p.localBreaches(server.Local); server.OAuth != nil {
		breaches = append(breaches, p.URLBreaches("oauth.url", server.OAuth.Resource)...)
	}
	for i := range breaches {
		breaches[i].Server = server.Name
	}
	return breaches
}

var pinRemedies = map[string]string{
	packages.NPM:   "name one version, as in NAME@1.2.3; `dock check` says which",
	packages.PyPI:  "name one version, as in NAME==1.2.3; `dock check` says which",
	packages.Image: "name it by digest, as in NAME@sha256:DIGEST",
}

func (p Policy) localBreaches(local *spec.Local) (breaches []Breach) {
	for _, pkg := range local.Command.Packages() {
		if p.RequirePins && !pkg.Pinned() {
			field := "args"
			if pkg.Ecosystem == packages.Image {
				field = "image"
			}
			breaches = append(breaches, Breach{Field: field, Rule: "requirePins", Message: "does not pin " + pkg.Name, Remedy: pinRemedies[pkg.Ecosystem]})
		}
	}
	if p.RefuseUnchecked && local.Command.Package.Ecosystem == packages.Image {
		breaches = append(breaches, Breach{Field: "image", Rule: "refuseUnchecked", Message: "cannot be checked for advisories", Remedy: "use an npx or uvx package, or a remote server"})
	}
	if p.NoInstallScripts && local.InstallScripts {
		breaches = append(breaches, Breach{Field: "installScripts", Rule: "noInstallScripts", Message: "is on", Remedy: "remove it, or use a package that needs no scripts"})
	}
	return append(breaches, p.EgressBreaches(local.Egress)...)
}

// EgressBreaches are those of a container's allowlist.
func (p Policy) EgressBreaches(allow egress.Allowlist) (breaches []Breach) {
	for _, rule := range allow {
		line := rule.String()
		if p.RequireNamedHosts && strings.HasPrefix(line, "*") {
			breaches = append(breaches, Breach{
				Field: "egress", Rule: "requireNamedHosts", Message: fmt.Sprintf("has the wildcard %q", line),
				Remedy: `list each host by name, or write egress: [] for none; left out, it is the stack's, and a stack's is "*"`,
			})
		}
		if _, port, err := net.SplitHostPort(line); p.HTTPSOnly && err == nil && port != httpsPort {
			breaches = append(breaches, Breach{Field: "egress", Rule: "httpsOnly", Message: fmt.Sprintf("has %q, which is not on port 443", line), Remedy: "remove that line, or use port 443"})
		}
	}
	return breaches
}

// Narrow takes port 80 from the rules that name no port, if the policy is for HTTPS only.
func (p Policy) Narrow(allow egress.Allowlist) egress.Allowlist {
	if !p.HTTPSOnly {
		return allow
	}
	narrowed := egress.Allowlist{}
	for _, rule := range allow {
		if _, port, _ := net.SplitHostPort(rule.String()); port == httpsPort {
			narrowed = append(narrowed, rule)
		} else if secure, err := egress.ParseRule(net.JoinHostPort(rule.String(), httpsPort)); err == nil {
			narrowed = append(narrowed, secure)
		}
	}
	return narrowed
}

// URLBreaches are those of an address that the dock itself connects to for a spec.
func (p Policy) URLBreaches(field string, address *url.URL) (breaches []Breach) {
	port := httpsPort
	if address.Scheme != "https" {
		port = "80"
	}
	number, _ := strconv.ParseUint(cmp.Or(address.Port(), port), 10, 16) // no rule allows port 0
	if p.HTTPSOnly && (address.Scheme != "https" || number != 443) {
		breaches = append(breaches, Breach{Field: field, Rule: "httpsOnly", Message: "is not HTTPS on port 443", Remedy: "use an https:// address with no other port"})
	}
	if p.RemoteHosts != nil && !egress.Allowlist(*p.RemoteHosts).Allows(address.Hostname(), uint16(number)) {
		breaches = append(breaches, Breach{
			Field: field, Rule: "remoteHosts", Message: "is at a host or port that is not allowed",
			Remedy: "use an allowed one, or have the dock's owner add it to policy.remoteHosts in config.yaml",
		})
	}
	return breaches
}

// AllowsURL returns the first Breach of an address that no spec names, such as one that a sign-in leads to.
func (p Policy) AllowsURL(address *url.URL) error {
	if breaches := p.URLBreaches(address.Host, address); len(breaches) > 0 {
		return breaches[0]
	}
	return nil
}
