package observe

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"sleevedock/console/store"
	"sleevedock/console/web"
)

const pageSize = 50

// A row is a call or a gap.
type row struct {
	store.Position
	Call *store.Call
	Gap  *store.Gap
}

type callsPage struct {
	view
	Rows  []row
	Older string // the next page's position, if there is one
}

func (s section) calls(r *web.Request) error {
	v, err := s.view(r)
	if err != nil {
		return err
	}
	before, err := parsePosition(r.Field("before"))
	if err != nil {
		return web.Refuse(http.StatusBadRequest, "The address has a damaged “before”. Remove it to see the newest calls.")
	}
	calls, callsErr := s.db.Calls(r.Context(), v.CallFilter, before, pageSize+1)
	gaps, gapsErr := s.db.Gaps(r.Context(), v.CallFilter, before, pageSize+1)
	if err := errors.Join(callsErr, gapsErr); err != nil {
		return err
	}
	v.Live = before == store.Position{}
	page := callsPage{view: v, Rows: newestFirst(calls, gaps)}
	if len(page.Rows) > pageSize {
		page.Rows = page.Rows[:pageSize]
		last := page.Rows[pageSize-1]
		page.Older = fmt.Sprintf(positionLayout, last.At.UnixMicro(), last.Seq, last.DockID)
	}
	return show(r, "calls.html", page)
}

func newestFirst(calls []store.Call, gaps []store.Gap) (rows []row) {
	for _, call := range calls {
		rows = append(rows, row{Position: call.Position, Call: &call})
	}
	for _, gap := range gaps {
		rows = append(rows, row{Position: gap.Position, Gap: &gap})
	}
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(b.At.Compare(a.At), strings.Compare(b.DockID, a.DockID), cmp.Compare(b.Seq, a.Seq))
	})
	return rows
}

// A page begins at a position and not at a count, so new calls never push a row onto the next page.
const positionLayout = "%d.%d.%s"

func parsePosition(text string) (p store.Position, err error) {
	if text == "" {
		return p, nil
	}
	var at int64
	_, err = fmt.Sscanf(text, positionLayout, &at, &p.Seq, &p.DockID)
	p.At = time.UnixMicro(at)
	return p, err
}
