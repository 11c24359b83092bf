package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sleevedock/dock/api"
	"sleevedock/internal/printable"
)

const consentTime = 10 * time.Minute

func loginCommand() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:   "login STACK SERVER",
		Short: "Sign in to a server that has auth: oauth",
		Long:  "Print the address at which you consent, and wait for your browser to come back.\nOver SSH the browser ends on a page that does not load: paste that page's address here.",
		Example: `  dock login triage linear
  dock login triage drive --port 8976`,
		Args: arguments(2, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			finalURL, err := askConsent(ctx, client, args[0], args[1], port)
			if err != nil {
				return err
			}
			server, err := client.FinishLogin(ctx, finalURL)
			if err != nil {
				return err
			}
			stderr.printf("Signed in. %s/%s is %s, with %s.\n", args[0], server.Name, stderr.state(string(server.State)), count(server.Tools, "tool"))
			if server.State != api.ServerReady && server.Detail != "" {
				stderr.printf("%s %s", stderr.paint(yellow, "!"), fault{server.Name, server.Detail, server.Remedy}.render(stderr))
			}
			return nil
		}),
	}
	command.Flags().Uint16Var(&port, "port", 0, "come back to http://127.0.0.1:`PORT`/callback, for a client registered with one port (default: any free one)")
	return command
}

// askConsent returns the address that the browser was sent back to, whether it arrives there or is pasted.
func askConsent(ctx context.Context, client *api.Client, stack, server string, port uint16) (string, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return "", &api.Error{Message: err.Error(), Remedy: "stop what uses that port, or choose another with --port"}
	}
	defer listener.Close()
	origin := "http://" + listener.Addr().String()
	consent, err := client.BeginLogin(ctx, stack, api.LoginRequest{Server: server, RedirectURI: origin + "/callback"})
	if err != nil {
		return "", err
	}
	stderr.printf("Open this address in a browser, and agree:\n\n")
	stdout.printf("%s\n", printable.Line(consent.URL))
	stderr.printf("\nIf the browser then shows a page that does not load, paste that page's address here.\n")

	answer := awaitedURL{state: consent.State, arrived: make(chan string, 1)}
	callback := &http.Server{Handler: answer.handler(origin), ReadHeaderTimeout: 10 * time.Second}
	defer callback.Close()
	go func() { _ = callback.Serve(listener) }()
	go answer.readPasted() // a read of stdin cannot be stopped; the process ends soon after
	select {
	case finalURL := <-answer.arrived:
		return finalURL, nil
	case <-time.After(consentTime):
		return "", &api.Error{Message: "nobody agreed within 10 minutes", Remedy: "run `dock login` again"}
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// An awaitedURL takes the first address that belongs to one sign-in.
type awaitedURL struct {
	state   string
	arrived chan string
}

// answers reports whether address is the issuer's answer. The consent URL has the state too.
func (a awaitedURL) answers(address *url.URL) bool {
	query := address.Query()
	return query.Get("state") == a.state && (query.Has("code") || query.Has("error"))
}

func (a awaitedURL) take(address string) {
	select {
	case a.arrived <- address:
	default:
	}
}

func (a awaitedURL) handler(origin string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !a.answers(r.URL) {
			http.Error(w, "This is not the sign-in that dock login is waiting for.", http.StatusBadRequest)
			return
		}
		const page = "You can close this page. Your terminal says how the sign-in ended.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(page)))
		fmt.Fprint(w, page)
		_ = http.NewResponseController(w).Flush() // before the server is closed
		a.take(origin + r.URL.RequestURI())
	}
}

func (a awaitedURL) readPasted() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		text := strings.Trim(lines.Text(), " \t\r\"'<>")
		if text == "" {
			continue
		}
		if !strings.Contains(text, "://") || strings.HasPrefix(text, "127.") {
			text = "http://" + text // as some browsers show it
		}
		if address, err := url.Parse(text); err == nil && a.answers(address) {
			a.take(text)
			return
		}
		stderr.printf("That is not where this sign-in ended. Paste the whole address, which starts with http://127.0.0.1.\n")
	}
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "logout STACK SERVER",
		Short:   "Revoke a server's sign-in",
		Long:    "Revoke a server's sign-in at its issuer and forget it. The server's calls in flight are cut off.",
		Example: `  dock logout triage linear`,
		Args:    arguments(2, 2),
		RunE: withDock(func(ctx context.Context, client *api.Client, args []string) error {
			if err := client.Logout(ctx, args[0], args[1]); err != nil {
				return err
			}
			stderr.printf("Signed out of %s/%s.\n", args[0], args[1])
			return nil
		}),
	}
}
