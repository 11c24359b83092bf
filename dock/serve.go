package dock

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// lastAnswers is how long clients get to read their answers once the stacks have stopped.
const lastAnswers = 2 * time.Second

// Serve answers the local API, and the listener if there is one, until ctx ends. Then it lets calls in flight
// finish, stops every container and releases the home.
func (d *Dock) Serve(ctx context.Context) error {
	requests, endRequests := context.WithCancelCause(context.Background())
	server := &http.Server{
		Handler:           d.routes(),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(d.log.Handler(), slog.LevelWarn),
	}
	servers, served := []*http.Server{server}, make(chan error, 2)
	go func() { served <- server.Serve(d.home.listener) }()
	if d.listener != nil {
		public := d.door.Server(d.listener, d.log)
		servers = append(servers, public)
		go func() { served <- public.Serve(d.listener) }()
		d.log.Info("dock is listening", "address", d.listener.Addr().String(), "url", d.listenURL())
	}
	d.log.Info("dock is running", "home", d.home.dir, "engine", d.Engine.Name())

	guarding, endGuard := context.WithCancel(ctx)
	var guard sync.WaitGroup
	guard.Go(func() { (&diskGuard{dock: d, reserve: int64(d.config.DiskReserve)}).run(guarding) })
	guard.Go(func() { d.recheckAdvisories(guarding) })
	guard.Go(func() { d.tick(guarding) })
	guard.Go(func() { d.ledger.Expire(guarding) })

	var err error
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	d.door.Drain()
	d.log.Info("dock is stopping, after its calls in flight")
	endGuard()
	guard.Wait()
	d.stop()
	d.disconnect()
	d.closeDoor()
	endRequests(errStopping)
	grace, cancel := context.WithTimeout(context.Background(), lastAnswers)
	defer cancel()
	for _, server := range servers {
		if server.Shutdown(grace) != nil {
			server.Close()
		}
	}
	return errors.Join(err, d.release())
}

// tick has the link look at the status now and then, for what changes with time
// alone: an approval that lapses, a schedule's next run. It also frees memory.
func (d *Dock) tick(ctx context.Context) {
	var memory scavenger
	for ticks := time.Tick(5 * time.Second); ; {
		select {
		case <-ticks:
			d.changed.raise()
			memory.look()
		case <-ctx.Done():
			return
		}
	}
}
