package consoletest

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
)

// browserTime turns a wait for something that never appears into a failure.
const browserTime = 10 * time.Minute

// Browser returns a [NewBrowser] that is signed in as [Console.As] is.
func (c *Console) Browser(t testing.TB, role store.Role) context.Context {
	t.Helper()
	ctx := NewBrowser(t)
	origin, err := url.Parse(c.URL)
	check(t, err)
	for _, cookie := range c.As(t, role).HTTP.Jar.Cookies(origin) {
		_, err := chromedp.Call(ctx, network.SetCookie, network.SetCookieParams{Name: cookie.Name, Value: cookie.Value, URL: c.URL, HTTPOnly: new(true)})
		check(t, err)
	}
	return ctx
}

// NewBrowser starts the Chromium on PATH with an empty profile, able to reach only loopback,
// and returns its tab's context for chromedp. A script's error, a missing asset or a breach of
// the content security policy fails the test.
func NewBrowser(t testing.TB) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("browser tests need Chromium: %v", err)
	}
	ctx, expire := context.WithTimeout(context.Background(), browserTime)
	ctx, quit := chromedp.NewExecAllocator(ctx, append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start otherwise
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var watching sync.WaitGroup
	t.Cleanup(func() {
		// A round trip lets the last page's messages arrive.
		_, _ = chromedp.Run(ctx, chromedp.Title())
		closeTab()
		quit()
		expire()
		watching.Wait()
	})
	check(t, chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if isFault(message) {
				t.Errorf("in the browser, at %s: %s", message.URL, message)
			}
		}
	})
	return ctx
}

// isFault passes a refused request, such as a form with a mistake in it, which Chromium also logs.
func isFault(message chromedp.ConsoleMessage) bool {
	if message.Source == "network" {
		return strings.Contains(message.URL, "/assets/")
	}
	return message.IsException() || message.Type == chromedp.ConsoleError
}

// Screenshot saves the whole of the present page as a PNG, in a window of this width and in the
// light or dark scheme, which then stay in force.
func Screenshot(ctx context.Context, path string, width int, dark bool) error {
	scheme := "light"
	if dark {
		scheme = "dark"
	}
	_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	if err != nil {
		return err
	}
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(int64(width), 800)); err != nil {
		return err
	}
	picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
	if err != nil {
		return err
	}
	return os.WriteFile(path, picture, 0o644)
}
