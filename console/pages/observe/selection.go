package observe

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

// A window is a range of time that ends now, cut into the steps of a plot.
type window struct {
	Name, Label, StepLabel string
	step                   time.Duration
	steps                  int
	tickLayout             string
}

// windows has the default first.
var windows = []window{
	{"1h", "Last hour", "minute", time.Minute, 60, "15:04"},
	{"15m", "Last 15 minutes", "minute", time.Minute, 15, "15:04"},
	{"24h", "Last 24 hours", "hour", time.Hour, 24, "15:04"},
	{"7d", "Last 7 days", "6 hours", 6 * time.Hour, 28, "Jan 2"},
	{"14d", "Last 14 days", "12 hours", 12 * time.Hour, 28, "Jan 2"},
}

// A selection is what the filters in a URL ask for.
type selection struct {
	store.CallFilter
	Window window
}

func readSelection(r *web.Request, now time.Time) (selection, error) {
	name := cmp.Or(r.Field("range"), windows[0].Name)
	i := slices.IndexFunc(windows, func(w window) bool { return w.Name == name })
	if i < 0 {
		return selection{}, web.Refuse(http.StatusBadRequest, "The range in the address must be 15m, 1h, 24h, 7d or 14d.")
	}
	w := windows[i]
	return selection{Window: w, CallFilter: store.CallFilter{
		Since:  now.UTC().Truncate(w.step).Add(-w.step * time.Duration(w.steps-1)),
		DockID: r.Field("dock"), Stack: r.FormValue("stack"), Server: r.FormValue("server"),
		Tool: r.FormValue("tool"), Outcome: r.Field("outcome"),
	}}, nil
}

// Filtered reports whether anything but the time is narrowed.
func (s selection) Filtered() bool { return s.CallFilter != store.CallFilter{Since: s.Since} }

// Link is a page's address with these filters, changed by pairs of a name and a value.
func (s selection) Link(path string, changes ...string) string {
	pairs := []string{"dock", s.DockID, "stack", s.Stack, "server", s.Server, "tool", s.Tool, "outcome", s.Outcome}
	if s.Window != windows[0] {
		pairs = append(pairs, "range", s.Window.Name)
	}
	query := url.Values{}
	for pair := range slices.Chunk(append(pairs, changes...), 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// A menu is one filter's choices.
type menu struct {
	Name, Label, Chosen string
	Options             []option
}

type option struct{ Value, Label string }

func (s selection) menus(docks []fleet.Dock, dockNames map[string]string, names store.CallNames) []menu {
	var dockIDs, outcomes []string
	for _, dock := range docks {
		dockIDs = append(dockIDs, dock.ID)
	}
	for _, outcome := range append(slices.Clone(store.Outcomes), store.Running, store.Waiting, store.Unreported) {
		outcomes = append(outcomes, string(outcome))
	}
	ranges := menu{Name: "range", Label: "Time", Chosen: s.Window.Name}
	for _, w := range windows {
		ranges.Options = append(ranges.Options, option{w.Name, w.Label})
	}
	asItIs := func(name string) string { return name }
	return []menu{
		ranges,
		newMenu("Dock", s.DockID, dockIDs, func(id string) string { return cmp.Or(dockNames[id], id) }),
		newMenu("Stack", s.Stack, names.Stacks, asItIs),
		newMenu("Server", s.Server, names.Servers, asItIs),
		newMenu("Tool", s.Tool, names.Tools, asItIs),
		newMenu("Outcome", s.Outcome, outcomes, strings.NewReplacer("_", " ").Replace),
	}
}

// newMenu offers the chosen value even if nothing in the window has it.
func newMenu(title, chosen string, values []string, label func(string) string) menu {
	m := menu{Name: strings.ToLower(title), Label: title, Chosen: chosen, Options: []option{{"", "All"}}}
	if !slices.Contains(values, chosen) {
		values = append(values, chosen)
	}
	for _, value := range values {
		if value != "" {
			m.Options = append(m.Options, option{value, label(value)})
		}
	}
	return m
}
