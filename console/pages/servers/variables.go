package servers

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"sleevedock/console/flat"
	"sleevedock/console/pages/keys"
	"sleevedock/console/sharing"
	"sleevedock/console/web"
)

// variablesPage is the shared variables, and the form for one of them.
type variablesPage struct {
	All     []flat.Variable
	Ring    keys.Ring
	Typed   flat.Variable
	Choice  choice
	Refusal string
}

// variables fills the form with the variable that the query names, if any.
func (h handlers) variables(r *web.Request) error {
	page := variablesPage{Choice: choiceOf(nil)}
	page.Choice.Scope = oneProject
	return h.renderVariables(r, page)
}

func (h handlers) renderVariables(r *web.Request, page variablesPage) error {
	shares, err := h.db.Shares(r.Context())
	if err != nil {
		return err
	}
	if page.Ring, err = keys.ReadRing(r.Context(), h.db); err != nil {
		return err
	}
	page.All = shares.Variables
	if i := slices.IndexFunc(page.All, func(v flat.Variable) bool { return v.Name == r.Field("edit") && v.Project == r.Field("project") }); i >= 0 {
		page.Typed, page.Choice = page.All[i], choiceOf(&page.All[i].Rule)
	}
	return r.Render(pages, "variables.html", "Shared variables", page)
}

func (h handlers) setVariable(r *web.Request) error {
	page := variablesPage{Choice: readChoice(r), Typed: flat.Variable{
		Name: r.Field("name"), Value: r.Field("value"), Key: r.Field("key"),
		Servers: strings.Fields(strings.ReplaceAll(r.Field("servers"), ",", " ")),
	}}
	if page.Choice.Scope != everyProject {
		page.Choice.Scope = oneProject
	}
	page.Typed.Rule = *page.Choice.rule()
	err := h.as(r).SetVariable(r.Context(), page.Typed)
	if refusal, ok := errors.AsType[*sharing.Refusal](err); ok {
		page.Refusal = refusal.Message
		return h.renderVariables(r.Status(refusal.Status), page)
	}
	if err != nil {
		return err
	}
	return r.Redirect("/mcp/variables", "Shared "+page.Typed.Name+". "+reachesDocks)
}

func (h handlers) removeVariable(r *web.Request) error {
	if r.Field("name") == "" {
		return web.Refuse(http.StatusBadRequest, "Say which variable to remove.")
	}
	if err := h.as(r).RemoveVariable(r.Context(), r.Field("project"), r.Field("name")); err != nil {
		return Refused(err)
	}
	return r.Redirect("/mcp/variables", "Removed "+r.Field("name")+". "+reachesDocks)
}
