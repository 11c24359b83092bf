package conformance

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"

	"sleevedock/dock/call"
	"sleevedock/dock/state"
	"sleevedock/mcpclient"
	"sleevedock/observe"
)

func remote(address string, protocol mcpclient.Protocol) (mcpclient.Config, error) {
	parsed, err := url.Parse(address)
	return mcpclient.Config{Remote: &mcpclient.Remote{URL: parsed, Transport: &http.Transport{}, Protocol: protocol}}, err
}

// withPath connects to one server as a stack does, with its state in dir, and
// runs use. The server's tools keep their own names.
func withPath(dir string, config mcpclient.Config, use func(*call.Path) error) error {
	db, err := state.Open(filepath.Join(dir, "state.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	events, err := observe.Open(db, slog.Default())
	if err != nil {
		return err
	}
	defer events.Close()

	client := mcpclient.Start(config)
	defer client.Close(context.Background())
	<-client.Attempted()
	if status := client.Status(); status.State != mcpclient.Ready {
		return fmt.Errorf("connecting: %w", status.Err)
	}
	path := call.NewPath("conformance", events)
	path.Update(call.Config{Servers: []call.Server{{Name: "server", Client: client}}})
	return use(path)
}
