// Package members serves the pages about people: signing in, one-time links, the team and its
// invitations, each member's own account and API keys, and the audit log. [Register] adds them
// to a site.
package members

import (
	"embed"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
)

//go:embed *.html
var files embed.FS

//go:embed members.css
var styles []byte

var pages = web.Templates(files)

var roles = []store.Role{store.Viewer, store.Architect, store.Owner}

type handlers struct {
	db      *store.DB
	guesses *guessLimits
}

// Register adds the routes.
func Register(site *web.Site, db *store.DB, _ *fleet.Fleet) {
	h := handlers{db, newGuessLimits()}
	site.Asset("members.css", styles)
	site.Handle("GET /signin", store.Public, h.showSignIn)
	site.Handle("POST /signin", store.Public, h.signIn)
	site.Handle("POST /signout", store.Public, h.signOut)
	site.Handle("GET /welcome/{token}", store.Public, h.showLink)
	site.Handle("POST /welcome/{token}", store.Public, h.useLink)

	site.Handle("GET /account", store.Viewer, func(r *web.Request) error { return h.showAccount(r, accountPage{}) })
	site.Handle("POST /account/password", store.Viewer, h.changePassword)
	site.Handle("POST /account/keys", store.Viewer, h.makeKey)
	site.Handle("POST /account/keys/{id}/revoke", store.Viewer, h.revokeKey)

	site.Handle("GET /members", store.Owner, func(r *web.Request) error { return h.showTeam(r, teamPage{Role: store.Viewer}) })
	site.Handle("POST /members/invite", store.Owner, h.invite)
	site.Handle("POST /members/invitations/{id}/revoke", store.Owner, h.revokeInvitation)
	site.Handle("POST /members/{id}/role", store.Owner, h.setRole)
	site.Handle("POST /members/{id}/reset", store.Owner, h.resetPassword)
	site.Handle("POST /members/{id}/remove", store.Owner, h.remove)
	site.Handle("GET /audit", store.Owner, h.showAudit)
}

type teamPage struct {
	Me          store.Member
	Members     []store.Member
	Invitations []store.Link
	Roles       []store.Role

	Email, EmailError string // the invitation form
	Role              store.Role

	Made    store.Link // shown this once
	MadeURL string
}

func (h handlers) showTeam(r *web.Request, page teamPage) (err error) {
	page.Me, page.Roles = r.Member, roles
	if page.Members, err = h.db.Members(r.Context()); err != nil {
		return err
	}
	if page.Invitations, err = h.db.Invitations(r.Context()); err != nil {
		return err
	}
	return r.Render(pages, "members.html", "Members", page)
}

func (h handlers) handOver(r *web.Request, link store.Link) error {
	return h.showTeam(r, teamPage{Role: store.Viewer, Made: link, MadeURL: r.Link(link.Path())})
}

func chosenRole(r *web.Request) (store.Role, error) {
	i := slices.IndexFunc(roles, func(role store.Role) bool { return role.String() == r.Field("role") })
	if i < 0 {
		return 0, web.Refuse(http.StatusUnprocessableEntity, "Choose a role: Viewer, Architect or Owner.")
	}
	return roles[i], nil
}

func (h handlers) invite(r *web.Request) error {
	role, err := chosenRole(r)
	if err != nil {
		return err
	}
	refuse := func(why string) error {
		return h.showTeam(r.Status(http.StatusUnprocessableEntity), teamPage{Email: r.Field("email"), EmailError: why, Role: role})
	}
	email, fault := readEmail(r.Field("email"))
	if fault != "" {
		return refuse(fault)
	}
	link, err := h.db.Invite(r.Context(), r.Member, email, role)
	if errors.Is(err, store.ErrConflict) {
		return refuse("That person is already a member. Change their role or reset their password in the list.")
	}
	if err != nil {
		return err
	}
	if err := r.Audit("invited", fmt.Sprintf("%s as %s", link.Email, role)); err != nil {
		return err
	}
	return h.handOver(r, link)
}

func (h handlers) revokeInvitation(r *web.Request) error {
	email, err := h.db.RevokeInvitation(r.Context(), r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) {
		return web.Refuse(http.StatusNotFound, "That invitation has been accepted, replaced or revoked. The Members page shows which.")
	}
	if err != nil {
		return err
	}
	if err := r.Audit("revoked the invitation for", email); err != nil {
		return err
	}
	return r.Redirect("/members", "The invitation for "+email+" no longer works.")
}

func (h handlers) setRole(r *web.Request) error {
	role, err := chosenRole(r)
	if err != nil {
		return err
	}
	member, err := h.db.MemberByID(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if role == member.Role {
		return r.Redirect("/members", "")
	}
	if err := h.db.SetRole(r.Context(), member.ID, role); err != nil {
		return explainLastOwner(err)
	}
	if err := r.Audit("changed the role of", fmt.Sprintf("%s from %s to %s", member.Email, member.Role, role)); err != nil {
		return err
	}
	if member.ID == r.Member.ID {
		return r.Redirect("/", fmt.Sprintf("Your role is now %s.", role))
	}
	return r.Redirect("/members", fmt.Sprintf("%s now has the %s role.", member.Name, role))
}

func (h handlers) remove(r *web.Request) error {
	member, err := h.db.MemberByID(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := h.db.RemoveMember(r.Context(), member.ID); err != nil {
		return explainLastOwner(err)
	}
	if err := r.Audit("removed member", member.Email); err != nil {
		return err
	}
	return r.Redirect("/members", member.Name+" is no longer a member.")
}

func explainLastOwner(err error) error {
	if errors.Is(err, store.ErrLastOwner) {
		return web.Refuse(http.StatusConflict, "You are the only owner, and a console needs one. Make someone else an owner first.")
	}
	return err
}

func (h handlers) resetPassword(r *web.Request) error {
	member, err := h.db.MemberByID(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if member.ID == r.Member.ID {
		return web.Refuse(http.StatusConflict, "Change your own password on your Account page.")
	}
	link, err := h.db.ResetPassword(r.Context(), r.Member, member.Email)
	if err != nil {
		return err
	}
	return h.handOver(r, link)
}
