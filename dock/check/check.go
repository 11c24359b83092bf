// Package check says, from registry metadata alone, what would keep a spec's servers from running.
//
//	findings := check.Spec(ctx, stack, check.Sources{Dialer: dialer, ...})
//	if check.HasErrors(findings) { ... }
//
// It installs nothing and needs no container. Only what is sure to fail is an [Error], and what
// could not be looked up is [Unchecked], so no findings means that every check passed.
//
// tree.go walks a server's dependencies through npm.go or pypi.go, which report what they meet on
// the way. package.go then judges the whole tree.
package check

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sleevedock/dock/spec"
	"sleevedock/internal/printable"
	"sleevedock/mcpclient/signin"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
	"sleevedock/sandbox/packages"
)

const (
	checkTime   = 2 * time.Minute
	longestText = 500
	maxPerCheck = 10 // findings of one kind on one server
)

// Sources is the dock that a spec is checked for.
type Sources struct {
	Images     images.Config
	Registries packages.Config
	Dialer     *egress.Dialer
	// RefuseUnchecked makes it an error that advisories could not be checked.
	RefuseUnchecked bool
	// SignIn gives the transport for the discovery of a sign-in.
	SignIn func(spec.OAuth) http.RoundTripper
}

// A checker holds what the servers of one spec share.
type checker struct {
	Sources
	*fetcher
	arch, libc   string
	node, python func() runtime
	registries   map[string]func() (packages.Sources, error) // by ecosystem
}

// Spec checks each server that is switched on, within two minutes. The
// findings are in the spec's order, each server's errors first.
func Spec(ctx context.Context, stack *spec.Spec, sources Sources) []Finding {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTime, fmt.Errorf("the check took over %s", checkTime))
	defer cancel()
	c := newChecker(ctx, sources)
	defer c.close()

	var servers []*server
	var checking sync.WaitGroup
	for i := range stack.Servers {
		s := &server{checker: c, Server: &stack.Servers[i], hasBinary: map[*release]bool{}}
		if servers = append(servers, s); s.Enabled {
			checking.Go(func() { s.checkScopes(ctx) })
			checking.Go(func() { s.checkPackages(ctx) })
		}
	}
	checking.Wait()
	var findings []Finding
	for _, s := range servers {
		findings = append(findings, s.report()...)
	}
	return findings
}

func newChecker(ctx context.Context, sources Sources) *checker {
	c := &checker{
		Sources: sources, registries: map[string]func() (packages.Sources, error){},
		fetcher: &fetcher{dialer: sources.Dialer, slots: semaphore.NewWeighted(requestsAtOnce), transports: map[route]*http.Transport{}},
	}
	c.arch, c.libc = images.Platform()
	c.node = sync.OnceValue(func() runtime {
		return runtime{images.Offered(ctx, images.Node), "Node", sources.Images.Node != "", packages.NodeFits}
	})
	c.python = sync.OnceValue(func() runtime {
		return runtime{images.Offered(ctx, images.Python), "Python", sources.Images.Python != "", packages.PythonFits}
	})
	for _, ecosystem := range []string{packages.NPM, packages.PyPI} {
		c.registries[ecosystem] = sync.OnceValues(func() (packages.Sources, error) { return sources.Registries.Sources(ctx, ecosystem) })
	}
	return c
}

// A server collects the findings on one server of the spec.
type server struct {
	*checker
	*spec.Server
	registry packages.Sources

	mu        sync.Mutex
	findings  []Finding
	hasBinary map[*release]bool // for those that ship one for each platform: whether one fits
}

// add cleans its text, which quotes what packages and servers wrote.
func (s *server) add(check string, level Level, remedy, format string, args ...any) {
	clean := func(text string) string { return printable.Shorten(printable.Line(text), longestText) }
	s.mu.Lock()
	defer s.mu.Unlock()
	s.findings = append(s.findings, Finding{Server: s.Name, Check: check, Level: level, Message: clean(fmt.Sprintf(format, args...)), Remedy: clean(remedy)})
}

// report orders the findings, and sums up a long run of one kind.
func (s *server) report() (kept []Finding) {
	levels := []Level{Error, Warning, Unchecked}
	kind := func(a, b Finding) int {
		return cmp.Or(slices.Index(levels, a.Level)-slices.Index(levels, b.Level), strings.Compare(a.Check, b.Check))
	}
	slices.SortFunc(s.findings, func(a, b Finding) int { return cmp.Or(kind(a, b), strings.Compare(a.Message, b.Message)) })
	for rest := slices.Compact(s.findings); len(rest) > 0; {
		n := 1
		for n < len(rest) && kind(rest[0], rest[n]) == 0 {
			n++
		}
		kept = append(kept, rest[:min(n, maxPerCheck)]...)
		if n > maxPerCheck {
			kept[len(kept)-1].Message += fmt.Sprintf(" (and %d more of this kind)", n-maxPerCheck)
		}
		rest = rest[n:]
	}
	return kept
}

func (s *server) checkScopes(ctx context.Context) {
	if s.OAuth == nil || len(s.OAuth.Scopes) > 0 {
		return
	}
	offered, err := signin.Discover(ctx, signin.Config{
		Resource: s.OAuth.Resource, Issuer: s.OAuth.Issuer,
		Transport: func(*url.URL) (http.RoundTripper, error) { return s.SignIn(*s.OAuth), nil },
	})
	switch {
	case err != nil:
		s.add("scopes", Unchecked, "check its URL, or name its `scopes`", "the scopes that it offers were not read: %v", err)
	case len(offered.ScopesSupported) > 1:
		s.add("scopes", Warning, "list those that the agent needs under `scopes`",
			"it names no scopes, so a sign-in may grant all that the server offers: %s", strings.Join(offered.ScopesSupported, ", "))
	}
}
