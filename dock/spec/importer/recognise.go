package importer

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sleevedock/dock/spec"
	"sleevedock/sandbox"
)

var notInVariable = regexp.MustCompile(`\W`)

// refused reports whether a spec would refuse text as the plain value of something so named.
// Asking the parser keeps one judge of what looks like a key.
func refused(name, text string) bool {
	variable := "_" + notInVariable.ReplaceAllString(name[:min(len(name), maxQuoted)], "_")
	probe, _ := spec.Parse("probe.yaml", fmt.Appendf(nil, "env:\n  %s: %s\n", variable, strconv.Quote(text)))
	return probe == nil
}

// namesKey reports whether whatever goes by this name is a key.
func namesKey(name string) bool { return refused(name, "anything") }

// mayNameKey is also true of names such as STRIPE_KEY, under which a spec refuses only what looks
// random or is a placeholder.
func mayNameKey(name string) bool { return refused(name, "<anything>") }

// looksRandom reports whether text has a part that was generated rather than written.
func looksRandom(text string) bool {
	// AUTH is a name that is refused only with such a value. The lead keeps text from reading as a placeholder.
	return refused("AUTH", "a "+strings.NewReplacer("://", " ", "${", " ").Replace(text))
}

const maxQuoted = 100

// quote makes a name from the file safe to print.
func quote(name string) string {
	if len(name) > maxQuoted || looksRandom(name) {
		return "(not shown)"
	}
	return strconv.Quote(name)
}

var (
	// namesIdentifier matches names whose values look random and are no secret.
	namesIdentifier = regexp.MustCompile(`(^|-)(ids?|ref|sha|commit|version|model|tenant|account|project)$`)
	authorization   = regexp.MustCompile(`(?i:\bbearer) +\S{8}|\bBasic +\S{8,}$`)
	// login matches a user and password before an address with no scheme, as MySQL's and Oracle's drivers take them.
	login = regexp.MustCompile(`(^|[=:\s])[\w.-]+[:/][^\s/]\S*@((tcp|unix)?\(|/|[\w.-]+:\d+([/:?]|$))`)
	// namesPassword matches a short name that a spec lets pass.
	namesPassword = regexp.MustCompile(`(^|-)(pw|pword|passcode)$`)
	urlOrigin     = regexp.MustCompile(`\b[a-z][a-z0-9+.-]*://[^/?#@\s]*([/?#\s]|$)`)
)

const (
	minKeyLength = 8 // what a dock stores
	// minKnownLength keeps a password that is also a word, such as postgres, from condemning other values.
	minKnownLength = 12
)

// isKey is stricter than a spec: nobody reads the text before it is printed, so doubt makes it a key.
func (s *server) isKey(name, text string) bool {
	switch {
	case refused(name, text) || s.holdsKnownKey(text) || authorization.MatchString(text):
		return true
	case login.MatchString(text) || text != "" && namesPassword.MatchString(slug(name)):
		return true
	case isHostPath(text) && !strings.ContainsAny(text, "+=") || namesIdentifier.MatchString(slug(name)):
		return false
	case len(text) >= minKeyLength && !strings.HasPrefix(text, sandbox.Workspace) && mayNameKey(name):
		return true
	}
	return looksRandom(urlOrigin.ReplaceAllString(text, " "))
}

func (s *server) holdsKnownKey(text string) bool {
	for key := range s.known {
		if strings.Contains(text, key) {
			return true
		}
	}
	return false
}

func (s *server) learn(key string) {
	if len(key) >= minKnownLength && !unfilled.MatchString(key) {
		s.known[key] = true
	}
}

const hostFolderNote = "host folders are not mounted: a server sees only /workspace, so name a folder there and copy files in with `dock cp`"

var hostPath = regexp.MustCompile(`^(--?[\w-]+=)?([A-Za-z]:[\\/]|\\\\|~([\\/]|$)|\$\{(env:)?(HOME|userHome|USERPROFILE|APPDATA)\}|%(USERPROFILE|APPDATA)%|/[\w .-]+(/|$))`)

func isHostPath(text string) bool {
	match := hostPath.FindStringSubmatch(text)
	if match == nil {
		return false
	}
	top := strings.TrimSuffix(match[2], "/")
	return top != sandbox.Workspace && top != "/tmp"
}
