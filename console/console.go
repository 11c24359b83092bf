// Package console is the web app from which a team manages its docks.
//
// [Open] claims a state folder and listens; [Console.Serve] answers browsers,
// API clients and docks until its context ends. This package only wires the
// parts: store keeps everything, fleet holds the links to docks, web is the
// frame, and each package under pages is one section of the sidebar.
package console

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"sleevedock/console/fleet"
	"sleevedock/console/store"
	"sleevedock/console/web"
	"sleevedock/dock/link"
	"sleevedock/internal/certificate"
)

const (
	expireEvery = 10 * time.Minute
	drainTime   = 3 * time.Second
)

// A Console is open and listening. Call Serve, which also closes it.
type Console struct {
	Store *store.DB
	Fleet *fleet.Fleet

	log      *slog.Logger
	lock     *os.File
	listener net.Listener
	url      *url.URL
	secure   *certificate.Files // nil without TLS
	site     *web.Site
	server   *http.Server
}

// Open claims config.Dir, opens the store in it and listens.
func Open(config Config) (_ *Console, err error) {
	c := &Console{log: config.Log}
	defer func() {
		if err != nil {
			_ = c.close()
		}
	}()
	if c.url, err = config.check(); err != nil {
		return nil, err
	}
	if c.lock, err = claim(config.Dir); err != nil {
		return nil, err
	}
	if c.listener, c.url, err = config.listen(c.url); err != nil {
		return nil, err
	}
	if _, err = c.lock.WriteString(c.URL()); err != nil {
		return nil, err
	}
	if c.secure, err = config.certificate(c.url.Hostname()); err != nil {
		return nil, err
	}
	if c.Store, err = store.Open(filepath.Join(config.Dir, storeFile)); err != nil {
		return nil, err
	}
	if c.site, err = web.New(c.Store, c.url, c.log); err != nil {
		return nil, err
	}
	var pinned *x509.Certificate
	if config.SelfSigned {
		pinned = c.secure.Current().Leaf
	}
	address, err := link.NewAddress(c.URL(), pinned)
	if err != nil {
		return nil, err
	}
	c.Fleet = fleet.New(c.Store, c.log)
	c.Fleet.SetURL(address.String())
	c.site.Handle("GET /healthz", store.Public, c.serveHealth)
	for _, register := range sections {
		register(c.site, c.Store, c.Fleet)
	}
	c.server = &http.Server{
		Handler:           c.handler(config.BehindProxy),
		ErrorLog:          slog.NewLogLogger(c.log.Handler(), slog.LevelWarn),
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      3 * time.Minute, // a reply may wait for a dock
		IdleTimeout:       2 * time.Minute,
	}
	return c, nil
}

// handler keeps docks apart from the site: they prove a private key, and have no session or role.
func (c *Console) handler(behindProxy bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", c.site)
	mux.Handle("GET "+link.Path, c.Fleet.Handler())
	if behindProxy {
		return forwarded(mux)
	}
	return mux
}

// Serve answers until ctx ends, lets requests under way finish, and closes the console.
func (c *Console) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var work sync.WaitGroup
	work.Go(func() { c.expireEvents(ctx) })
	work.Go(func() {
		<-ctx.Done()
		drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
		defer cancel()
		if c.server.Shutdown(drain) != nil {
			_ = c.server.Close()
		}
	})
	var err error
	if c.secure != nil {
		c.server.TLSConfig = c.secure.Serving()
		err = c.server.ServeTLS(c.listener, "", "")
	} else {
		err = c.server.Serve(c.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	stop()
	work.Wait()
	return errors.Join(err, c.close())
}

func (c *Console) close() (err error) {
	if c.listener != nil {
		c.listener.Close()
	}
	if c.Fleet != nil {
		c.Fleet.Close()
	}
	if c.Store != nil {
		err = c.Store.Close()
	}
	if c.lock != nil {
		c.lock.Close()
	}
	return err
}

func (c *Console) expireEvents(ctx context.Context) {
	for ctx.Err() == nil {
		if err := c.Store.ExpireEvents(ctx); err != nil && ctx.Err() == nil {
			c.log.Warn("old events were not deleted", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(expireEvery):
		}
	}
}

// URL is where people open the console. It has no final slash.
func (c *Console) URL() string { return c.url.String() }

// Addr is where the console listens.
func (c *Console) Addr() net.Addr { return c.listener.Addr() }

// Routes lists the pattern of every page and API route.
func (c *Console) Routes() []string { return c.site.Routes() }

// SignInLink makes a one-time link that creates the first owner or, once there
// is one, signs an owner in. It replaces the last such link.
func (c *Console) SignInLink(ctx context.Context) (string, error) {
	issued, err := c.Store.OwnerLink(ctx)
	if err != nil {
		return "", err
	}
	return c.URL() + issued.Path(), nil
}

// PairingCode makes the two arguments of `dock pair`.
func (c *Console) PairingCode(ctx context.Context) (address, code string, err error) {
	issued, err := c.Fleet.NewCode(ctx)
	return c.Fleet.URL(), issued.Text, err
}

// Healthy makes a real request to the console, which reads the store to answer it.
func (c *Console) Healthy(ctx context.Context) error {
	own := &url.URL{Scheme: "http", Host: c.Addr().String(), Path: "/healthz"}
	transport := &http.Transport{DisableKeepAlives: true}
	if c.secure != nil {
		own.Scheme, transport.TLSClientConfig = "https", c.secure.SelfTrust()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, own.String(), nil)
	if err != nil {
		return err
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the console answers %s", reply.Status)
	}
	return nil
}

func (c *Console) serveHealth(r *web.Request) error {
	if _, err := c.Store.Members(r.Context()); err != nil {
		return err
	}
	return r.JSON("ok")
}
