package servers_test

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

const (
	tracker = "name: tracker\nurl: https://card.example.com\nblockedTools: [delete_*]\nheaders: {Authorization: {secretRef: tracker-token}}"
	markup  = "<img src=x id=planted>"
)

func answering(t *testing.T, console *consoletest.Console, name string, answer func(link.TestRequest) (link.TestResult, error)) *docktest.Dock {
	dock := docktest.Pair(t, console.URL, console.Fleet, name)
	dock.Answer(func(a *docktest.Answers) { a.Test = answer })
	return dock
}

func TestATestRunsOnTheStacksOwnDockElseTheFirstOnline(t *testing.T) {
	console := consoletest.Start(t)
	architect := console.As(t, store.Architect)
	card := architect.Post("/mcp", form("entry", tracker)).Path
	architect.Post(card+"/test", nil).Want(http.StatusConflict, "No dock is online")

	echo := func(request link.TestRequest) (link.TestResult, error) {
		return link.TestResult{Tools: []link.Tool{{Name: request.Server, Description: string(request.Source)}}}, nil
	}
	answering(t, console, "attic", echo)
	cellar := answering(t, console, "cellar", echo)
	architect.Post(card+"/test", nil).Want(http.StatusOK, "attic listed 1 tool", "card.example.com")

	version, err := console.Store.SaveSpec(t.Context(), store.SpecVersion{Name: "triage", Source: `mcpServers: [{name: tracker, url: "https://copy.example.com"}]`}, 0)
	must(t, err)
	_, err = console.Store.PlaceSpec(t.Context(), "triage", store.Placement{Version: version, Add: []string{cellar.ID}})
	must(t, err)
	architect.Get("/mcp").Want(http.StatusOK, `href="/specs/triage"`)
	architect.Post(card+"/test", nil).Want(http.StatusOK, "cellar listed", "card.example.com")
	architect.Post(card+"/test", form("stack", "triage")).Want(http.StatusOK, "cellar listed", "copy.example.com")
	architect.Post(card+"/test", form("stack", "other")).Want(http.StatusNotFound)

	cellar.Stop()
	docktest.Eventually(t, "the other dock is used", func() bool { return architect.Post(card+"/test", form("stack", "triage")).Has("attic listed") })
}

func TestAFailureIsShownAndNotStored(t *testing.T) {
	console := consoletest.Start(t)
	architect := console.As(t, store.Architect)
	card := architect.Post("/mcp", form("entry", tracker)).Path
	dock := answering(t, console, "attic", func(link.TestRequest) (link.TestResult, error) {
		return link.TestResult{Fault: &link.Fault{Message: "canary: HTTP 401 " + markup}, Code: link.CodeKeyRejected, Stderr: "canary on stderr " + markup}, nil
	})
	architect.Post(card+"/test", nil).Want(http.StatusOK, "did not connect on attic", "HTTP 401", "canary on stderr", "/keys/set?name=tracker-token").Lacks(markup)
	dock.Answer(func(a *docktest.Answers) {
		a.Test = func(link.TestRequest) (link.TestResult, error) {
			return link.TestResult{}, &link.Fault{Message: "canary: busy", Remedy: "wait a little"}
		}
	})
	architect.Post(card+"/test", nil).Want(http.StatusOK, "canary: busy", "wait a little")
	architect.Get(card).Want(http.StatusOK, "Not tested yet").Lacks("canary")
	notStored(t, console, "canary")
}

func TestToolsAreShownAsTextWithTheirCost(t *testing.T) {
	console := consoletest.Start(t)
	architect := console.As(t, store.Architect)
	card := architect.Post("/mcp", form("entry", tracker)).Path
	answering(t, console, "attic", func(link.TestRequest) (link.TestResult, error) {
		return link.TestResult{Tools: []link.Tool{
			{Name: "search", Description: "canary " + markup, Tokens: 1200}, {Name: markup, Tokens: 34}, {Name: "delete_all", Tokens: 500},
		}}, nil
	})
	tab := console.Browser(t, store.Architect)
	must(t, chromedp.Do(tab, chromedp.Navigate(console.URL+card), chromedp.Click("#test"), chromedp.WaitVisible("#trial table"), chromedp.WaitNotPresent("#planted")))
	shown, err := chromedp.Run(tab, chromedp.Text("#trial"))
	must(t, err)
	for _, want := range []string{"listed 3 tools", "2 tools, about 1,234 tokens", "filtered out", "canary " + markup} {
		if !strings.Contains(shown, want) {
			t.Errorf("%q is not in %q", want, shown)
		}
	}
	architect.Get(card).Want(http.StatusOK, "2 tools, about 1,234 tokens", "<li>search</li>").Lacks(markup, "delete_all")
	notStored(t, console, "canary")
	architect.Post(card, form("entry", tracker+"\ntimeout: 5s", "revision", "1")).Want(http.StatusOK, "Not tested yet")
}
