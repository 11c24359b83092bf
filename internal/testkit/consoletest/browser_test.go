package consoletest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"sleevedock/console/store"
)

// A witness is told of faults in place of the test.
type witness struct {
	testing.TB
	faults chan string
}

func (w witness) Errorf(format string, args ...any) { w.faults <- fmt.Sprintf(format, args...) }

func TestABrowsersFaultsFailTheTest(t *testing.T) {
	c, w := Start(t), witness{t, make(chan string, 16)}
	ctx := c.Browser(w, store.Viewer)
	check(t, chromedp.Do(ctx, chromedp.Navigate(c.URL+"/nothing"), chromedp.Navigate(c.URL+"/account")))
	for script, want := range map[string]string{
		`document.body.setAttribute("style", "color: red")`: "Content Security Policy",
		`setTimeout(() => { throw new Error("thrown") })`:   "thrown",
		`new Image().src = "/assets/absent.svg"`:            "absent.svg",
	} {
		_, err := chromedp.Run(ctx, chromedp.Evaluate[int](script+"; 0"))
		check(t, err)
		select {
		case fault := <-w.faults:
			if !strings.Contains(fault, want) {
				t.Errorf("%s gave %s", script, fault)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%s went unnoticed", script)
		}
	}
}
