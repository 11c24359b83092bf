package service

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	startPause   = 100 * time.Millisecond
	startTimeout = 20 * time.Second // for one check, when no watchdog sets the pace
)

// Ready keeps systemd informed until ctx ends: that the program is ready, once healthy
// first passes, and that it is alive, each time it passes again. So a program that stops
// answering is restarted. Outside systemd it returns at once.
//
// Run it beside the server, and have healthy make a real request within its context.
func Ready(ctx context.Context, healthy func(context.Context) error) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	defer notify(daemon.SdNotifyStopping)
	deadline, _ := daemon.SdWatchdogEnabled(false) // zero if there is no watchdog
	interval := startTimeout
	if deadline > 0 {
		interval = deadline / 4
	}
	check := func() error {
		ctx, cancel := context.WithTimeout(ctx, interval)
		defer cancel()
		return healthy(ctx)
	}
	for check() != nil {
		if !pause(ctx, startPause) {
			return
		}
	}
	notify(daemon.SdNotifyReady)
	for pause(ctx, interval) {
		if err := check(); err == nil {
			notify(daemon.SdNotifyWatchdog)
		} else if ctx.Err() == nil {
			slog.Warn("the health check failed; systemd restarts the service if that goes on", "error", err)
		}
	}
}

func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

func notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		slog.Warn("systemd was not told "+state, "error", err)
	}
}
