package packages

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// A Source is a registry or an index, as the machine reaches it.
type Source struct {
	URL           string `json:"url"`              // with no credentials and no final slash
	Authorization string `json:"-"`                // the header's value, or nothing
	Public        bool   `json:"public,omitempty"` // it is the public registry, or declared its mirror
}

// Sources says where the packages of one ecosystem come from.
type Sources struct {
	Main   []Source          `json:"main,omitempty"` // the first that has a name serves it
	Scopes map[string]Source `json:"scopes,omitzero"`
}

// Sources reads the settings that an install of an NPM or PyPI package would use now.
// For npm it runs the machine's npm, so callers keep the answer for all their packages.
func (c Config) Sources(ctx context.Context, ecosystem string) (Sources, error) {
	if ecosystem == NPM {
		public, err := publicNpm(ctx)
		if err != nil {
			return Sources{}, err
		}
		registries, err := findNpmRegistries(ctx, c.NPM, public)
		if err != nil {
			return Sources{}, err
		}
		return registries.sources, nil
	}
	indexes, err := findIndexes(c.PyPI)
	if err != nil {
		return Sources{}, err
	}
	return indexes.sources, nil
}

// Config gives the registries that the store was opened with.
func (s *Store) Config() Config { return s.config }

// Of gives the sources that are asked for a package, in order.
func (s Sources) Of(name string) []Source {
	scope, _, _ := strings.Cut(name, "/")
	if source, ok := s.Scopes[scope]; ok {
		return []Source{source}
	}
	return s.Main
}

// Public reports whether a package can only have come from the public registry, so that its name
// is no secret.
func (s Sources) Public(name string) bool {
	sources := s.Of(name)
	return len(sources) > 0 && !slices.ContainsFunc(sources, func(source Source) bool { return !source.Public })
}

// withoutCredentials is what an install's record keeps.
func (s Sources) withoutCredentials() Sources {
	s.Main, s.Scopes = slices.Clone(s.Main), maps.Clone(s.Scopes)
	for i := range s.Main {
		s.Main[i].Authorization = ""
	}
	for scope, source := range s.Scopes {
		source.Authorization = ""
		s.Scopes[scope] = source
	}
	return s
}

func newSource(address url.URL, authorization string, public bool) Source {
	address.User = nil
	return Source{URL: strings.TrimSuffix(address.String(), "/"), Authorization: authorization, Public: public}
}

// CanonicalName gives the one spelling of a name that its registry takes several of.
func CanonicalName(ecosystem, name string) string {
	if ecosystem == PyPI {
		return canonicalPyPI(name)
	}
	return name
}
