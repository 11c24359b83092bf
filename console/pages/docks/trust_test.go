package docks_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/observe"
)

var tracker = url.Values{"stack": {"triage"}, "server": {"tracker"}}

// running pairs a dock whose one stack is triage.
func running(t *testing.T, triage link.StackStatus) (*consoletest.Console, *docktest.Dock) {
	t.Parallel()
	c := consoletest.Start(t)
	d := docktest.Pair(t, c.URL, c.Fleet, "attic")
	triage.Name, triage.State = "triage", link.Ready
	d.SetStatus(func(s *link.Status) { s.Stacks = []link.StackStatus{triage} })
	docktest.Eventually(t, "the status is stored", func() bool {
		dock, err := c.Fleet.Dock(t.Context(), d.ID)
		return err == nil && len(dock.Status.Stacks) == 1
	})
	return c, d
}

var signedOut = []link.ServerStatus{{Name: "tracker", State: link.NeedsSignIn, SignIn: true}}

func consentAt(d *docktest.Dock, address string) {
	d.Answer(func(a *docktest.Answers) {
		a.BeginSignIn = func(link.BeginSignInRequest) (link.Consent, error) {
			return link.Consent{URL: address, State: "s1"}, nil
		}
	})
}

func TestOnlyWhoBeganASignInFinishesItAndOnlyOnce(t *testing.T) {
	c, d := running(t, link.StackStatus{Servers: signedOut})
	relayed := make(chan link.FinishSignInRequest, 4)
	consentAt(d, "https://issuer.example/authorize")
	d.Answer(func(a *docktest.Answers) {
		a.FinishSignIn = func(q link.FinishSignInRequest) (link.Done, error) { relayed <- q; return link.Done{}, nil }
	})
	architect, owner, page := c.As(t, store.Architect), c.As(t, store.Owner), "/docks/"+d.ID
	c.As(t, store.Viewer).Get(page).Want(http.StatusOK, "needs sign in").Lacks("/signin")
	architect.Get(page).Want(http.StatusOK, page+"/signin")
	architect.Post(page+"/signin", tracker).Want(http.StatusOK, "https://issuer.example/authorize")

	const callback = "/oauth/callback?code=the-code&state=s1"
	owner.Get(callback).Want(http.StatusBadRequest, "begun by someone else")
	architect.Get("/oauth/callback?code=the-code&state=s2").Want(http.StatusBadRequest)
	architect.Get(callback).Want(http.StatusOK, "Signed in to tracker.")
	architect.Get(callback).Want(http.StatusBadRequest)
	if got := <-relayed; len(relayed) > 0 || got.URL != c.URL+callback || got.Stack != "triage" || got.Server != "tracker" {
		t.Errorf("the dock got %+v, and %d more", got, len(relayed))
	}
	owner.Get("/audit").Want(http.StatusOK, "signed in to server", "tracker of triage, on attic", "issuer.example").Lacks("the-code")
}

func TestARefusedSignInIsShownAndNotAuditedAsDone(t *testing.T) {
	c, d := running(t, link.StackStatus{Servers: signedOut})
	consentAt(d, "https://issuer.example/authorize")
	d.Answer(func(a *docktest.Answers) {
		a.FinishSignIn = func(link.FinishSignInRequest) (link.Done, error) {
			return link.Done{}, &link.Fault{Message: "<b>denied</b>"}
		}
	})
	owner := c.As(t, store.Owner)
	owner.Post("/docks/"+d.ID+"/signin", tracker).Want(http.StatusOK)
	owner.Get("/oauth/callback?error=access_denied&state=s1").Want(http.StatusConflict, "<b>denied</b>").Lacks("<b>denied")
	owner.Get("/audit").Want(http.StatusOK).Lacks("signed in to server")
}

func TestAConsentURLIsAWebAddress(t *testing.T) {
	c, d := running(t, link.StackStatus{Servers: signedOut})
	architect := c.As(t, store.Architect)
	for _, address := range []string{"javascript:void(0)", "data:text/html,hi", "//issuer.example", "https:/audit", "https://name@issuer.example", "https://issuer.example/\nx", ""} {
		consentAt(d, address)
		architect.Post("/docks/"+d.ID+"/signin", tracker).Want(http.StatusConflict, "no http or https address")
		architect.Get("/oauth/callback?state=s1").Want(http.StatusBadRequest)
	}
}

func TestALocalStackHasNoControlsUnlessItsDockAllows(t *testing.T) {
	for name, controlled := range map[string]bool{"kept": false, "controlled": true} {
		t.Run(name, func(t *testing.T) {
			c, d := running(t, link.StackStatus{Local: true, Controlled: controlled, Servers: signedOut})
			architect := c.As(t, store.Architect)
			if offered := architect.Get("/docks/" + d.ID).Has("/signin"); offered != controlled {
				t.Errorf("Sign in is offered: %v", offered)
			}
			architect.Get("/specs").Want(http.StatusOK, "Local stacks", "triage")
		})
	}
}

func TestAdvisoriesAndChangedToolsAreReadAndAccepted(t *testing.T) {
	c, d := running(t, link.StackStatus{Servers: []link.ServerStatus{{Name: "tracker", State: link.Ready, Advisories: 2, Unchecked: true, ChangedTools: 1}}})
	accepted := make(chan []string, 1)
	d.Answer(func(a *docktest.Answers) {
		a.Details = func(link.DetailsRequest) (link.StackDetails, error) {
			return link.StackDetails{Servers: []link.ServerDetails{{Name: "tracker", Advisories: []string{"advisory GHSA-1"}}}}, nil
		}
		a.ToolChanges = func(link.ServerName) (link.ToolChangeList, error) {
			return link.ToolChangeList{Changes: []link.ToolChange{{Tool: "echo", Withheld: true, Diff: "-old\n\n+<b>new</b>\n", Digest: "d1"}}}, nil
		}
		a.AcceptTools = func(q link.AcceptToolsRequest) (link.Done, error) { accepted <- q.Digests; return link.Done{}, nil }
	})
	viewer, owner, page := c.As(t, store.Viewer), c.As(t, store.Owner), "/docks/"+d.ID
	viewer.Get("/").Want(http.StatusOK, "has changed its tools", "has advisories")
	viewer.Get(page).Want(http.StatusOK, "2 advisories", "advisories unchecked", "1 changed tool")
	viewer.Get(page+"/details?stack=triage").Want(http.StatusOK, "GHSA-1").Lacks("Nothing is wrong")
	changes := page + "/changes?" + tracker.Encode()
	viewer.Get(changes).Want(http.StatusOK, "withheld", `class="del">-old`, "<b>new</b>").Lacks("<b>new", "Accept 1")
	owner.Get(changes).Want(http.StatusOK, "Accept 1 change", `name="digest" value="d1"`)

	owner.Post(page+"/accept", tracker).Want(http.StatusBadRequest, "names no change")
	owner.Post(page+"/accept?"+tracker.Encode(), url.Values{"digest": {"d1"}}).Want(http.StatusOK, "Accepted the changes to tracker.")
	if got := <-accepted; !slices.Equal(got, []string{"d1"}) {
		t.Errorf("the dock was told to accept %q", got)
	}
	owner.Get("/audit").Want(http.StatusOK, "accepted changed tools")

	d.Record(observe.Event{Kind: observe.ToolChanged, Stack: "triage", Server: "changeling"})
	d.Record(observe.Event{Kind: observe.CallStart, Stack: "triage", Tool: "afterwards"})
	docktest.Eventually(t, "later events arrive", func() bool { return viewer.Get("/observe").Has("afterwards") })
	viewer.Get("/observe").Lacks("changeling")
}
