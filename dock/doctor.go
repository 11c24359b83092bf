package dock

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/machine"
	"sleevedock/dock/state"
	"sleevedock/sandbox"
)

// Doctor checks whether a dock could run with these options, when none does.
func Doctor(ctx context.Context, options Options) api.Checkup {
	home, err := claimHome(options.Home)
	if err != nil {
		return checkup(machine.Failure("home", err))
	}
	defer home.release() //nolint:errcheck // nothing was written
	recorded, err := recordedEngine(ctx, home)
	if err != nil {
		return checkup(machine.Failure("state", err))
	}
	return diagnoseMachine(ctx, options, recorded)
}

func recordedEngine(ctx context.Context, home *home) (string, error) {
	if _, err := os.Stat(home.path(stateFile)); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	db, err := state.Open(home.path(stateFile))
	if err != nil {
		return "", err
	}
	defer db.Close()
	return db.Engine(ctx)
}

func diagnoseMachine(ctx context.Context, options Options, recorded string) api.Checkup {
	settings, err := options.readConfig()
	if err != nil {
		return checkup(machine.Failure("config", err))
	}
	findings := machine.Diagnose(ctx, machine.Options{Home: options.Home, Guest: options.Guest, Config: settings, Recorded: recorded})
	return checkup(append([]sandbox.Finding{{Name: "home", Level: sandbox.Fine, Detail: options.Home}}, findings...)...)
}

func (o Options) readConfig() (config.Config, error) {
	if o.borrowed != nil {
		return *o.borrowed, nil
	}
	settings, err := config.Read(o.Home)
	settings.Engine = cmp.Or(o.Engine, settings.Engine)
	return settings, err
}

func checkup(findings ...sandbox.Finding) api.Checkup {
	checks := make([]api.Check, len(findings))
	for i, f := range findings {
		checks[i] = api.Check{Name: f.Name, Result: string(f.Level), Detail: f.Detail, Remedy: f.Remedy}
	}
	return api.Checkup{Checks: checks}
}
