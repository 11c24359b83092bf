package servers

import (
	"errors"
	"net/http"
	"strconv"

	"sleevedock/console/flat"
	"sleevedock/console/sharing"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

var nameTaken = spec.Problem{Field: "name", Message: "another server has this name", Remedy: "choose a different one, or share this one with a project to replace the other there"}

func (d draft) render(r *web.Request, status int) error {
	title := "Add a server"
	if d.ID != "" {
		title = "Edit " + d.Name
	}
	return r.Status(status).Render(pages, "form.html", title, d)
}

func (h handlers) newForm(r *web.Request) error {
	d := draft{Kind: kindOf(r, asRemote)}
	if id := r.Field("replace"); id != "" {
		replaced, err := h.db.Server(r.Context(), id)
		if err != nil {
			return err
		}
		d.Kind, d.Entry, d.Catalog = asYAML, replaced.Entry, replaced.Catalog
		d.Choice = choice{Scope: oneProject, Rule: flat.Rule{Roles: replaced.Rule().Roles, On: true}}
	} else {
		d.Choice = choiceOf(nil)
	}
	return d.render(r, http.StatusOK)
}

func (h handlers) add(r *web.Request) error {
	d := readDraft(r)
	if !d.check() {
		return d.render(r, http.StatusUnprocessableEntity)
	}
	id, err := h.as(r).AddServer(r.Context(), d.ServerCard)
	if err != nil {
		return d.refuse(r, err)
	}
	return r.Redirect("/mcp/"+id, "Added "+d.Name+".")
}

// refuse hands back what was typed, if the error is one that the member can mend.
func (d draft) refuse(r *web.Request, err error) error {
	if refusal, ok := errors.AsType[*sharing.Refusal](err); ok {
		d.Refusal = refusal.Message
		return d.render(r, refusal.Status)
	}
	if errors.Is(err, store.ErrServerName) {
		d.Problems = spec.Problems{nameTaken}
		return d.render(r, http.StatusConflict)
	}
	return err
}

func (h handlers) editForm(r *web.Request) error {
	stored, err := h.db.Server(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := h.as(r).May(stored.Sharing); err != nil {
		return Refused(err)
	}
	return draft{ServerCard: stored, Kind: asYAML}.render(r, http.StatusOK)
}

// seen returns the stored card, with the revision that the form was made from. Zero matches none.
func (h handlers) seen(r *web.Request) (store.ServerCard, error) {
	stored, err := h.db.Server(r.Context(), r.PathValue("id"))
	stored.Revision, _ = strconv.Atoi(r.Field("revision"))
	return stored, err
}

func (h handlers) update(r *web.Request) error {
	was, err := h.seen(r)
	if err != nil && !errors.Is(err, store.ErrNotFound) { // what was typed outlives the card
		return err
	}
	d := draft{ServerCard: was, Kind: asYAML}
	d.Choice = choiceOf(was.Sharing)
	d.ID, d.Name, d.Entry = r.PathValue("id"), "the server", r.FormValue("entry")
	if !d.check() {
		return d.render(r, http.StatusUnprocessableEntity)
	}
	switch err := h.as(r).UpdateServer(r.Context(), was, d.ServerCard); {
	case errors.Is(err, store.ErrConflict):
		return h.showConflict(r, d)
	case err != nil:
		return d.refuse(r, err)
	case was.Sharing != nil:
		return r.Redirect("/mcp/"+d.ID, "Saved "+d.Name+". "+reachesDocks)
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
	was, err := h.seen(r)
	if err != nil {
		return err
	}
	if err := h.as(r).RemoveServer(r.Context(), was); err != nil {
		return Refused(err)
	}
	return r.Redirect("/mcp", "Removed "+was.Name+". Specs keep their own copies.")
}
