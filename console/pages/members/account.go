package members

import (
	"errors"
	"net/http"

	"sleevedock/console/store"
	"sleevedock/console/web"
)

type accountPage struct {
	Me   store.Member
	Keys []store.APIKey

	CurrentError, PasswordError string // the password form
	KeyName, KeyError           string // the key form
	Writes                      bool

	MadeName, MadeKey string // shown this once
}

func (h handlers) showAccount(r *web.Request, page accountPage) (err error) {
	page.Me = r.Member
	if page.Keys, err = h.db.APIKeys(r.Context(), r.Member); err != nil {
		return err
	}
	return r.Render(pages, "account.html", "Account", page)
}

func (h handlers) changePassword(r *web.Request) error {
	password := r.PostFormValue("password")
	if fault := checkPassword(password); fault != "" {
		return h.showAccount(r.Status(http.StatusUnprocessableEntity), accountPage{PasswordError: fault})
	}
	member, fault, err := h.guess(r, h.guesses.member(r.Member.ID), r.Member.Email, r.PostFormValue("current"), "That is not your current password.")
	if err != nil {
		return err
	}
	if fault != "" {
		return h.showAccount(r, accountPage{CurrentError: fault})
	}
	hash, err := store.HashPassword(r.Context(), password)
	if err != nil {
		return err
	}
	if member, err = h.db.SetPassword(r.Context(), member, hash); err != nil {
		return err
	}
	if err := r.Audit("changed their password", ""); err != nil {
		return err
	}
	if err := h.admit(r, member); err != nil {
		return err
	}
	return r.Redirect("/account", "Your password is changed, and your other browsers are signed out.")
}

func (h handlers) makeKey(r *web.Request) error {
	name, writes := r.Field("name"), r.Field("access") == "role"
	refuse := func(why string) error {
		return h.showAccount(r.Status(http.StatusUnprocessableEntity), accountPage{KeyName: name, KeyError: why, Writes: writes})
	}
	if fault := checkName(name); fault != "" {
		return refuse(fault)
	}
	token, err := h.db.NewAPIKey(r.Context(), r.Member, name, !writes)
	if errors.Is(err, store.ErrConflict) {
		return refuse("You have a key of that name. Choose another, or revoke it first.")
	}
	if err != nil {
		return err
	}
	action := "made read-only API key"
	if writes {
		action = "made API key"
	}
	if err := r.Audit(action, name); err != nil {
		return err
	}
	return h.showAccount(r, accountPage{MadeName: name, MadeKey: token})
}

func (h handlers) revokeKey(r *web.Request) error {
	name, err := h.db.RevokeAPIKey(r.Context(), r.Member, r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := r.Audit("revoked API key", name); err != nil {
		return err
	}
	return r.Redirect("/account", "The key "+name+" no longer works.")
}
