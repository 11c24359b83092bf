package dock

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/internal/printable"
	"sleevedock/mcpclient"
	"sleevedock/mcpclient/signin"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
)

// diagnose turns the reason that a server is down into a masked cause and a remedy.
func (s *server) diagnose(err error) *api.Error {
	if errors.Is(err, signin.ErrNeedsSignIn) {
		return &api.Error{Message: s.quote(err), Remedy: s.howToSignIn(), Code: link.CodeNeedsSignIn}
	}
	fault := &api.Error{Message: s.quote(err), Remedy: s.remedy(err), Code: s.code(err)}
	switch {
	case s.plan.autoReconnect || fault.Remedy == "":
	case s.stack.managed:
		fault.Remedy += "; `autoReconnect` is off, so only a new version of the spec tries again"
	default:
		fault.Remedy += "; `autoReconnect` is off, so only `dock apply` tries again"
	}
	return fault
}

// whereKeysAreSet never sends a console's users to `dock key set`. That would make
// a local key, which the console could then not replace.
func (s *stack) whereKeysAreSet() string {
	if s.managed {
		return "on the console's Keys page"
	}
	return "with `dock key set`"
}

func (s *server) code(err error) link.Code {
	if explained, ok := errors.AsType[*api.Error](err); ok && explained.Code != "" {
		return explained.Code
	}
	if refused, ok := errors.AsType[*egress.RefusedError](err); ok && refused.Reason == egress.NotPermitted {
		return link.CodePrivateAddress
	}
	if refusal, ok := errors.AsType[*mcpclient.HTTPError](err); ok && len(s.plan.keys) > 0 && refusesKey(refusal.Status) {
		return link.CodeKeyRejected
	}
	return link.CodeFault
}

func refusesKey(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// longestCause bounds what a server can put into status and the dock's log.
const longestCause = 2000

// quote masks first, so that the cut cannot leave part of a key.
func (s *server) quote(err error) string {
	return printable.Shorten(s.masker.Mask(err.Error()), longestCause)
}

func (s *server) remedy(err error) string {
	if refusal, ok := errors.AsType[*mcpclient.HTTPError](err); ok {
		return s.remedyForStatus(refusal.Status)
	}
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok && exit.OutOfMemory {
		return "raise `limits.memory` in the spec"
	}
	if explained, ok := errors.AsType[*api.Error](err); ok {
		return explained.Remedy
	}
	if _, ok := errors.AsType[*egress.RefusedError](err); ok {
		return ""
	}
	if errors.Is(err, sandbox.ErrNotFound) {
		return "check `command`; a program under /workspace can be put there with `dock cp`"
	}
	if stop, ok := errors.AsType[*stoppedError](err); ok {
		if unset := s.unsetVariables(stop.lastWords); len(unset) > 0 {
			return fmt.Sprintf("it mentions %s, which its `env` does not set; a key goes there as { secretRef: NAME }", join(unset))
		}
		return fmt.Sprintf("check its `args` and `env`; `dock logs %s %s` has all that it wrote", s.stack.name, s.name)
	}
	if _, ok := errors.AsType[*net.OpError](err); ok && s.plan.remote != nil {
		return "check the `url`, and that the server is running"
	}
	if s.plan.container != nil && s.launched.Load() == nil {
		return "check the package's name and version, and the dock's registry and proxy settings; `dock doctor` checks the machine"
	}
	return fmt.Sprintf("check the spec's entry for %s", s.name)
}

var variableName = regexp.MustCompile(`\b[A-Z][A-Z0-9]*(_[A-Z0-9]+)*_(TOKEN|KEY|SECRET|PASSWORD|URL|URI|HOST|ID|PATH|DIR|FILE|USER|EMAIL|DSN)\b`)

// unsetVariables lists the names of settings in text that the server was not given.
func (s *server) unsetVariables(text string) (unset []string) {
	for _, name := range variableName.FindAllString(text, 5) {
		given := slices.ContainsFunc(s.plan.container.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if !given && !strings.HasPrefix(name, "ERR_") && !slices.Contains(unset, name) {
			unset = append(unset, name)
		}
	}
	return unset
}

func (s *server) remedyForStatus(status int) string {
	keys := slices.Sorted(maps.Keys(s.plan.keys))
	switch {
	case !refusesKey(status):
		return "check that the `url` is the server's MCP endpoint"
	case s.signIn != nil:
		return "the server refuses its token: check `scopes`, and what the account may do there"
	case len(keys) == 0:
		return "the server wants a key: give it one under `headers`, as { secretRef: NAME }, or sign in with `auth: oauth`"
	}
	return fmt.Sprintf("the server rejected its key (%s): replace it %s", join(keys), s.stack.whereKeysAreSet())
}
