package members

import (
	"fmt"
	"net/mail"
	"strings"
	"unicode"
	"unicode/utf8"

	"sleevedock/console/store"
)

const (
	minPassword = 12
	maxPassword = 256
	maxName     = 80
	maxEmail    = 254
)

// Each of these returns what is wrong with a field, in words for its form, or "".

// readEmail also takes "Name <address>", as mail programs copy it.
func readEmail(text string) (email, fault string) {
	address, err := mail.ParseAddress(text)
	if err != nil || len(address.Address) > maxEmail || strings.ContainsFunc(address.Address, invisible) {
		return "", "Enter one email address, such as name@example.com."
	}
	return store.FoldEmail(address.Address), ""
}

func invisible(c rune) bool { return !unicode.IsPrint(c) }

func checkName(name string) (fault string) {
	switch {
	case name == "":
		return "Enter a name."
	case utf8.RuneCountInString(name) > maxName:
		return fmt.Sprintf("Use at most %d characters.", maxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return "Use one line of plain text."
	}
	return ""
}

func checkPassword(password string) (fault string) {
	switch length := utf8.RuneCountInString(password); {
	case length < minPassword:
		return fmt.Sprintf("Use at least %d characters. A few unrelated words work well.", minPassword)
	case length > maxPassword:
		return fmt.Sprintf("Use at most %d characters.", maxPassword)
	}
	return ""
}
