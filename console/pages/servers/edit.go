package servers

import (
	"errors"
	"net/http"
	"strconv"

	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

var nameTaken = spec.Problem{Field: "name", Message: "another server has this name", Remedy: "choose a different one"}

func (d draft) render(r *web.Request, status int) error {
	title := "Add a server"
	if d.ID != "" {
		title = "Edit " + d.Name
	}
	return r.Status(status).Render(pages, "form.html", title, d)
}

func (h handlers) newForm(r *web.Request) error {
	return draft{Kind: kindOf(r, asRemote)}.render(r, http.StatusOK)
}

func (h handlers) add(r *web.Request) error {
	d := readDraft(r)
	if !d.check() {
		return d.render(r, http.StatusUnprocessableEntity)
	}
	id, err := h.db.AddServer(r.Context(), d.ServerCard)
	if errors.Is(err, store.ErrServerName) {
		d.Problems = spec.Problems{nameTaken}
		return d.render(r, http.StatusConflict)
	}
	if err != nil {
		return err
	}
	if err := r.Audit("added server", d.Name); err != nil {
		return err
	}
	return r.Redirect("/mcp/"+id, "Added "+d.Name+".")
}

func (h handlers) editForm(r *web.Request) error {
	stored, err := h.db.Server(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return draft{ServerCard: stored, Kind: asYAML}.render(r, http.StatusOK)
}

// revision is the one that the form was made from. Zero matches none.
func revision(r *web.Request) int {
	number, _ := strconv.Atoi(r.Field("revision"))
	return number
}

func (h handlers) update(r *web.Request) error {
	d := draft{Kind: asYAML}
	d.ID, d.Name, d.Revision, d.Entry = r.PathValue("id"), "the server", revision(r), r.FormValue("entry")
	if !d.check() {
		return d.render(r, http.StatusUnprocessableEntity)
	}
	switch err := h.db.UpdateServer(r.Context(), d.ServerCard); {
	case errors.Is(err, store.ErrServerName):
		d.Problems = spec.Problems{nameTaken}
		return d.render(r, http.StatusConflict)
	case errors.Is(err, store.ErrConflict):
		return h.showConflict(r, d)
	case err != nil:
		return err
	}
	if err := r.Audit("edited server", d.Name); err != nil {
		return err
	}
	return r.Redirect("/mcp/"+d.ID, "Saved "+d.Name+". Specs keep their own copies until you update them.")
}

// showConflict hands the text back beside what is stored now. Saving again is then a choice.
func (h handlers) showConflict(r *web.Request, d draft) error {
	switch newer, err := h.db.Server(r.Context(), d.ID); {
	case errors.Is(err, store.ErrNotFound):
		d.ID, d.Problems = "", spec.Problems{{Message: "someone removed this server while you were editing it", Remedy: "add it again if it is still wanted"}}
	case err != nil:
		return err
	default:
		d.Newer, d.Revision = &newer, newer.Revision
	}
	return d.render(r, http.StatusConflict)
}

func (h handlers) remove(r *web.Request) error {
	stored, err := h.db.Server(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	err = h.db.RemoveServer(r.Context(), stored.ID, revision(r))
	if errors.Is(err, store.ErrConflict) {
		return web.Refuse(http.StatusConflict, "Someone changed this server after you opened it, so it was not removed. Go back and reload it.")
	}
	if err != nil {
		return err
	}
	if err := r.Audit("removed server", stored.Name); err != nil {
		return err
	}
	return r.Redirect("/mcp", "Removed "+stored.Name+". Specs keep their own copies.")
}
