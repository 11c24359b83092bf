// Package runs is where a member gives a sleeve a task, watches the run, and decides
// on the calls that wait for approval.
//
// Tasks, answers and arguments pass between a dock and the Architect who asks. They go
// into a page and nowhere else: never the store, the log, the audit log, a URL or a cookie.
package runs

import (
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
)

const mostRuns = 50

var (
	//go:embed *.html
	files embed.FS
	//go:embed runs.css
	styles []byte

	pages = web.Templates(files, template.FuncMap{"runPath": runPath, "approvalPath": approvalPath, "readable": readable})
)

type section struct {
	db    *store.DB
	docks *fleet.Fleet
}

// Register adds the pages under /runs.
func Register(site *web.Site, db *store.DB, docks *fleet.Fleet) {
	s := section{db, docks}
	site.Asset("runs.css", styles)
	site.Handle("GET /runs", store.Viewer, s.list)
	site.Handle("POST /runs", store.Architect, s.start)
	site.Handle("GET /runs/{dock}/{run}", store.Viewer, s.watch)
	site.Handle("POST /runs/{dock}/{run}/cancel", store.Architect, s.cancel)
	site.Handle("GET /runs/approvals", store.Viewer, s.approvals)
	site.Handle("GET /runs/approvals/{dock}/{id}", store.Architect, s.approval)
	site.Handle("POST /runs/approvals/{dock}/{id}/decide", store.Architect, s.decide)
}

// show replies with a page, or to the shared script with its live part.
func show(r *web.Request, file, title string, data any) error {
	if r.Header.Get("X-Fragment") != "" {
		return r.Fragment(pages, file, "live", data)
	}
	return r.Render(pages, file, title, data)
}

// A trouble is why a dock gave no answer, for a page. It may quote the dock, so it is not an error to log.
type trouble struct {
	Title string
	link.Fault
	status int
}

// explain sorts an error from a question to a dock into a trouble, or the console's own error.
func explain(dockName string, err error) (*trouble, error) {
	if fault, ok := errors.AsType[*link.Fault](err); ok {
		return &trouble{"That did not work on " + dockName, *fault, http.StatusConflict}, nil
	}
	if errors.Is(err, fleet.ErrOffline) {
		return &trouble{dockName + " is offline", link.Fault{
			Message: "Tasks, answers and arguments stay on the dock, so they need it to be linked.",
			Remedy:  "Run dock status on its machine to see why it is not.",
		}, http.StatusServiceUnavailable}, nil
	}
	return nil, err
}

// A sleeve is a stack on a dock that can be given a task.
type sleeve struct {
	Dock  fleet.Dock
	Stack link.StackStatus
}

func (s sleeve) Path() string {
	return "/runs?" + url.Values{"dock": {s.Dock.ID}, "stack": {s.Stack.Name}}.Encode()
}

type listPage struct {
	sleeve
	Runs             []link.Run
	Trouble, Refusal *trouble // with listing runs, and with starting one
	Task, Ticket     string
}

func (s section) list(r *web.Request) error {
	if r.Field("dock") == "" {
		return s.sleeves(r)
	}
	chosen, err := s.chosenSleeve(r)
	if err != nil {
		return err
	}
	return s.showList(r, listPage{sleeve: chosen, Ticket: rand.Text()})
}

func (s section) sleeves(r *web.Request) error {
	docks, err := s.docks.Docks(r.Context())
	if err != nil {
		return err
	}
	var all []sleeve
	for _, dock := range docks {
		for _, stack := range dock.Status.Stacks {
			if stack.Model {
				all = append(all, sleeve{dock, stack})
			}
		}
	}
	return show(r, "sleeves.html", "Runs", all)
}

// chosenSleeve leaves it to the dock to refuse a stack that it has not reported.
func (s section) chosenSleeve(r *web.Request) (sleeve, error) {
	name := r.Field("stack")
	if name == "" {
		return sleeve{}, web.Refuse(http.StatusBadRequest, "No stack is named. Choose one under Runs.")
	}
	dock, err := s.docks.Dock(r.Context(), r.Field("dock"))
	chosen := sleeve{dock, link.StackStatus{Name: name}}
	if i := slices.IndexFunc(dock.Status.Stacks, func(s link.StackStatus) bool { return s.Name == name }); i >= 0 {
		chosen.Stack = dock.Status.Stacks[i]
	}
	return chosen, err
}

func (s section) showList(r *web.Request, page listPage) error {
	list, err := s.docks.Runs(r.Context(), page.Dock.ID, link.RunsRequest{Stack: page.Stack.Name, Last: mostRuns})
	if page.Trouble, err = explain(page.Dock.Name, err); err != nil {
		return err
	}
	page.Runs = list.Runs
	return show(r, "list.html", page.Stack.Name, page)
}

func (s section) start(r *web.Request) error {
	chosen, err := s.chosenSleeve(r)
	if err != nil {
		return err
	}
	page := listPage{sleeve: chosen, Task: strings.ReplaceAll(r.Field("task"), "\r\n", "\n"), Ticket: r.Field("ticket")}
	if page.Ticket == "" {
		return web.Refuse(http.StatusBadRequest, "The form is incomplete. Reload the page and give the task again.")
	}
	if page.Task == "" {
		page.Refusal = &trouble{Title: "The task is empty", Fault: link.Fault{Message: "Say what the sleeve should do."}}
		return s.showList(r.Status(http.StatusUnprocessableEntity), page)
	}
	// The same form sent twice has one key, and so one run. An edited task is a new one.
	key := fmt.Sprintf("%.16x", sha256.Sum256([]byte(page.Ticket+"\n"+page.Task)))
	run, err := s.docks.StartRun(r.Context(), chosen.Dock.ID,
		link.StartRunRequest{Stack: chosen.Stack.Name, Task: page.Task, Key: key, By: r.Member.Email})
	if page.Refusal, err = explain(chosen.Dock.Name, err); err != nil {
		return err
	}
	if page.Refusal != nil {
		return s.showList(r.Status(page.Refusal.status), page)
	}
	if err := r.Audit("started run", runSubject(run, chosen.Dock)); err != nil {
		return err
	}
	return r.Redirect(runPath(chosen.Dock.ID, run.ID), "")
}

func runPath(dockID, run string) string { return "/runs/" + dockID + "/" + url.PathEscape(run) }

func runSubject(run link.Run, dock fleet.Dock) string {
	return fmt.Sprintf("%.64s of %.64s on %s", run.ID, run.Stack, dock.Name)
}
