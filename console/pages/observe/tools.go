package observe

import (
	"errors"
	"time"

	"sleevedock/console/store"
	"sleevedock/console/web"
)

const (
	mostPlotted = 5
	mostListed  = 200
	mostGaps    = 1000
)

type toolsPage struct {
	view
	Total    store.Tally
	Tools    []store.ToolTally
	Unlisted int
	Figures  []figure
	Gaps     int
}

// A figure is one tool's calls over the window.
type figure struct {
	store.ToolTally
	Steps []step
	Plots []plot
}

// A step is one bar's worth of time.
type step struct {
	store.Tally
	At  time.Time
	Gap bool
}

func (p toolsPage) ErrorPercent() float64 {
	return 100 * float64(p.Total.Errors) / float64(p.Total.Calls)
}

func (s section) tools(r *web.Request) error {
	v, err := s.view(r)
	if err != nil {
		return err
	}
	v.Live = v.Window == windows[0] // longer steps hardly move while someone watches
	tools, toolsErr := s.db.ToolTallies(r.Context(), v.CallFilter)
	gaps, gapsErr := s.db.Gaps(r.Context(), v.CallFilter, store.Position{}, mostGaps)
	if err := errors.Join(toolsErr, gapsErr); err != nil {
		return err
	}
	listed := min(len(tools), mostListed)
	page := toolsPage{view: v, Tools: tools[:listed], Unlisted: len(tools) - listed, Gaps: len(gaps)}
	for _, tool := range tools {
		page.Total.Add(tool.Tally)
		// A call to a tool that does not exist has no names, and an empty filter would select every tool.
		if len(page.Figures) == mostPlotted || tool.Server == "" || tool.Tool == "" {
			continue
		}
		filter := v.CallFilter
		filter.Server, filter.Tool = tool.Server, tool.Tool
		tallies, err := s.db.Tallies(r.Context(), filter, v.Window.step, v.Window.steps)
		if err != nil {
			return err
		}
		steps := v.steps(tallies, gaps)
		page.Figures = append(page.Figures, figure{tool, steps, plots(steps, v.Window)})
	}
	return show(r, "tools.html", page)
}

func (s selection) steps(tallies []store.Tally, gaps []store.Gap) []step {
	steps := make([]step, len(tallies))
	for i, tally := range tallies {
		steps[i] = step{Tally: tally, At: s.Since.Add(s.Window.step * time.Duration(i))}
	}
	for _, gap := range gaps {
		steps[min(int(gap.At.Sub(s.Since)/s.Window.step), len(steps)-1)].Gap = true
	}
	return steps
}
