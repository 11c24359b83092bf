package importer

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"sleevedock/dock/spec"
	"sleevedock/sandbox"
	"sleevedock/sealing"
)

var (
	// placeholder matches ${NAME}, ${NAME:-default}, ${env:NAME}, ${input:ID}, {env:NAME}, {file:PATH},
	// %NAME%, and $NAME alone.
	placeholder     = regexp.MustCompile(`\$\{[^{}]+\}|\{(env|file):[^{}]+\}|%[A-Z][A-Z_]{2,}[A-Z0-9_]*%|^\$[A-Z][A-Z_]{2,}$`)
	workspaceFolder = regexp.MustCompile(`\$\{(workspaceFolder|workspaceRoot|cwd|(env:)?PWD|CLAUDE_PROJECT_DIR)(:-[^{}]*)?\}`)
	pathSeparator   = regexp.MustCompile(`\$\{(/|pathSeparator)\}`)

	// plainlyNoSecret matches the slug of a placeholder's name.
	plainlyNoSecret = regexp.MustCompile(`^(userhome|userprofile|(local)?appdata|workspacefolderbasename|lang|tz|te?mp|tmpdir|debug|shell|term)$|` +
		`(^|-)(home|user|username|dir|folder|root|path|file|region|host|port|level|env|mode|profile)$`)

	// lead matches what stands before a key and is no part of it.
	lead = regexp.MustCompile(`^(--?[A-Za-z][A-Za-z_.-]*=)?((?i:bearer|basic|token) +)?`)
	// unfilled matches what a README leaves for its reader to replace.
	unfilled = regexp.MustCompile(`(?i)^(<.*>|\{\{.*\}\}|your[ _-].*|.*[_-]here|x+|\*+|\.+)$`)
)

// A reference is a placeholder, taken apart.
type reference struct {
	kind, name string // kind is env, or another tool's word such as input or file
	fallback   string
	hasDefault bool
}

func parseReference(text string) (r reference) {
	r.name, r.fallback, r.hasDefault = strings.Cut(strings.TrimSuffix(strings.TrimLeft(text, "${%"), text[len(text)-1:]), ":-")
	if !strings.ContainsAny(text, "{%") {
		r.name = text[1:]
	}
	r.kind = "env"
	if kind, name, ok := strings.Cut(r.name, ":"); ok {
		r.kind, r.name = kind, name
	}
	return r
}

func (r reference) isSecret() bool {
	return r.kind == "file" || namesKey(r.name) || !r.hasDefault && !plainlyNoSecret.MatchString(slug(r.name))
}

// fillFrom replaces the placeholders that name one of an entry's own variables.
func fillFrom(env []setting, text string) string {
	room := maxText
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		r := parseReference(match)
		i := slices.IndexFunc(env, func(s setting) bool { return s.name == r.name })
		if i < 0 || r.kind != "env" || len(env[i].text) > room {
			return match
		}
		room -= len(env[i].text)
		return env[i].text
	})
}

// fillPlain replaces the placeholders whose plain value is known.
func (s *server) fillPlain(text string) string {
	text = pathSeparator.ReplaceAllLiteralString(workspaceFolder.ReplaceAllLiteralString(text, sandbox.Workspace), "/")
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		r := parseReference(match)
		if !r.hasDefault || r.isSecret() {
			return match
		}
		s.note("the variable %s is replaced by its default", quote(r.name))
		return r.fallback
	})
}

// value converts the text of a variable, header, parameter or argument that goes by that name.
// It reports false for plain text that still has a placeholder.
func (s *server) value(name, text string) (_ spec.Value, complete bool) {
	if !namesKey(name) {
		text = s.fillPlain(text)
	}
	matches := placeholder.FindAllString(text, -1)
	secret := slices.ContainsFunc(matches, func(match string) bool { return parseReference(match).isSecret() })
	if secret || len(matches) > 0 && namesKey(name) || s.isKey(name, placeholder.ReplaceAllLiteralString(text, "x")) {
		return s.key(name, text), true
	}
	if isHostPath(text) {
		s.note(hostFolderNote)
	}
	return spec.Value{Text: text}, len(matches) == 0
}

// key records a key, and returns what names it. A spec has room for text only before a key, so where
// more follows a placeholder, the key is the whole value.
func (s *server) key(name, text string) spec.Value {
	value := spec.Value{Prefix: lead.FindString(text)}
	if looksRandom(value.Prefix) {
		value.Prefix = ""
	}
	text = text[len(value.Prefix):]
	key := Key{Server: s.name, Source: "the imported file"}
	switch placeholder.FindString(text) {
	case "":
		s.learn(text)
		if len(text) < minKeyLength {
			s.note("a key has under %d characters, which a dock cannot mask and will not store; get a longer one", minKeyLength)
		}
	case text:
		r := parseReference(text)
		key.Source, value.Optional = r.source(), r.hasDefault && r.fallback == ""
	default:
		key.Source = "the imported file, with its placeholders filled in"
	}
	key.Name = s.keyNames.claim(keyName(s.name, name), maxKeyName)
	key.Value, key.Missing = s.resolve(text)
	s.keys, value.SecretRef = append(s.keys, key), key.Name
	return value
}

var variableName = regexp.MustCompile(`^\w{1,100}$`)

func (r reference) source() string {
	switch {
	case r.kind == "env" && variableName.MatchString(r.name) && !looksRandom(r.name):
		return "$" + r.name
	case r.kind == "input" || r.kind == "file":
		return "the " + r.kind + " " + quote(r.name)
	}
	return "a placeholder"
}

var errNoValue = errors.New("its value is not at hand")

func (s *server) resolve(text string) (sealing.Secret, error) {
	complete := !unfilled.MatchString(text)
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		r := parseReference(match)
		filled := r.fallback
		if r.kind == "env" && s.getenv != nil {
			filled = cmp.Or(s.getenv(r.name), filled)
		}
		complete = complete && filled != ""
		return filled
	})
	if !complete {
		return sealing.Secret{}, errNoValue
	}
	return sealing.NewSecret(text)
}

const maxKeyName = 64

// keyName depends on where the key is used, and never on its value.
func keyName(server, usedAs string) string {
	server, word := cmp.Or(slug(server), "server"), strings.TrimPrefix(slug(usedAs), "x-")
	switch {
	case word == "authorization":
		word = "token"
	case word == "" || looksRandom(usedAs):
		word = "key"
	}
	return server + "-" + strings.TrimPrefix(word, server+"-")
}
