package dock

import (
	"cmp"
	"context"
	"net/http"

	"sleevedock/dock/access"
	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/gateway"
	"sleevedock/dock/runs"
)

// certificateFile holds the listener's self-signed certificate and its key.
const certificateFile = "tls.pem"

// openDoor loads the tokens, and opens the listener if there is to be one.
// It comes before any container starts, so that none can ever reach that.
func (d *Dock) openDoor(ctx context.Context) error {
	tokens, err := access.OpenTokens(ctx, d.db)
	if err != nil {
		return err
	}
	d.door = &access.Door{
		Tokens: tokens, Gateway: gateway.New(d.log), Stack: d.gatewayStack, Metrics: d.metricsHandler(),
		Runs: access.Runs{DB: d.db, Submit: d.submitTo, Watch: d.watchRun, Cancel: d.cancelRun},
	}
	given, stored := d.options.Listener, d.config.Listener
	settings := config.Listener{
		Listen: cmp.Or(given.Listen, stored.Listen), URL: cmp.Or(given.URL, stored.URL),
		CertFile: cmp.Or(given.CertFile, stored.CertFile), KeyFile: cmp.Or(given.KeyFile, stored.KeyFile),
	}
	switch {
	case settings == config.Listener{}:
		return nil
	case settings.Listen == "":
		return &api.Error{Message: "the dock has a URL or a TLS certificate, but no address to listen on", Remedy: "add --listen HOST:PORT, or `listen` to config.yaml"}
	}
	if d.listener, err = access.Listen(settings, d.home.path(certificateFile), d.log); err != nil {
		return err
	}
	d.Dialer.Protect(d.listener.Addr())
	return nil
}

// closeDoor ends every session and stream, and the listener. It may be called again.
func (d *Dock) closeDoor() {
	if d.door == nil {
		return
	}
	d.doorClosed.Do(func() {
		if d.listener != nil {
			d.listener.Close()
		}
		d.door.Tokens.Close()
		d.door.Gateway.Close()
	})
}

// listenURL is where clients on the network reach the dock, or "".
func (d *Dock) listenURL() string {
	if d.listener == nil {
		return ""
	}
	return d.listener.Address.Origin()
}

func (d *Dock) gatewayStack(name string) (gateway.Stack, error) {
	s, err := d.stack(name)
	if err != nil {
		return gateway.Stack{}, err
	}
	return gateway.Stack{Path: s.path, AwaitLists: func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, listWait)
		defer cancel()
		s.awaitLists(ctx)
	}}, nil
}

func (d *Dock) submitTo(ctx context.Context, stack string, request runs.Request) (api.Run, error) {
	s, err := d.stack(stack)
	if err != nil {
		return api.Run{}, err
	}
	return s.submit(ctx, request)
}

func (d *Dock) accessRoutes(mux *http.ServeMux) {
	mux.HandleFunc("/mcp/{stack}", d.serveLocalMCP)
	mux.Handle("POST /tokens", answers(func(r *http.Request, request api.TokenRequest) (api.IssuedToken, error) {
		return d.issueToken(r.Context(), request)
	}))
	mux.Handle("GET /tokens", answers(func(_ *http.Request, of api.TokenName) (list api.TokenList, err error) {
		if of.Stack != "" {
			_, err = d.stack(of.Stack)
		}
		return d.door.Tokens.List(of), err
	}))
	mux.Handle("DELETE /tokens", answers(func(r *http.Request, name api.TokenName) (none, error) {
		return none{}, d.revokeToken(r.Context(), name)
	}))
}

func (d *Dock) serveLocalMCP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("stack")
	var pass *access.Pass
	d.mu.Lock() // so that the stack's removal finds the pass
	if d.stacks[name] != nil {
		pass = d.door.Tokens.Local(name)
	}
	d.mu.Unlock()
	if pass != nil {
		d.door.ServeMCP(w, r, pass)
	} else if _, err := d.stack(name); err != nil {
		access.Refuse(w, http.StatusNotFound, err)
	} else { // it was applied this instant
		d.serveLocalMCP(w, r)
	}
}

// checkTokenStack makes sure that a token is for a stack that exists, or else for the metrics.
func (d *Dock) checkTokenStack(name api.TokenName) (err error) {
	if !name.Metrics || name.Stack != "" {
		_, err = d.stack(name.Stack)
	}
	return err
}

func (d *Dock) issueToken(ctx context.Context, request api.TokenRequest) (issued api.IssuedToken, err error) {
	if request.Connection && d.listener == nil {
		return issued, &api.Error{Message: "the dock does not listen on the network, so there is nothing to connect to", Remedy: "start it with `dock serve --listen HOST:PORT`, or set `listen` in config.yaml"}
	}
	err = d.change(ctx, func(ctx context.Context) (err error) {
		if err = d.checkTokenStack(request.TokenName); err == nil {
			issued, err = d.door.Tokens.Issue(ctx, request)
		}
		return err
	})
	if err != nil {
		return issued, err
	}
	d.log.Info("token made", "stack", issued.Stack, "name", issued.Name, "builtins", issued.Builtins, "ask", issued.Ask, "expires", issued.ExpiresAt)
	switch {
	case d.listener == nil:
	case issued.Stack == "":
		issued.URL = d.listenURL() + "/metrics"
	default:
		connection := api.NewConnection(d.listener.Address, issued.Stack, issued.Secret)
		if issued.URL = connection.String(); request.Connection {
			issued.Connection = connection.Reveal()
		}
	}
	return issued, nil
}

func (d *Dock) revokeToken(ctx context.Context, name api.TokenName) error {
	var revoked *access.Pass
	err := d.change(ctx, func(ctx context.Context) (err error) {
		if err = d.checkTokenStack(name); err == nil {
			revoked, err = d.door.Tokens.Revoke(ctx, name.Stack, name.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	d.log.Info("token revoked", "stack", name.Stack, "name", name.Name)
	return d.door.Runs.CancelAll(context.WithoutCancel(ctx), revoked)
}
