package members_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sleevedock/console/store"
	"sleevedock/internal/testkit/consoletest"
)

const (
	ok          = http.StatusOK
	mistaken    = http.StatusUnprocessableEntity
	newPassword = " spaces count, too "
	signedIn    = "Sign out"
	linkPattern = `/welcome/\w+`
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func form(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return values
}

func find(t *testing.T, text, pattern string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindString(text)
	if found == "" {
		t.Fatalf("nothing matches %s in %s", pattern, text)
	}
	return found
}

func wantSignedOut(t *testing.T, client *consoletest.Client) {
	t.Helper()
	if page := client.Get("/account"); page.Path != "/signin" {
		t.Fatalf("a request ended at %s", page.Path)
	}
}

func TestTheConsolesLinkMakesTheFirstOwnerThenSignsThemIn(t *testing.T) {
	c := consoletest.Start(t)
	newLink := func() string {
		link, err := c.Real.SignInLink(t.Context())
		check(t, err)
		return find(t, link, linkPattern)
	}
	replaced, link, me := newLink(), newLink(), c.As(t, store.Public)
	me.Get(replaced).Want(http.StatusGone)
	me.Get(link).Want(ok, "Set up your console")
	me.Post(link, form("name", "Kept", "email", "nobody", "password", "short")).
		Want(mistaken, `value="Kept"`, "one email address", "at least 12")
	filled := form("name", "First", "email", " First <First@Example.com> ", "password", newPassword)
	me.Post(link, filled).Want(ok, signedIn)
	me.Get("/members").Want(ok, "first@example.com")

	later := c.As(t, store.Public)
	later.Post(link, filled).Want(http.StatusGone)
	link = newLink()
	later.Get(link).Want(ok, "first@example.com")
	wantSignedOut(t, later)
	later.Post(link, nil).Want(ok, signedIn)
	later.Post("/signout", nil).Want(ok, "You are signed out")
	later.Post(link, nil).Want(http.StatusGone)
	later.SignIn("first@example.com", strings.TrimSpace(newPassword)).Want(mistaken)
	later.SignIn("FIRST@example.com ", newPassword).Want(ok, signedIn)
}

func TestInvitations(t *testing.T) {
	c := consoletest.Start(t)
	owner, guest := c.As(t, store.Owner), c.As(t, store.Public)
	invite := func(email, role string) consoletest.Page {
		return owner.Post("/members/invite", form("email", email, "role", role))
	}
	invite("Owner@example.com", "Viewer").Want(mistaken, "already a member")
	invite("a@example.com, b@example.com", "Viewer").Want(mistaken, "one email address")
	invite("new@example.com", "Public").Want(mistaken, "Choose a role")

	page := invite("new@example.com", "Owner").Want(ok, c.URL+"/welcome/")
	revoked := find(t, page.Body, linkPattern)
	owner.Get("/members").Want(ok, "new@example.com").Lacks(revoked)
	owner.Post(find(t, page.Body, `/members/invitations/\w+/revoke`), nil).Want(ok, "no longer works")
	guest.Get(revoked).Want(http.StatusGone)

	link := find(t, invite("new@example.com", "Architect").Body, linkPattern)
	guest.Post(link, form("name", "<b>New</b>", "password", newPassword, "email", "other@example.com", "role", "Owner")).Want(ok, signedIn)
	if member, err := c.Store.MemberByEmail(t.Context(), "new@example.com"); err != nil || member.Role != store.Architect {
		t.Errorf("joined: %+v, %v", member, err)
	}
	owner.Get("/members").Want(ok, "<b>New</b>").Lacks("<b>New", "open invitation")
	owner.Get("/audit").Want(ok, "revoked the invitation", "new@example.com as Architect", "joined as Architect").Lacks("<b>New", link)
}

func TestGuessingLearnsNothingAndLocksNoKnownBrowserOut(t *testing.T) {
	c := consoletest.Start(t)
	owner, stranger, viewer := c.As(t, store.Owner), c.As(t, store.Public), c.As(t, store.Viewer)
	owner.Post("/signout", nil)
	answer := func(email string, status int) string {
		page := stranger.SignIn(email, "a wrong password").Want(status)
		return regexp.MustCompile(email+`|in \d+ s`).ReplaceAllString(page.Body, "")
	}
	for _, status := range []int{mistaken, mistaken, mistaken, mistaken, mistaken, http.StatusTooManyRequests} {
		if real, absent := answer("owner@example.com", status), answer("nobody@example.com", status); real != absent {
			t.Fatalf("the answers differ:\n%s\n%s", real, absent)
		}
	}
	for _, client := range []*consoletest.Client{stranger, viewer} {
		if page := client.SignIn("OWNER@example.com", consoletest.Password).Want(http.StatusTooManyRequests); page.Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	owner.SignIn("owner@example.com", consoletest.Password).Want(ok, signedIn)
}

func TestChangingAPasswordEndsTheOtherSessions(t *testing.T) {
	c := consoletest.Start(t)
	here, there := c.As(t, store.Viewer), c.As(t, store.Viewer)
	here.Post("/account/password", form("current", "wrong", "password", newPassword)).Want(mistaken, "not your current password")
	here.Post("/account/password", form("current", consoletest.Password, "password", "short")).Want(mistaken, "at least 12")
	there.Get("/account").Want(ok, signedIn)
	here.Post("/account/password", form("current", consoletest.Password, "password", newPassword)).Want(ok, "is changed", signedIn)
	wantSignedOut(t, there)
	there.SignIn("viewer@example.com", consoletest.Password).Want(mistaken)
	there.SignIn("viewer@example.com", newPassword).Want(ok, signedIn)
}

func TestAResetShutsOutTheOldPassword(t *testing.T) {
	c := consoletest.Start(t)
	owner, architect, key := c.As(t, store.Owner), c.As(t, store.Architect), c.APIKey(t, store.Architect)
	page := owner.Post("/members/"+c.Member(t, store.Architect).ID+"/reset", nil).Want(ok, "choose a new password")
	wantSignedOut(t, architect)
	architect.SignIn("architect@example.com", consoletest.Password).Want(mistaken)
	if _, err := c.Store.MemberForAPIKey(t.Context(), key); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("their API key: %v", err)
	}
	link := find(t, page.Body, linkPattern)
	architect.Post(link, form("password", newPassword)).Want(ok, signedIn)
	architect.Post(link, form("password", "yet another password")).Want(http.StatusGone)
	c.As(t, store.Public).SignIn("architect@example.com", newPassword).Want(ok, signedIn)
}

func TestRolesAndRemovalsActAtOnce(t *testing.T) {
	c := consoletest.Start(t)
	first, second := c.As(t, store.Owner), c.As(t, store.Viewer)
	firstPath, secondPath := "/members/"+c.Member(t, store.Owner).ID, "/members/"+c.Member(t, store.Viewer).ID
	first.Post(firstPath+"/role", form("role", "Viewer")).Want(http.StatusConflict, "only owner")
	first.Post(firstPath+"/remove", nil).Want(http.StatusConflict, "only owner")
	second.Post(secondPath+"/role", form("role", "Owner")).Want(http.StatusForbidden)
	first.Post(secondPath+"/role", form("role", "Owner")).Want(ok)
	second.Post(firstPath+"/role", form("role", "Architect")).Want(ok)
	first.Get("/members").Want(http.StatusForbidden)
	second.Post(firstPath+"/remove", nil).Want(ok)
	wantSignedOut(t, first)
	second.Get("/audit").Want(ok, "viewer@example.com from Viewer to Owner", "removed member", "Test Owner")
}

func TestAPIKeysAreShownOnce(t *testing.T) {
	c := consoletest.Start(t)
	me := c.As(t, store.Architect)
	for access, role := range map[string]store.Role{"role": store.Architect, "read": store.Viewer} {
		key := find(t, me.Post("/account/keys", form("name", "<i>ci", "access", access)).Want(ok).Body, `dock_\w+`)
		me.Post("/account/keys", form("name", "<i>ci")).Want(mistaken, "a key of that name")
		me.Get("/account").Want(ok, "never used").Lacks(key, "<i>ci")
		if member, err := c.Store.MemberForAPIKey(t.Context(), key); err != nil || member.Role != role {
			t.Errorf("%s: %+v, %v", access, member, err)
		}
		revoke := find(t, me.Get("/account").Want(ok, "last used").Body, `/account/keys/\w+/revoke`)
		me.Post(revoke, nil).Want(ok, "no longer works")
		if _, err := c.Store.MemberForAPIKey(t.Context(), key); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a revoked key: %v", err)
		}
	}
}

func TestAuditPagesShowEachEntryOnceWhileMoreArrive(t *testing.T) {
	c := consoletest.Start(t)
	owner, member := c.As(t, store.Owner), c.Member(t, store.Owner)
	var want, got []string
	for i := range 110 {
		want = append(want, fmt.Sprint("thing-", i))
		check(t, c.Store.Audit(t.Context(), member, "changed", want[i]))
	}
	pages := 0
	for path := "/audit"; path != ""; pages++ {
		body := owner.Get(path).Want(ok).Body
		got = append(got, regexp.MustCompile(`thing-\d+`).FindAllString(body, -1)...)
		path = regexp.MustCompile(`/audit\?before=\w+`).FindString(body)
		check(t, c.Store.Audit(t.Context(), member, "changed", "something newer"))
	}
	if slices.Reverse(want); pages != 3 || !slices.Equal(got, want) {
		t.Errorf("%d pages hold %v", pages, got)
	}
}
