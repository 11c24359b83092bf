package servers

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
	"sleevedock/dock/spec/catalog"
	"sleevedock/internal/printable"
)

// What a card remembers of a test is bounded, whatever the server lists.
const (
	maxRemembered   = 1000
	longestToolName = 128
)

// A trial is one test of a connection. Only the names and costs of its tools are ever stored.
type trial struct {
	link.TestResult
	Card   card
	Stack  string // whose copy was tested; empty: the card itself
	Dock   string
	Server *spec.Server
}

// Offered counts the tools that the server's filters let through.
func (t trial) Offered() (sum cost) {
	for _, tool := range t.Tools {
		if t.Server.Offers(tool.Name) {
			sum.add(tool.Tokens)
		}
	}
	return sum
}

func (h handlers) test(r *web.Request) error {
	t, err := h.try(r, r.PathValue("id"), r.Field("stack"))
	if err != nil {
		return err
	}
	return r.Fragment(pages, "show.html", "trial", t)
}

// Test has a dock try the card of that id, as its page does, and returns the dock's name and answer.
func Test(r *web.Request, db *store.DB, docks *fleet.Fleet, id string) (string, link.TestResult, error) {
	t, err := handlers{db, docks}.try(r, id, "")
	return t.Dock, t.TestResult, err
}

func (h handlers) try(r *web.Request, id, stack string) (t trial, err error) {
	t.Stack = stack
	if t.Card, err = h.card(r, id); err != nil {
		return t, err
	}
	request, stacks, err := t.prepare()
	if err != nil {
		return t, err
	}
	dock, err := h.chooseDock(r.Context(), stacks)
	if err != nil {
		return t, err
	}
	t.Dock = dock.Name
	if t.TestResult, err = h.docks.Test(r.Context(), dock.ID, request); err != nil {
		t.Fault = faultOf(err)
	}
	if t.Fault != nil || t.Stack != "" {
		return t, nil
	}
	return t, h.db.SetServerTools(r.Context(), t.Card.ServerCard, remembered(t.Tools))
}

// prepare sets the trial's Server, and returns what to ask and the stacks whose docks to prefer.
func (t *trial) prepare() (link.TestRequest, []user, error) {
	request, stacks := link.TestRequest{Stack: "connection-test", Source: catalog.Source(t.Card.Entry), Server: t.Card.Name}, t.Card.Stacks
	if t.Stack != "" {
		i := slices.IndexFunc(stacks, func(saved user) bool { return saved.Name == t.Stack })
		if i < 0 {
			return request, nil, web.Refuse(http.StatusNotFound, "That stack no longer has this server.")
		}
		request.Stack, request.Source, stacks = t.Stack, []byte(stacks[i].flattened), stacks[i:i+1]
	}
	stack, problems := spec.Parse(request.Stack+".yaml", request.Source)
	if stack == nil {
		return request, nil, web.Refuse(http.StatusUnprocessableEntity, "Correct the server first: "+problems.String())
	}
	t.Server = &stack.Servers[slices.IndexFunc(stack.Servers, func(server spec.Server) bool { return strings.EqualFold(server.Name, request.Server) })]
	request.Server = t.Server.Name
	return request, stacks, nil
}

// chooseDock returns an online dock that runs one of the stacks, else the first that is online.
func (h handlers) chooseDock(ctx context.Context, stacks []user) (fleet.Dock, error) {
	docks, err := h.docks.Docks(ctx)
	if err != nil {
		return fleet.Dock{}, err
	}
	docks = slices.DeleteFunc(docks, func(dock fleet.Dock) bool { return !dock.Online })
	if len(docks) == 0 {
		return fleet.Dock{}, web.Refuse(http.StatusConflict, "No dock is online to run the test. Start one, or pair one on the Docks page.")
	}
	for _, stack := range stacks {
		if i := slices.IndexFunc(docks, func(dock fleet.Dock) bool { return slices.Contains(stack.Docks, dock.ID) }); i >= 0 {
			return docks[i], nil
		}
	}
	return docks[0], nil
}

// faultOf keeps a dock's words from the console's log, where a handler's error would go.
func faultOf(err error) *link.Fault {
	if fault, ok := errors.AsType[*link.Fault](err); ok {
		return fault
	}
	return &link.Fault{Message: "the dock did not answer: " + err.Error(), Remedy: "check on the Docks page that it is online, then test again"}
}

func remembered(tools []link.Tool) (kept []store.ServerTool) {
	for _, tool := range tools[:min(len(tools), maxRemembered)] {
		kept = append(kept, store.ServerTool{Name: printable.Shorten(printable.Line(tool.Name), longestToolName), Tokens: tool.Tokens})
	}
	return kept
}

// KeysToSet names the keys to set where the test failed for want of one, or because it was rejected.
// The dock's own remedy is for someone at its terminal.
func (t trial) KeysToSet() (names []string) {
	if t.Code == link.CodeKeyMissing || t.Code == link.CodeKeyRejected {
		for _, use := range t.Server.KeyUses() {
			if !slices.Contains(names, use.Key) {
				names = append(names, use.Key)
			}
		}
	}
	return names
}

// Rejected reports whether the keys are set, and the server turned them down.
func (t trial) Rejected() bool { return t.Code == link.CodeKeyRejected }
