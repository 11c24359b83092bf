package servers

import (
	"context"
	"errors"
	"net/http"
	"slices"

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
	c, err := h.card(r)
	if err != nil {
		return err
	}
	t := trial{Card: c, Stack: r.Field("stack")}
	request, stacks, err := t.prepare()
	if err != nil {
		return err
	}
	dock, err := h.chooseDock(r.Context(), stacks)
	if err != nil {
		return err
	}
	t.Dock = dock.Name
	if t.TestResult, err = h.docks.Test(r.Context(), dock.ID, request); err != nil {
		t.Fault = faultOf(err)
	}
	if t.Fault == nil && t.Stack == "" {
		if err := h.db.SetServerTools(r.Context(), c.ServerCard, remembered(t.Tools)); err != nil {
			return err
		}
	}
	return r.Fragment(pages, "show.html", "trial", t)
}

// prepare sets the trial's Server, and returns what to ask and the stacks whose docks to prefer.
func (t *trial) prepare() (link.TestRequest, []store.Spec, error) {
	request, stacks := link.TestRequest{Stack: "connection-test", Source: catalog.Source(t.Card.Entry), Server: t.Card.Name}, t.Card.Stacks
	if t.Stack != "" {
		i := slices.IndexFunc(stacks, func(saved store.Spec) bool { return saved.Name == t.Stack })
		if i < 0 {
			return request, nil, web.Refuse(http.StatusNotFound, "That stack no longer has this server.")
		}
		request.Stack, request.Source, stacks = t.Stack, []byte(stacks[i].Source), stacks[i:i+1]
	}
	stack, problems := spec.Parse(request.Stack+".yaml", request.Source)
	if stack == nil {
		return request, nil, web.Refuse(http.StatusUnprocessableEntity, "Correct the server first: "+problems.String())
	}
	t.Server = &stack.Servers[slices.IndexFunc(stack.Servers, func(server spec.Server) bool { return server.Name == request.Server })]
	return request, stacks, nil
}

// chooseDock returns an online dock that runs one of the stacks, else the first that is online.
func (h handlers) chooseDock(ctx context.Context, stacks []store.Spec) (fleet.Dock, error) {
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
