package dock

import (
	"context"
	"errors"
	"io"
	"net/http"

	"sleevedock/dock/api"
	"sleevedock/dock/backup"
	"sleevedock/dock/config"
	"sleevedock/dock/machine"
)

func (d *Dock) backupRoutes(mux *http.ServeMux) {
	mux.Handle("GET /workspaces", endpoint(func(w *response, r *http.Request) error {
		// A prune would take the backup's image for one that nothing uses.
		d.maintaining.Lock()
		defer d.maintaining.Unlock()
		return backup.WriteWorkspaces(r.Context(), d.Engine, w)
	}))
}

// Backup writes an archive of the home to out, whether or not a dock or a console runs there.
func Backup(ctx context.Context, options Options, out io.Writer) error {
	hasDock, _, err := backup.Holds(options.Home)
	if err != nil {
		return err
	}
	if !hasDock {
		return backup.Write(ctx, out, options.forBackup(), nil)
	}
	running := api.NewClient(options.Home)
	if _, err := running.Status(ctx); !errors.Is(err, api.ErrNotRunning) {
		return backup.Write(ctx, out, options.forBackup(), running)
	}
	home, err := claimHome(options.Home)
	if err != nil {
		return err
	}
	return errors.Join(backup.Write(ctx, out, options.forBackup(), nil), home.release())
}

// Restore fills an empty home from an archive, as [backup.Restore] does.
func Restore(ctx context.Context, options Options, archive io.Reader, checkConsole func(path string) error) (cancelled []string, err error) {
	if err := backup.CheckEmpty(options.Home); err != nil {
		return nil, err
	}
	home, err := claimHome(options.Home)
	if err != nil {
		return nil, err
	}
	cancelled, err = backup.Restore(ctx, archive, options.forBackup(), checkConsole)
	return cancelled, errors.Join(err, home.release())
}

func (o Options) forBackup() machine.Options {
	return machine.Options{Home: o.Home, Guest: o.Guest, Config: config.Config{Engine: o.Engine}, Log: o.Log}
}
