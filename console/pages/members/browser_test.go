package members_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
	"sleevedock/internal/testkit/consoletest"
)

func TestInvitingAndJoiningByKeyboard(t *testing.T) {
	c := consoletest.Start(t)
	ctx := c.Browser(t, store.Owner)
	submit := func(field, keys string) {
		t.Helper()
		check(t, chromedp.Do(ctx, chromedp.Focus(chromedp.CSS(field)), chromedp.KeyEvent(keys)))
		_, err := chromedp.RunResponse(ctx, chromedp.KeyEvent("\r"))
		check(t, err)
	}
	read := func(selector string) string {
		t.Helper()
		text, err := chromedp.Run(ctx, chromedp.Text(chromedp.CSS(selector)))
		check(t, err)
		return text
	}
	check(t, chromedp.Do(ctx, chromedp.Navigate(c.URL+"/members")))
	submit("[name=email]", "new@example.com")
	link := read(".copy code")
	submit("[action='/signout'] button", "")
	check(t, chromedp.Do(ctx, chromedp.Navigate(link)))
	submit("[name=name]", "New Viewer\t\t"+newPassword)
	submit("[action='/signout'] button", "")
	check(t, chromedp.Do(ctx, chromedp.Navigate(c.URL+"/account")))
	submit("[name=email]", "new@example.com\t"+newPassword)
	if page := read("main"); !strings.Contains(page, "New Viewer · new@example.com") {
		t.Errorf("signing in ended at:\n%s", page)
	}
}
