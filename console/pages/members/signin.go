package members

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"sleevedock/console/store"
	"sleevedock/console/web"
)

const browserCookie = "browser"

type signInPage struct{ Email, Next, Error string }

func (h handlers) showSignIn(r *web.Request) error {
	if r.Can(store.Viewer) {
		return r.Redirect(r.Next(), "")
	}
	return r.Render(pages, "signin.html", "Sign in", signInPage{Next: r.Next()})
}

func (h handlers) signIn(r *web.Request) error {
	email, _ := readEmail(r.Field("email")) // a malformed address is one more that has no account
	tallies := h.guesses.stranger(email, r.ClientIP())
	switch last, err := h.db.MemberForBrowser(r.Context(), r.Recall(browserCookie)); {
	case err == nil && last.Email == email:
		tallies = h.guesses.member(last.ID)
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	}
	member, fault, err := h.guess(r, tallies, email, r.PostFormValue("password"), "Wrong email address or password.")
	if err != nil {
		return err
	}
	if fault != "" {
		return r.Render(pages, "signin.html", "Sign in", signInPage{Email: r.Field("email"), Next: r.Next(), Error: fault})
	}
	if err := h.admit(r, member); err != nil {
		return err
	}
	if err := r.Audit("signed in", "from "+r.ClientIP()); err != nil {
		return err
	}
	return r.Redirect(r.Next(), "")
}

// guess checks a password under the limits. With a fault, it has set the reply's status.
func (h handlers) guess(r *web.Request, tallies []tally, email, password, ifWrong string) (member store.Member, fault string, err error) {
	if wait := h.guesses.take(tallies); wait > 0 {
		seconds := int(wait/time.Second) + 1
		r.Status(http.StatusTooManyRequests).Writer.Header().Set("Retry-After", strconv.Itoa(seconds))
		return member, fmt.Sprintf("Too many wrong passwords. Try again in %d s.", seconds), nil
	}
	member, err = h.db.CheckPassword(r.Context(), email, password)
	if errors.Is(err, store.ErrWrongPassword) {
		r.Status(http.StatusUnprocessableEntity)
		return member, ifWrong, nil
	}
	if err == nil {
		h.guesses.giveBack(tallies)
	}
	return member, "", err
}

// admit signs a member in, and marks the browser as theirs for [guessLimits].
func (h handlers) admit(r *web.Request, member store.Member) error {
	browser, err := h.db.NewBrowser(r.Context(), member)
	if err != nil {
		return err
	}
	r.Remember(browserCookie, browser, store.BrowserLifetime)
	return r.SignIn(member)
}

func (h handlers) signOut(r *web.Request) error {
	if err := r.SignOut(); err != nil {
		return err
	}
	return r.Redirect("/signin", "You are signed out.")
}
