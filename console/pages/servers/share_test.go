package servers_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/dock/spec"
	"sleevedock/internal/testkit/consoletest"
	"sleevedock/internal/testkit/docktest"
)

const wiki = "name: wiki\nurl: https://wiki.example\nheaders: {Authorization: {secretRef: wiki-token}}\n"

// A project is a console whose one dock runs the spec triage, a writer of project support.
type project struct {
	*consoletest.Console
	t                *testing.T
	dock             *docktest.Dock
	owner, architect *consoletest.Client
}

func newProject(t *testing.T, more string) project {
	c := consoletest.Start(t)
	p := project{c, t, docktest.Pair(t, c.URL, c.Fleet, "attic"), c.As(t, store.Owner), c.As(t, store.Architect)}
	p.write("apply", "name: triage\nproject: support\nrole: writer\n"+more).Want(http.StatusOK, "Saved version 1")
	return p
}

func (p project) write(action, source string) consoletest.Page {
	return p.architect.Post("/specs/_new", form("view", "yaml", "do", action, "dock", p.dock.ID, "source", source))
}

// awaitDock waits until the dock has been sent a spec with these servers, origins and variables.
func (p project) awaitDock(want string) {
	p.t.Helper()
	docktest.Eventually(p.t, "the dock to be sent "+want, func() bool {
		var got []string
		for _, sent := range p.dock.Desired().Stacks {
			stack, problems := spec.Parse(sent.Name+".yaml", sent.Source)
			if stack == nil {
				p.t.Fatalf("the dock was sent a spec that is not valid: %s", problems)
			}
			if got = append(got, sent.Name); stack.OwnServers {
				got = append(got, "ownServers")
			}
			for _, server := range stack.Servers {
				if got = append(got, server.Name+"("+server.SharedFrom+")"); server.Local != nil {
					for _, v := range server.Local.Env {
						got = append(got, v.Name+"="+v.Value.Text+v.Value.SecretRef)
					}
				}
			}
		}
		return strings.Join(got, " ") == want
	})
}

// with is a sharing form for writers: of a project or, with none, of every one.
func with(project string, more ...string) url.Values {
	scope := map[bool]string{true: "organization", false: "project"}[project == ""]
	return form(append([]string{"scope", scope, "project", project, "role", "writer", "on", "on", "revision", "1"}, more...)...)
}

func TestOnlyAnOwnerChangesWhatEveryProjectGets(t *testing.T) {
	p := newProject(t, "")
	p.architect.Post("/mcp", with("", "entry", wiki)).Want(http.StatusForbidden, "Only an Owner")
	p.architect.Post("/mcp", with("", "entry", wiki, "scope", "project")).Want(http.StatusUnprocessableEntity, "Write the project")
	p.architect.Post("/mcp", with("support", "entry", wiki, "role", "boss")).Want(http.StatusUnprocessableEntity, "Choose one or more roles")
	global := p.owner.Post("/mcp", with("", "entry", wiki)).Want(http.StatusOK, "Added wiki").Path
	p.awaitDock("triage wiki(organization)")

	p.architect.Get(global).Want(http.StatusOK, "Only an Owner can change", "Replace it for one project").Lacks("Remove server")
	p.architect.Get(global + "/edit").Want(http.StatusForbidden)
	for _, action := range []string{"", "/share", "/remove"} {
		p.architect.Post(global+action, with("support", "entry", wiki+"tools: []\n")).Want(http.StatusForbidden, "Only an Owner")
	}
	p.architect.Post("/mcp/variables", with("", "name", "A")).Want(http.StatusForbidden)
	p.architect.Post("/mcp/variables/remove", form("name", "A")).Want(http.StatusForbidden)

	nearer := p.architect.Post("/mcp", with("support", "entry", wiki)).Want(http.StatusOK, "Added wiki").Path
	p.awaitDock("triage wiki(project support)")
	p.architect.Post(nearer+"/share", with("")).Want(http.StatusForbidden)
	p.owner.Post(nearer+"/share", with("")).Want(http.StatusConflict, "Another card named wiki")
	p.architect.Post(nearer+"/share", with("support", "on", "")).Want(http.StatusOK, "(off)")
	p.awaitDock("triage")
	p.architect.Get("/specs/triage").Want(http.StatusOK, "The one of project support replaces it", "It is switched off")
	p.architect.Post(nearer+"/remove", form("revision", "1")).Want(http.StatusOK, "Removed")
	p.awaitDock("triage wiki(organization)")
	p.owner.Post(global, form("revision", "1", "entry", "name: docs\nurl: https://docs.example")).Want(http.StatusOK, "between runs")
	p.awaitDock("triage docs(organization)")
	p.owner.Get("/audit").Want(http.StatusOK, "wiki, shared with project support: writer (off)")
}

