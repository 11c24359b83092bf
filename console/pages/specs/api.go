package specs

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
)

// A Summary is a spec as GET /api/specs and GET /api/specs/NAME give it.
type Summary struct {
	Name    string      `json:"name"`
	Version int         `json:"version"`
	Author  string      `json:"author"`
	SavedAt time.Time   `json:"savedAt"`
	Source  string      `json:"source"`
	Docks   []DockState `json:"docks"`
}

// DockState is a spec on one of its docks.
type DockState struct {
	Name    string    `json:"name"`
	State   string    `json:"state"`   // the stack's, or offline, pending or refused
	Version int       `json:"version"` // the last that the dock reported
	Code    link.Code `json:"code,omitempty"`
}

// An ApplyRequest is the body of PUT /api/specs/NAME.
type ApplyRequest struct {
	Source string `json:"source"`
	// Docks names all that are to run it. With none it keeps its docks, or takes the only dock.
	Docks []string `json:"docks,omitempty"`
	// Base, if given, must be the newest version, or 0 for a spec that does not exist.
	Base *int `json:"base,omitempty"`
}

// Applied is the reply to an [ApplyRequest].
type Applied struct {
	Summary
	Changed     bool     `json:"changed"` // it made a version
	RemovedFrom []string `json:"removedFrom,omitempty"`
	// ReplacedEditBy is the author of the version before, if that was made in the console's editor.
	ReplacedEditBy string        `json:"replacedEditBy,omitempty"`
	Warnings       spec.Problems `json:"warnings,omitempty"`
}

func (r row) summary() Summary {
	summary := Summary{r.Name, r.Version, r.Author, r.SavedAt.UTC(), r.Source, []DockState{}}
	for _, s := range r.Standings {
		summary.Docks = append(summary.Docks, DockState{s.Dock.Name, s.State, s.Stack.Version, s.Stack.Code})
	}
	return summary
}

func (h handlers) apiList(r *web.Request) error {
	rows, err := h.rows(r.Context())
	if err != nil {
		return err
	}
	all := []Summary{}
	for _, row := range rows {
		all = append(all, row.summary())
	}
	return r.JSON(map[string][]Summary{"specs": all})
}

func (h handlers) apiShow(r *web.Request) error {
	page, err := h.overview(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return r.JSON(page.summary())
}

func (h handlers) apiDelete(r *web.Request) error {
	stored, err := h.db.Spec(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	if err := h.forget(r, stored.Name, stored.Version); err != nil {
		return err
	}
	return r.JSON(struct{}{})
}

func (h handlers) apiApply(r *web.Request) error {
	var request ApplyRequest
	if err := r.ReadJSON(&request); err != nil {
		return err
	}
	name, source := r.PathValue("name"), Text([]byte(request.Source))
	shares, err := h.db.Shares(r.Context())
	if err != nil {
		return err
	}
	parsed, problems := check(name, source, shares)
	if parsed == nil {
		return r.Status(http.StatusUnprocessableEntity).JSON(struct {
			Error    string        `json:"error"`
			Problems spec.Problems `json:"problems"`
		}{"The spec is not valid: " + problems.String(), problems})
	}
	was, err := h.overview(r.Context(), name)
	if errors.Is(err, store.ErrNotFound) {
		was.fleet, err = h.docks.Docks(r.Context())
	}
	if err != nil {
		return err
	}
	change, err := placementOn(request.Docks, was.Docks, was.fleet)
	if err != nil {
		return err
	}
	if request.Base == nil {
		request.Base = &was.Version
	}
	if change.Version, err = h.save(r, store.SpecVersion{Name: name, Source: source, ByAPI: true}, *request.Base); err != nil {
		return refusal(err)
	}
	if _, err := h.place(r, name, change); err != nil {
		return err
	}
	now, err := h.overview(r.Context(), name)
	if err != nil {
		return err
	}
	reply := Applied{Summary: now.summary(), Changed: change.Version != was.Version, Warnings: problems}
	if reply.Changed && !was.ByAPI {
		reply.ReplacedEditBy = was.Author
	}
	for _, s := range was.Standings {
		if !slices.Contains(now.Docks, s.Dock.ID) {
			reply.RemovedFrom = append(reply.RemovedFrom, s.Dock.Name)
		}
	}
	return r.JSON(reply)
}

// placementOn moves a spec from the docks that it has, by id, to those that are wanted, by name.
func placementOn(wanted, has []string, docks []fleet.Dock) (change store.Placement, err error) {
	var names []string
	for _, dock := range docks {
		names = append(names, dock.Name)
	}
	switch {
	case len(docks) == 0:
		return change, web.Refuse(http.StatusConflict, "The console has no dock to apply it to. Pair one on its Docks page.")
	case len(wanted) == 0 && len(has) > 0:
		return change, nil
	case len(wanted) == 0 && len(docks) == 1:
		wanted = names
	case len(wanted) == 0:
		return change, web.Refuse(http.StatusUnprocessableEntity, "It is on no dock yet, so choose with --dock from: "+strings.Join(names, ", ")+".")
	}
	for _, name := range wanted {
		i := slices.Index(names, name)
		if i < 0 {
			return change, web.Refuse(http.StatusUnprocessableEntity, fmt.Sprintf("No dock is named %q. The docks are: %s.", name, strings.Join(names, ", ")))
		}
		change.Add = append(change.Add, docks[i].ID)
	}
	change.Remove = without(has, change.Add)
	return change, nil
}
