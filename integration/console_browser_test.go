package integration

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"sleevedock/internal/testkit/consoletest"
)

// pagePatience is less than a browser's lifetime, so that a failure can still show the page.
const pagePatience = time.Minute

// A visitor uses a console in Chromium as a person does: by the words on its links and buttons.
type visitor struct {
	t   *testing.T
	tab context.Context
}

func newVisitor(t *testing.T) visitor { return visitor{t, consoletest.NewBrowser(t)} }

func (v visitor) step(what string, act func(context.Context) error) {
	v.t.Helper()
	ctx, cancel := context.WithTimeout(v.tab, pagePatience)
	defer cancel()
	if err := act(ctx); err != nil {
		v.t.Fatalf("%s: %v; the page says:\n%s", what, err, v.text("body"))
	}
}

func (v visitor) do(what string, actions ...chromedp.Action[chromedp.Void]) {
	v.t.Helper()
	v.step(what, func(ctx context.Context) error { return chromedp.Do(ctx, actions...) })
}

func (v visitor) open(address string) {
	v.t.Helper()
	v.do("opening "+address, chromedp.Navigate(address))
}

// clickOn finds and clicks in one step, as a live part of the page may be replaced at any moment.
func clickOn(words string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Run(ctx, chromedp.Poll[bool](fmt.Sprintf(`(() => {
			const control = [...document.querySelectorAll("a, button:enabled")].find((c) => c.checkVisibility() && (c.innerText.trim() || c.ariaLabel) === %q);
			if (control) setTimeout(() => control.click());
			return Boolean(control);
		})()`, words), chromedp.WithPollingInterval(50*time.Millisecond), chromedp.WithPollingTimeout(pagePatience)))
		return err
	})
}

// press is for a button that stays on the page.
func (v visitor) press(words string) {
	v.t.Helper()
	v.do("pressing "+words, clickOn(words))
}

// follow is for links and buttons that each lead to another page.
func (v visitor) follow(path ...string) {
	v.t.Helper()
	for _, words := range path {
		v.step("following "+words, func(ctx context.Context) error {
			_, err := chromedp.RunResponse(ctx, clickOn(words))
			return err
		})
	}
}

// fill types over a field's value. In a list, typing chooses.
func (v visitor) fill(field, value string) {
	v.t.Helper()
	v.do("finding "+field, chromedp.WaitEnabled(chromedp.CSS(field)), chromedp.Focus(chromedp.CSS(field)))
	v.evaluate(`document.activeElement.select?.() ?? ""`)
	v.do("typing in "+field, chromedp.KeyEvent(strings.ReplaceAll(value, "\n", "\r")))
}

func (v visitor) evaluate(script string) string {
	v.t.Helper()
	result, err := chromedp.Run(v.tab, chromedp.Evaluate[string](script))
	must(v.t, err)
	return result
}

func (v visitor) text(selector string) string {
	v.t.Helper()
	return v.evaluate(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.innerText).join("\n")`, selector))
}

// sees waits, without reloading, until the page's text has each of these.
func (v visitor) sees(wanted ...string) {
	v.t.Helper()
	for _, want := range wanted {
		v.await(want, func() bool { return strings.Contains(v.text("main"), want) })
	}
}

// seesRow is sees for a pattern that one row of a table must match.
func (v visitor) seesRow(pattern string) {
	v.t.Helper()
	const rows = `[...document.querySelectorAll("tbody tr")].map((row) => row.innerText.replace(/\s+/g, " ")).join("\n")`
	row := regexp.MustCompile(pattern)
	v.await(pattern, func() bool { return row.MatchString(v.evaluate(rows)) })
}

func (v visitor) await(what string, shown func() bool) {
	v.t.Helper()
	v.step("waiting to see "+what, func(ctx context.Context) (err error) {
		for err == nil && !shown() {
			err = chromedp.Do(ctx, chromedp.Sleep(100*time.Millisecond))
		}
		return err
	})
}

func (v visitor) becomeOwner(link, password string) {
	v.t.Helper()
	v.open(link)
	v.fill("[name=name]", "Owner")
	v.fill("[name=email]", "owner@example.com")
	v.fill("[name=password]", password)
	v.follow("Create account")
}

// giveTask starts from a spec's page, and ends on the run's.
func (v visitor) giveTask(task string) {
	v.t.Helper()
	v.follow("Give it a task")
	v.fill("[name=task]", task)
	v.follow("Run")
}

// signInLink waits for the nth link that the home's processes have printed, counting from 1.
func (d *dock) signInLink(t *testing.T, nth int) string {
	t.Helper()
	pattern := regexp.MustCompile(`(http://\S+/welcome/\w+)\n`)
	var links [][]string
	eventually(t, "a sign-in link is printed", func() bool {
		if len(d.exited) > 0 {
			t.Fatalf("it exited:\n%s", d.log.String())
		}
		links = pattern.FindAllStringSubmatch(d.log.String(), -1)
		return len(links) >= nth
	})
	return links[nth-1][1]
}