func TestAChangeThatWouldBreakASpecIsRefused(t *testing.T) {
	const clash = "mcpServers: [{name: own, prefix: wiki__, url: https://own.example}]\n"
	p := newProject(t, clash)
	p.owner.Post("/mcp", with("", "entry", wiki)).Want(http.StatusUnprocessableEntity, "would break the spec triage", "prefix wiki__", "wiki.example")
	p.owner.Get("/mcp").Want(http.StatusOK, "No servers yet")

	p.write("save", "name: later\nproject: sales\nrole: writer\n"+clash).Want(http.StatusOK, "Saved version")
	p.architect.Post("/mcp", with("sales", "entry", wiki)).Want(http.StatusOK, "Added")
	p.architect.Get("/specs/later").Want(http.StatusOK, "cannot be applied", "prefix wiki__")
	p.architect.Post("/specs/later/apply", form("version", "1", "dock", p.dock.ID)).Want(http.StatusUnprocessableEntity, "prefix wiki__")
	p.write("apply", "name: third\nproject: sales\nrole: writer\n"+clash).Want(http.StatusUnprocessableEntity, "prefix wiki__")

	for i := range 9 {
		p.architect.Post("/mcp", with("support", "entry", fmt.Sprintf("name: s%d\nurl: https://s.example", i))).Want(http.StatusOK, "Added")
	}
	p.architect.Post("/mcp", with("support", "entry", "name: s9\nurl: https://s.example")).Want(http.StatusUnprocessableEntity, "11 servers")
	want := "triage own()"
	for i := range 9 {
		want += fmt.Sprintf(" s%d(project support)", i)
	}
	p.awaitDock(want)
}

func TestVariablesAndTheSwitchReachTheDock(t *testing.T) {
	p := newProject(t, "ownServers: true\nmcpServers:\n  - {name: db, command: npx, args: [db@1.0.0], workspace: none}\n  - {name: files, command: npx, args: [files@1.0.0]}\n")
	pasted := "ghp_" + strings.Repeat("aB3", 12)
	for want, typed := range map[string][]string{
		"pasted key":       {"name", "A", "value", pasted},
		"like a key":       {"name", "A", "key", "x" + strings.Repeat("aB3", 8), "servers", "db"},
		"variable's name":  {"name", "1 A"},
		"Name the servers": {"name", "A", "key", "k"},
		"not both":         {"name", "A", "key", "k", "value", "v"},
	} {
		p.architect.Post("/mcp/variables", with("support", typed...)).Want(http.StatusUnprocessableEntity, want)
	}
	notStored(t, p.Console, pasted)

	p.owner.Post("/mcp/variables", with("", "name", "REGION", "value", "us")).Want(http.StatusOK, "Shared REGION")
	p.architect.Post("/mcp/variables", with("support", "name", "REGION", "value", "eu")).Want(http.StatusOK)
	p.architect.Post("/mcp/variables", with("support", "name", "TOKEN", "key", "db-token", "servers", "db, files")).Want(http.StatusOK, "not set")
	p.awaitDock("triage ownServers db() REGION=eu TOKEN=db-token files() REGION=eu")
	p.architect.Get("/specs/triage").Want(http.StatusOK, "files shares /workspace")
	p.architect.Get("/keys/set?name=db-token").Want(http.StatusOK, "npm:db").Lacks("npm:files")

	p.architect.Post("/mcp/variables/remove", form("project", "support", "name", "REGION")).Want(http.StatusOK, "Removed")
	p.owner.Post("/mcp/own-servers", form("allowed", "false")).Want(http.StatusOK, "Own servers are off")
	p.awaitDock("triage db() REGION=us TOKEN=db-token files() REGION=us")
	p.owner.Post("/mcp/own-servers", form("allowed", "true")).Want(http.StatusOK)
	p.awaitDock("triage ownServers db() REGION=us TOKEN=db-token files() REGION=us")
}

func TestSharingAServerInABrowser(t *testing.T) {
	p := newProject(t, "mcpServers:\n  - name: notes # from the MCP card notes, revision 1\n    url: https://notes.example\n")
	card := p.architect.Post("/mcp", form("entry", wiki)).Path
	ctx := p.Browser(t, store.Architect)
	share := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		must(t, chromedp.Do(ctx, chromedp.Navigate(p.URL+card)))
		must(t, chromedp.Do(ctx, steps...))
		_, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS("#share")))
		must(t, err)
	}
	click := func(selector string) chromedp.Action[chromedp.Void] { return chromedp.Click(chromedp.CSS(selector)) }

	share(click(`[value="project"]`), click(`[name="project"]`), chromedp.KeyEvent("support"), click(`[value="lead"]`))
	p.awaitDock("triage notes() wiki(project support)")
	must(t, chromedp.Do(ctx, chromedp.Navigate(p.URL+"/specs/triage")))
	gets, err := chromedp.Run(ctx, chromedp.Evaluate[string](`document.querySelector("#gets").innerText`))
	if must(t, err); !strings.Contains(gets, "Shared by project support") || !strings.Contains(gets, "Copied from the card notes") {
		t.Errorf("the spec's page says:\n%s", gets)
	}
	p.architect.Get("/mcp").Want(http.StatusOK, "writer, reviewer", "(shared)")
	p.architect.Get("/keys").Want(http.StatusOK, "wiki-token", "/specs/triage")

	share(click(`[name="on"]`))
	p.awaitDock("triage notes()")
}
