package home_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/dock/link"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
	"sleevedock/observe"
	"sleevedock/sealing"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func await(t *testing.T, me *consoletest.Client, text string) consoletest.Page {
	t.Helper()
	var page consoletest.Page
	docktest.Eventually(t, text, func() bool {
		page = me.Get("/")
		return page.Has(text)
	})
	return page
}

func sealKey(t *testing.T, c *consoletest.Console, dock *docktest.Dock) {
	key := sealing.Key{Name: "token", Value: must(sealing.NewSecret("a long value")), Destinations: []sealing.Destination{"https://mcp.example"}}
	box := must(sealing.Seal(must(c.Store.Dock(t.Context(), dock.ID)).PublicKey, key))
	check(c.Store.QueueKey(t.Context(), key.Name, map[string]sealing.Box{dock.ID: box}))
	c.Fleet.Changed()
}

func TestTheGuideIsTickedFromRealState(t *testing.T) {
	c := consoletest.Start(t)
	me := c.As(t, store.Owner)
	me.Get("/").Want(http.StatusOK, "0 of 5 done", "Start: Pair a dock")
	c.As(t, store.Architect).Get("/").Want(http.StatusOK, "Ask an owner").Lacks("Start:")

	dock := docktest.Pair(t, c.URL, c.Fleet, "attic")
	me.Get("/").Want(http.StatusOK, "1 of 5 done", "Start: Seal a key")
	must(c.Store.AddServer(t.Context(), store.ServerCard{Name: "wiki", Entry: "name: wiki\nurl: https://mcp.example/mcp\n"}))
	me.Get("/").Want(http.StatusOK, "2 of 5 done", "Start: Seal a key")
	sealKey(t, c, dock)
	version := must(c.Store.SaveSpec(t.Context(), store.SpecVersion{Name: "triage", Source: "name: triage\nmcpServers: []\n"}, 0))
	me.Get("/").Want(http.StatusOK, "3 of 5 done", "Start: Apply a spec")
	must(c.Store.PlaceSpec(t.Context(), "triage", store.Placement{Version: version, Add: []string{dock.ID}}))
	c.Fleet.Changed()
	await(t, me, "nothing needs attention").Want(http.StatusOK, "4 of 5 done", `href="/specs/triage"`)

	dock.Record(observe.Event{Kind: observe.CallStart, Stack: "triage", Server: "dock", Tool: "shell", Run: "r1"})
	docktest.Eventually(t, "the guide's end", func() bool { return !me.Get("/").Has("Get started") })
}

func TestTheOverviewNamesWhatNeedsAttention(t *testing.T) {
	c := consoletest.Start(t)
	me := c.As(t, store.Viewer)
	dock := docktest.Pair(t, c.URL, c.Fleet, "attic")
	sealKey(t, c, dock)
	dock.SetStatus(func(status *link.Status) {
		status.Stacks = []link.StackStatus{
			{Name: "triage", Local: true, State: link.Degraded, Approvals: 2, Servers: []link.ServerStatus{
				{Name: "wiki", State: link.Failed, Code: link.CodeKeyRejected, Keys: []string{"token"}, RejectedKey: "token"},
			}},
			{Name: "digest", Local: true, State: link.Failed, Code: link.CodePrivateAddress},
		}
	})
	await(t, me, "The key token was rejected")
	page := await(t, me, "triage is degraded on attic").Want(http.StatusOK,
		"HTTP 401", "Get a new one, and set it for attic", "triage is waiting for approval", "digest has failed on attic", "private or loopback")
	for _, href := range regexp.MustCompile(`href="(/[^"]*)"`).FindAllStringSubmatch(page.Body, -1) {
		me.Get(href[1]).Want(http.StatusOK)
	}

	dock.Stop()
	await(t, me, "attic is offline").Lacks("is degraded", "waiting for approval", "nothing needs attention")
}

func TestThePageFollowsTheConsoleAndFoldsOnAPhone(t *testing.T) {
	c := consoletest.Start(t)
	browser := c.Browser(t, store.Owner)
	check(chromedp.Do(browser, chromedp.EmulateViewport(390, 800), chromedp.Navigate(c.URL)))
	docktest.Pair(t, c.URL, c.Fleet, "attic")
	check(chromedp.Do(browser,
		chromedp.WaitVisible(chromedp.CSS(`[aria-label="Start: Seal a key"]`)),
		chromedp.WaitNotVisible(chromedp.CSS("#sidebar")),
		chromedp.Click(chromedp.CSS(`[aria-label="Menu"]`)),
		chromedp.WaitVisible(chromedp.CSS(`#sidebar [aria-current="page"]`))))
}
