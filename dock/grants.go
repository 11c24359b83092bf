package dock

import (
	"fmt"
	"iter"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

// grant checks that every key in uses is set and may go to destination. It
// returns those that name destinations, which limit their holder further.
func (k keyring) grant(uses []spec.KeyUse, destination sealing.Destination) (bound []sealing.Key, fault *api.Error) {
	var missing, commands []string
	for _, use := range uses {
		key, ok := k[use.Key]
		switch {
		case !ok && !use.Optional && !slices.Contains(missing, use.Key):
			missing = append(missing, use.Key)
			commands = append(commands, "`dock key set "+use.Key+"`")
		case key.localOnly:
			return nil, &api.Error{
				Code:    link.CodeNoDestinations,
				Message: fmt.Sprintf("key %s names no destinations, so it serves only specs that are applied on the dock's machine", key.Name),
				Remedy:  fmt.Sprintf("set it again there, with `--for %s`", destination),
			}
		case ok && !key.Allows(destination):
			return nil, &api.Error{
				Code:    link.CodeKeyNotAllowed,
				Message: fmt.Sprintf("key %s may not go to %s; it is sealed for %s", key.Name, destination, join(key.Destinations)),
				Remedy:  fmt.Sprintf("correct the spec or, if the key should go there, run `dock key set %s --for %s`", key.Name, destination),
			}
		case ok && len(key.Destinations) > 0:
			bound = append(bound, key.Key)
		}
	}
	if len(missing) > 0 {
		return nil, &api.Error{Code: link.CodeKeyMissing, Message: "key not set: " + join(missing), Remedy: "run " + strings.Join(commands, " and ")}
	}
	return bound, nil
}

// advise words a refusal of a key for the stack's owner, who may be at a console.
func (s *stack) advise(fault *api.Error) *api.Error {
	if fault == nil || !s.managed {
		return fault
	}
	advised := *fault
	switch fault.Code {
	case link.CodeKeyMissing:
		advised.Remedy = "set it for this dock " + s.whereKeysAreSet()
	case link.CodeKeyNotAllowed:
		advised.Remedy = "correct the spec, or set the key again with other destinations " + s.whereKeysAreSet()
	}
	return &advised
}

// check is grant for one value, if that names a key.
func (k keyring) check(value spec.Value, to *url.URL) (fault *api.Error) {
	if value.SecretRef != "" {
		_, fault = k.grant([]spec.KeyUse{{Key: value.SecretRef, Optional: value.Optional}}, sealing.OriginOf(to))
	}
	return fault
}

// text resolves a value; ok is false for an optional key that is not set.
func (k keyring) text(value spec.Value) (text string, ok bool) {
	if value.SecretRef == "" {
		return value.Text, true
	}
	key, ok := k[value.SecretRef]
	if !ok {
		return "", false
	}
	return value.Prefix + key.Value.Reveal(), true
}

// fill yields each variable that has a value.
func (k keyring) fill(variables []spec.Variable) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, variable := range variables {
			if text, ok := k.text(variable.Value); ok && !yield(variable.Name, text) {
				return
			}
		}
	}
}

func packageDestination(p packages.Package) sealing.Destination {
	return sealing.Destination(p.Ecosystem + ":" + p.Name)
}

// Variables that make a runtime load other code or trust other certificates. An image
// may hold any runtime, and a package may run git or a shell.
var (
	loaderPrefixes = []string{
		"LD_", "NODE_", "NPM_CONFIG_", "PYTHON", "UV_", "PIP_", "OPENSSL_", "SSL_CERT_", "BASH_", "GIT_CONFIG", "GIT_SSH", "GIT_EXEC", "GIT_SSL_",
		"BUN_", "DENO_", "RUBY", "GEM_", "BUNDLE_", "PERL", "CORECLR_", "DOTNET_STARTUP", "DOTNET_ADDITIONAL", "PHP_INI", "LUA_", "DOTENV_CONFIG",
	}
	loaderVariables = []string{
		"PATH", "HOME", "ENV", "SHELL", "GCONV_PATH", "VIRTUAL_ENV", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSLKEYLOGFILE",
		"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTIONS", "JAVA_OPTS", "JAVA_HOME", "CLASSPATH", "PHPRC",
		"SHELLOPTS", "PS4", "ZDOTDIR", "XDG_CONFIG_HOME", "BROWSER", "EDITOR", "VISUAL", "PAGER", "SSH_ASKPASS",
		"GIT_ASKPASS", "GIT_EXTERNAL_DIFF", "GIT_EDITOR", "GIT_PAGER", "GIT_PROXY_COMMAND", "GIT_TEMPLATE_DIR", "GIT_DIR",
	}
	plainVariables = []string{"NODE_ENV", "NODE_NO_WARNINGS", "PYTHONUNBUFFERED", "PYTHONIOENCODING", "PYTHONUTF8"}
)

func loadsCode(variable string) bool {
	variable = strings.ToUpper(variable)
	if slices.Contains(plainVariables, variable) {
		return false
	}
	return slices.Contains(loaderVariables, variable) ||
		slices.ContainsFunc(loaderPrefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// refuseOtherCode keeps a key that is sealed for a package from any other code.
func refuseOtherCode(key sealing.Key, local *spec.Local) *api.Error {
	refuse := func(means string) *api.Error {
		return &api.Error{
			Code:    link.CodeKeyNotAllowed,
			Message: fmt.Sprintf("key %s is sealed for %s, and %s could load other code beside it", key.Name, packageDestination(local.Command.Package), means),
			Remedy:  "take that out of the spec",
		}
	}
	if len(local.Command.Extra) > 0 {
		return refuse("the extra package " + local.Command.Extra[0].Name)
	}
	// An image's arguments can be its whole command line.
	if local.Command.Package.Ecosystem == packages.Image && slices.ContainsFunc(local.Args, func(arg spec.Value) bool { return arg.SecretRef == "" }) {
		return refuse("`args`")
	}
	for _, variable := range local.Env {
		if loadsCode(variable.Name) {
			return refuse(variable.Name)
		}
	}
	return nil
}

// refuseWidening turns down a server whose own egress asks for more than its
// keys' origins. The cap would hold, but whoever wrote the spec should be told.
func refuseWidening(p plan, own, stack egress.Allowlist) plan {
	if len(p.container.cappedBy) == 0 || slices.Equal(own, stack) {
		return p
	}
	for _, rule := range own {
		if !slices.ContainsFunc(p.container.egress, rule.Names) {
			return plan{fault: &api.Error{
				Code:    link.CodeKeyNotAllowed,
				Message: fmt.Sprintf("its egress lists %s, which is not an origin of key %s", rule, join(p.container.cappedBy)),
				Remedy:  "take that out of the spec, or seal the key again with that destination",
			}}
		}
	}
	return p
}

// capEgress leaves of allow only the key's origins.
func capEgress(allow egress.Allowlist, key sealing.Key) egress.Allowlist {
	capped := egress.Allowlist{}
	for _, destination := range key.Destinations {
		hostPort, isOrigin := destination.HostPort()
		if !isOrigin {
			continue
		}
		host, port, _ := net.SplitHostPort(hostPort)
		number, _ := strconv.ParseUint(port, 10, 16)
		if rule, err := egress.ParseRule(hostPort); err == nil && allow.Allows(host, uint16(number)) {
			capped = append(capped, rule)
		}
	}
	return capped
}
