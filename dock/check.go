package dock

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"sleevedock/dock/api"
	"sleevedock/dock/check"
	"sleevedock/dock/config"
	"sleevedock/dock/link"
	"sleevedock/dock/machine"
	"sleevedock/dock/spec"
	"sleevedock/internal/printable"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
)

const checkRunsAtOnce = 3

// check says what stands in the way of a spec's servers on this dock. It starts nothing.
func (d *Dock) check(ctx context.Context, desired *spec.Spec, managed bool) []check.Finding {
	dialer := d.Dialer
	if managed {
		dialer = dialer.PublicOnly(egress.Allowlist(d.config.Console.AllowPrivate))
	}
	return checkBy(ctx, desired, d.config, check.Sources{Registries: d.Packages.Config(), Dialer: d.Dialer, SignIn: discoveryThrough(dialer, d.config)})
}

// checkBy gives a spec's breaches of the policy in settings, then all that package check finds.
func checkBy(ctx context.Context, desired *spec.Spec, settings config.Config, sources check.Sources) (findings []check.Finding) {
	for _, breach := range settings.Policy.Breaches(desired) {
		finding := check.Finding{Server: breach.Server, Check: "policy", Level: check.Error, Remedy: breach.Remedy}
		breach.Server = ""
		finding.Message = breach.Cause()
		findings = append(findings, finding)
	}
	sources.Images, sources.RefuseUnchecked = images.Config(settings.Images), settings.Policy.RefuseUnchecked
	return append(findings, check.Spec(ctx, desired, sources)...)
}

// discoveryThrough holds a check to the addresses that the real sign-in may reach.
func discoveryThrough(dialer *egress.Dialer, settings config.Config) func(spec.OAuth) http.RoundTripper {
	return func(oauth spec.OAuth) http.RoundTripper {
		return &signIn{stack: &stack{services: &services{config: settings}, dialer: dialer}, plan: signInPlan{OAuth: oauth}}
	}
}

func (d *Dock) serveCheck(r *http.Request, request api.CheckRequest) (api.CheckReport, error) {
	desired, fault := parseSpec(request.Filename, request.Source)
	if fault != nil {
		return api.CheckReport{}, fault
	}
	report := api.CheckReport{Findings: d.check(r.Context(), desired, false)}
	if !request.Run {
		return report, nil
	}
	err := d.runServers(r.Context(), desired, &report)
	return report, err
}

// Check checks a spec where no dock runs, by the settings in the home if it has any. It opens no
// key, so registries get the machine's credentials, and it writes nothing in the home.
func Check(ctx context.Context, options Options, request api.CheckRequest) (report api.CheckReport, err error) {
	desired, fault := parseSpec(request.Filename, request.Source)
	if fault != nil {
		return report, fault
	}
	settings, err := options.readConfig()
	if err != nil {
		return report, err
	}
	settings.NPM.Key, settings.PyPI.Key, settings.Listener = "", "", config.Listener{}
	dialer, err := machine.NewDialer(settings)
	if err != nil {
		return report, err
	}
	report.Findings = checkBy(ctx, desired, settings, check.Sources{
		Registries: machine.Options{Config: settings}.Registries(), Dialer: dialer, SignIn: discoveryThrough(dialer, settings),
	})
	if request.Run {
		options.borrowed, options.Listener = &settings, config.Listener{}
		err = withTemporaryDock(ctx, options, func(d *Dock) error { return d.runServers(ctx, desired, &report) })
	}
	return report, cmp.Or(ctx.Err(), err)
}

// withTemporaryDock opens a dock in a home of its own, and afterwards removes that and all that the engine held for it.
func withTemporaryDock(ctx context.Context, options Options, use func(*Dock) error) (err error) {
	if options.Home, err = os.MkdirTemp("", "dock-check-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(options.Home)) }()
	d, err := Open(ctx, options)
	if err != nil {
		return err
	}
	err = use(d)
	d.stop()
	_, left := d.Packages.Prune(context.WithoutCancel(ctx), nil)
	return errors.Join(err, left, d.release())
}

// runServers tests each server that is switched on, and adds a finding for each that does not answer.
func (d *Dock) runServers(ctx context.Context, desired *spec.Spec, report *api.CheckReport) error {
	servers := slices.DeleteFunc(slices.Clone(desired.Servers), func(server spec.Server) bool { return !server.Enabled })
	report.Runs = make([]api.Test, len(servers))
	var group errgroup.Group
	group.SetLimit(checkRunsAtOnce)
	for i, server := range servers {
		group.Go(func() (err error) {
			// An install goes on between tests, and has a time limit of its own.
			for run := &report.Runs[i]; err == nil && (run.State == "" || run.State == api.ServerInstalling); {
				*run, err = d.test(ctx, desired, server.Name, false)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, run := range report.Runs {
		if run.State != api.ServerReady {
			report.Findings = append(report.Findings, d.runFinding(servers[i], run))
		}
	}
	return nil
}

// runFinding does not hold against a server what only its real stack could have given it.
func (d *Dock) runFinding(server spec.Server, run api.Test) check.Finding {
	finding := check.Finding{
		Server: server.Name, Check: "run", Level: check.Error,
		Message: printable.Line(run.Detail), Remedy: cmp.Or(run.Remedy, "check the spec's entry for "+server.Name),
	}
	needsKey := run.Code == link.CodeKeyMissing || run.State == api.ServerNeedsSignIn
	switch {
	case needsKey && d.options.borrowed != nil:
		finding.Level, finding.Remedy = check.Unchecked, "check it on a running dock that has its key or sign-in"
	case run.State == api.ServerNeedsSignIn:
		finding.Level = check.Unchecked
	case server.Local != nil && server.Local.Command.FromWorkspace():
		finding.Level, finding.Remedy = check.Warning, "its code must be in the stack's workspace: apply the spec, copy it in with `dock cp`, and run `dock test`"
	}
	return finding
}
