package console

import (
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sleevedock/console/store"
)

var roleNames = map[string]store.Role{"public": store.Public, "viewer": store.Viewer, "architect": store.Architect, "owner": store.Owner}

type route struct {
	pattern, method, path string
	role                  store.Role
}

func (r route) isAPI() bool { return strings.HasPrefix(r.path, "/api/") }

// expectedRoutes reads testdata/routes.txt, which must list just the routes that the console has.
func expectedRoutes(t *testing.T, c *Console) (routes []route) {
	unlisted := map[string]bool{}
	for _, pattern := range c.Routes() {
		unlisted[pattern] = true
	}
	wildcard := regexp.MustCompile(`\{[^$]*?\}`)
	for line := range strings.Lines(string(must(os.ReadFile("testdata/routes.txt")))) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0] == "#" {
			continue
		}
		role, known := roleNames[fields[0]]
		pattern := strings.Join(fields[1:], " ")
		if !known || !unlisted[pattern] {
			t.Errorf("routes.txt: %q repeats a line, or names no such role or route", line)
			continue
		}
		delete(unlisted, pattern)
		path := wildcard.ReplaceAllString(strings.TrimSuffix(fields[2], "{$}"), "1")
		routes = append(routes, route{pattern, fields[1], path, role})
	}
	for _, pattern := range slices.Sorted(maps.Keys(unlisted)) {
		t.Errorf("routes.txt does not say who may use %s", pattern)
	}
	return routes
}

// A caller has a role on pages and one on the API. Each credential counts on one side only.
type caller struct {
	name      string
	page, api store.Role
	header    func() http.Header
}

func callers(t *testing.T, c *Console) []caller {
	fixed := func(header http.Header) func() http.Header { return header.Clone }
	all := []caller{
		{name: "nobody", header: fixed(http.Header{})},
		{name: "a made-up session", header: fixed(cookie(c, "made-up"))},
		{name: "a made-up API key", header: fixed(bearer("dock_made-up"))},
	}
	for _, role := range []store.Role{store.Owner, store.Architect, store.Viewer} {
		member := join(t, c, role)
		key := func(name string, readOnly bool) http.Header {
			return bearer(must(c.Store.NewAPIKey(t.Context(), member, name, readOnly)))
		}
		all = append(all,
			// A new session each time, as one route signs out.
			caller{name: role.String() + " session", page: role, header: func() http.Header { return session(t, c, member) }},
			caller{name: role.String() + " API key", api: role, header: fixed(key("full", false))},
			caller{name: role.String() + " read-only API key", api: store.Viewer, header: fixed(key("reads", true))})
	}
	return all
}

func TestEveryRouteAgainstEveryCaller(t *testing.T) {
	c := start(t, Config{})
	everyone := callers(t, c)
	for _, route := range expectedRoutes(t, c) {
		for _, who := range everyone {
			role := who.page
			if route.isAPI() {
				role = who.api
			}
			got := ask(t, c, route.method, route.path, who.header())
			sentToSignIn := got.StatusCode == http.StatusSeeOther && strings.HasPrefix(got.Header.Get("Location"), "/signin")
			var right bool
			switch {
			case role >= route.role:
				refused := got.StatusCode == http.StatusUnauthorized || got.StatusCode == http.StatusForbidden || sentToSignIn && route.method == "GET"
				right = !refused && got.StatusCode != http.StatusInternalServerError
			case role > store.Public:
				right = got.StatusCode == http.StatusForbidden
			case route.method == "GET" && !route.isAPI():
				right = sentToSignIn
			default:
				right = got.StatusCode == http.StatusUnauthorized
			}
			if !right {
				t.Errorf("%s is for %s, and %s got %s", route.pattern, route.role, who.name, got.Status)
			}
			checkHeaders(t, route.pattern, got.Header)
		}
	}
}

func checkHeaders(t *testing.T, what string, header http.Header) {
	t.Helper()
	for name, want := range map[string]string{
		"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
		"X-Content-Type-Options":      "nosniff",
		"Referrer-Policy":             "same-origin",
		"Cache-Control":               "no-store",
		"Access-Control-Allow-Origin": "",
	} {
		if got := header.Get(name); got != want {
			t.Errorf("%s: %s is %q, want %q", what, name, got, want)
		}
	}
}

func TestAnUnknownAddressHasTheSameHeaders(t *testing.T) {
	got := ask(t, start(t, Config{}), "GET", "/nothing", nil)
	if got.StatusCode != http.StatusNotFound {
		t.Error(got.Status)
	}
	checkHeaders(t, "/nothing", got.Header)
}

func TestEveryChangeIsRefusedFromAnotherSite(t *testing.T) {
	c := start(t, Config{})
	owner := join(t, c, store.Owner)
	credentials := session(t, c, owner)
	maps.Copy(credentials, bearer(must(c.Store.NewAPIKey(t.Context(), owner, "full", false))))
	for _, route := range expectedRoutes(t, c) {
		if route.method == "GET" {
			continue
		}
		for _, from := range [][2]string{
			{"Sec-Fetch-Site", "cross-site"},
			{"Sec-Fetch-Site", "same-site"}, // another port, or a sibling domain
			{"Origin", "https://other.example"},
			{"Origin", "null"},
		} {
			header := credentials.Clone()
			header.Set(from[0], from[1])
			if got := ask(t, c, route.method, route.path, header); got.StatusCode != http.StatusForbidden || !strings.Contains(got.text, "another site") {
				t.Errorf("%s with %s got %s", route.pattern, from, got.Status)
			}
		}
	}
}

func TestANewRoleOrARemovalHoldsFromTheNextRequest(t *testing.T) {
	c := start(t, Config{})
	join(t, c, store.Owner)
	member := join(t, c, store.Owner)
	header := session(t, c, member)
	expect := func(err error, want int) {
		t.Helper()
		if got := ask(t, c, "GET", "/members", header); err != nil || got.StatusCode != want {
			t.Fatalf("got %s, want %d (%v)", got.Status, want, err)
		}
	}
	expect(nil, http.StatusOK)
	expect(c.Store.SetRole(t.Context(), member.ID, store.Viewer), http.StatusForbidden)
	if page := ask(t, c, "GET", "/", header).text; strings.Contains(page, `href="/members"`) || !strings.Contains(page, `href="/docks"`) {
		t.Errorf("a viewer's sidebar is wrong:\n%s", page)
	}
	expect(c.Store.RemoveMember(t.Context(), member.ID), http.StatusSeeOther)
}
