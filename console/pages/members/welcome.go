package members

import (
	"errors"
	"net/http"

	"sleevedock/console/store"
	"sleevedock/console/web"
)

var linkTitles = map[store.LinkKind]string{
	store.LinkFirstOwner: "Set up your console",
	store.LinkInvitation: "Join the team",
	store.LinkReset:      "Choose a new password",
	store.LinkSignIn:     "Welcome back",
}

type welcomePage struct {
	Link                                 store.Link
	Name, Email                          string
	NameError, EmailError, PasswordError string
}

func (p welcomePage) AsksEmail() bool    { return p.Link.Kind == store.LinkFirstOwner }
func (p welcomePage) AsksName() bool     { return p.AsksEmail() || p.Link.Kind == store.LinkInvitation }
func (p welcomePage) AsksPassword() bool { return p.Link.Kind != store.LinkSignIn }

func (p welcomePage) render(r *web.Request) error {
	return r.Render(pages, "welcome.html", linkTitles[p.Link.Kind], p)
}

// showLink leaves the link unused, as chat programs and mail scanners fetch every link they see.
func (h handlers) showLink(r *web.Request) error {
	link, err := h.db.Link(r.Context(), r.PathValue("token"))
	if err != nil {
		return explainSpent(r, err)
	}
	return welcomePage{Link: link}.render(r)
}

func (h handlers) useLink(r *web.Request) error {
	link, err := h.db.Link(r.Context(), r.PathValue("token"))
	if err != nil {
		return explainSpent(r, err)
	}
	page := welcomePage{Link: link, Name: r.Field("name"), Email: r.Field("email")}
	signup, password := store.Signup{Name: page.Name}, r.PostFormValue("password")
	if page.AsksName() {
		page.NameError = checkName(page.Name)
	}
	if page.AsksEmail() {
		signup.Email, page.EmailError = readEmail(page.Email)
	}
	if page.AsksPassword() {
		page.PasswordError = checkPassword(password)
	}
	if page.NameError+page.EmailError+page.PasswordError != "" {
		return page.render(r.Status(http.StatusUnprocessableEntity))
	}
	if page.AsksPassword() {
		if signup.Password, err = store.HashPassword(r.Context(), password); err != nil {
			return err
		}
	}
	member, err := h.db.UseLink(r.Context(), r.PathValue("token"), signup)
	if err != nil {
		return explainSpent(r, err)
	}
	if err := h.admit(r, member); err != nil {
		return err
	}
	return r.Redirect("/", "")
}

func explainSpent(r *web.Request, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return r.Status(http.StatusGone).Render(pages, "spent.html", "This link no longer works", nil)
	}
	return err
}
