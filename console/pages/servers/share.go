package servers

import (
	"errors"
	"net/http"

	"sleevedock/console/flat"
	"sleevedock/console/sharing"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/spec"
)

const reachesDocks = "Docks take the change between runs."

// With whom something is shared. Anything else is with nobody.
const (
	oneProject   = "project"
	everyProject = "organization"
)

// A choice is a rule as the form holds it.
type choice struct {
	flat.Rule
	Scope string
}

func choiceOf(rule *flat.Rule) choice {
	switch {
	case rule == nil:
		return choice{Rule: flat.Rule{Roles: spec.Roles(), On: true}}
	case rule.Project == "":
		return choice{*rule, everyProject}
	}
	return choice{*rule, oneProject}
}

func readChoice(r *web.Request) choice {
	if !r.PostForm.Has("scope") {
		return choiceOf(nil)
	}
	return choice{flat.Rule{Project: r.Field("project"), Roles: r.PostForm["role"], On: r.Field("on") != ""}, r.Field("scope")}
}

// rule returns nil for what is not shared.
func (c choice) rule() *flat.Rule {
	switch {
	case c.Scope == everyProject:
		c.Project = ""
	case c.Scope != oneProject:
		return nil
	case c.Project == "":
		c.Project = " " // to be refused as a name, and not taken for every project
	}
	return &c.Rule
}

func (h handlers) as(r *web.Request) sharing.Actor { return sharing.As(r.Member, h.db, h.docks) }

// Refused makes an error of [sharing.Actor] one that the site shows.
func Refused(err error) error {
	if refusal, ok := errors.AsType[*sharing.Refusal](err); ok {
		return web.Refuse(refusal.Status, refusal.Message)
	}
	if errors.Is(err, store.ErrConflict) {
		return web.Refuse(http.StatusConflict, "Someone changed this server after you opened it, so it was not removed or changed. Go back and reload it.")
	}
	return err
}

func (h handlers) share(r *web.Request) error {
	was, err := h.seen(r)
	if err != nil {
		return err
	}
	chosen, now := readChoice(r), was
	now.Sharing = chosen.rule()
	err = h.as(r).UpdateServer(r.Context(), was, now)
	if errors.Is(err, store.ErrServerName) {
		err = &sharing.Refusal{Status: http.StatusConflict, Message: "Another card named " + was.Name + " is there already. Change or remove that one."}
	}
	if refusal, ok := errors.AsType[*sharing.Refusal](err); ok {
		c, err := h.card(r, was.ID)
		if err != nil {
			return err
		}
		c.Choice, c.Refusal = chosen, refusal.Message
		return r.Status(refusal.Status).Render(pages, "show.html", c.Name, c)
	}
	switch {
	case err != nil:
		return Refused(err)
	case now.Sharing == nil:
		return r.Redirect("/mcp/"+was.ID, was.Name+" is not shared. "+reachesDocks)
	}
	return r.Redirect("/mcp/"+was.ID, "Shared with "+sharing.Describe(*now.Sharing)+". "+reachesDocks)
}

func (h handlers) switchOwnServers(r *web.Request) error {
	allowed, news := r.Field("allowed") == "true", "Own servers are off. "
	if err := h.as(r).AllowOwnServers(r.Context(), allowed); err != nil {
		return Refused(err)
	}
	if allowed {
		news = "Own servers are allowed. "
	}
	return r.Redirect("/mcp", news+reachesDocks)
}
