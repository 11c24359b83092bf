package docks_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestThePageNoticesADockArrive(t *testing.T) {
	c, d := consoletest.Start(t), docktest.New(t)
	browser := c.Browser(t, store.Owner)
	check(t, chromedp.Do(browser, chromedp.Navigate(c.URL+"/docks"), chromedp.Click(chromedp.CSS(".empty button"))))
	command, err := chromedp.Run(browser, chromedp.Text(chromedp.CSS(`.copy:has([data-copy^="dock pair"]) code`)))
	check(t, err)
	words := strings.Fields(command)
	check(t, d.Join(t.Context(), words[2], words[3], "attic"))
	shown, err := chromedp.Run(browser, chromedp.Text(chromedp.CSS(".fingerprint")))
	if check(t, err); shown != d.Identity.Public().Fingerprint() {
		t.Errorf("the page shows %q", shown)
	}
	c.As(t, store.Owner).Get("/audit").Want(http.StatusOK, "paired dock", shown).Lacks(words[3])
}

func TestAPinnedAddressIsQuoted(t *testing.T) {
	c := consoletest.Start(t)
	c.Fleet.SetURL("https://console.example.com/#pin=abc")
	owner := c.As(t, store.Owner)
	owner.Post("/docks/pair", nil).Want(http.StatusOK, "dock pair 'https://console.example.com/#pin=abc' ").Lacks("Only this machine")
	owner.Get("/docks/pairing?id=unknown").Want(http.StatusOK, "no longer works")
}

func troubled(t *testing.T, c *consoletest.Console, name string) *docktest.Dock {
	d := docktest.Pair(t, c.URL, c.Fleet, name)
	d.SetStatus(func(s *link.Status) {
		s.Stacks = []link.StackStatus{
			{Name: "scratch", Local: true, State: link.Ready},
			{Name: "triage", Version: 3, State: link.Degraded, Approvals: 2, Servers: []link.ServerStatus{
				{Name: "github", State: link.Failed, Code: link.CodeKeyNotAllowed},
				{Name: "memory", State: link.Ready, Tools: 9},
			}},
		}
	})
	d.Answer(func(a *docktest.Answers) {
		a.Details = func(q link.DetailsRequest) (link.StackDetails, error) {
			return link.StackDetails{Servers: []link.ServerDetails{{Name: "github", Detail: "<b>" + q.Stack + "</b> may not", Remedy: "correct the spec"}}}, nil
		}
	})
	docktest.Eventually(t, "the status is stored", func() bool {
		dock, err := c.Fleet.Dock(t.Context(), d.ID)
		return err == nil && len(dock.Status.Stacks) == 2
	})
	return d
}

func TestAViewerReadsFaultsInWords(t *testing.T) {
	c := consoletest.Start(t)
	d, viewer := troubled(t, c, "<i>attic</i>"), c.As(t, store.Viewer)
	viewer.Get("/docks").Want(http.StatusOK, "<i>attic</i>", "degraded", "1 with faults").Lacks("<i>attic", "Pair a dock")
	viewer.Get("/docks/"+d.ID).Want(http.StatusOK, "not sealed for", "Applied on the machine itself", "9 tools", d.Identity.Public().Fingerprint()).
		Lacks("<i>attic", "/revoke", "/specs/scratch", "may not")
	details := "/docks/" + d.ID + "/details?stack=triage"
	viewer.Get(details).Want(http.StatusOK, "<b>triage</b> may not", "correct the spec").Lacks("<b>triage")

	d.Stop()
	docktest.Eventually(t, "it is shown offline", func() bool { return viewer.Get("/docks/live").Has("offline") })
	viewer.Get("/docks/"+d.ID+"/live").Want(http.StatusOK, "This dock is offline", "triage")
	viewer.Get(details).Want(http.StatusOK, "the dock is offline").Lacks("may not")
}

func TestAnOwnerRevokes(t *testing.T) {
	c := consoletest.Start(t)
	d, owner := docktest.Pair(t, c.URL, c.Fleet, "attic"), c.As(t, store.Owner)
	owner.Post("/docks/"+d.ID+"/revoke", nil).Want(http.StatusOK, "Revoked attic.", "No docks yet")
	docktest.Eventually(t, "the dock knows", d.Revoked)
	owner.Get("/audit").Want(http.StatusOK, "revoked dock")
	owner.Get("/docks/" + d.ID).Want(http.StatusNotFound)
	owner.Get("/docks/"+d.ID+"/live").Want(http.StatusOK, "no longer paired")
}
