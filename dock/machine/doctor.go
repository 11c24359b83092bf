package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/docker/go-units"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/sandbox"
	"sleevedock/sealing"
)

// Diagnose runs named checks, and ends with a probe container under the real
// policy. It works in a folder of its own, so a dock may be running.
func Diagnose(ctx context.Context, options Options) []sandbox.Finding {
	findings := []sandbox.Finding{checkNetwork(options.Config)}
	findings = append(findings, checkRuntimes(options.Config)...)
	choices, err := candidates(options)
	if err != nil {
		return append(findings, Failure("engine", err))
	}
	if options.Home, err = os.MkdirTemp(options.Home, ".doctor-"); err != nil {
		return append(findings, Failure("home", err))
	}
	defer os.RemoveAll(options.Home)
	identity, err := sealing.OpenIdentity(filepath.Join(options.Home, "identity"))
	if err != nil {
		return append(findings, Failure("home", err))
	}
	options.Identity = identity.Public()

	var failed []sandbox.Finding
	for _, k := range choices {
		found := k.check(ctx, options)
		if !slices.ContainsFunc(found, func(f sandbox.Finding) bool { return f.Level == sandbox.Broken }) {
			return append(findings, found...)
		}
		failed = append(failed, found...)
	}
	return append(findings, failed...)
}

// Failure is the finding of a check that ended in err.
func Failure(name string, err error) sandbox.Finding {
	finding := sandbox.Finding{Name: name, Level: sandbox.Broken, Detail: err.Error()}
	if explained, ok := errors.AsType[*api.Error](err); ok {
		finding.Remedy = explained.Remedy
	}
	return finding
}

func (k kind) check(ctx context.Context, options Options) []sandbox.Finding {
	findings := k.diagnose(ctx)
	engine, err := k.open(ctx, options)
	if err == nil {
		for _, shortfall := range engine.Shortfalls() {
			if !slices.ContainsFunc(findings, func(f sandbox.Finding) bool { return f.Name == shortfall.Name }) {
				findings = append(findings, shortfall)
			}
		}
		findings = append(findings, checkDisk(ctx, engine, int64(options.Config.DiskReserve)))
		err = errors.Join(sandbox.Probe(ctx, engine), engine.Sweep(context.WithoutCancel(ctx)))
	}
	if err != nil {
		return append(findings, Failure("probe on "+k.name, err))
	}
	return append(findings, sandbox.Finding{Name: "probe on " + k.name, Level: sandbox.Fine, Detail: "a container ran, and found itself confined"})
}

func checkNetwork(settings config.Config) sandbox.Finding {
	if _, err := NewDialer(settings); err != nil {
		return Failure("proxy and CA", &api.Error{Message: err.Error(), Remedy: "correct `proxy` or `caFile` in config.yaml, or the variables that they default to"})
	}
	return sandbox.Finding{Name: "proxy and CA", Level: sandbox.Fine, Detail: "the settings are valid"}
}

func checkRuntimes(settings config.Config) (findings []sandbox.Finding) {
	for _, runtime := range []struct{ program, servers, image string }{
		{"node", "npx", settings.Images.Node},
		{"uv", "uvx", settings.Images.Python},
	} {
		finding := sandbox.Finding{Name: runtime.servers + " servers", Level: sandbox.Fine}
		if runtime.image != "" {
			finding.Detail = "run on the image " + runtime.image
		} else if path, err := exec.LookPath(runtime.program); err == nil {
			finding.Detail = "can run on " + path
		} else {
			finding.Level, finding.Detail = sandbox.Weak, runtime.program+" is not on the PATH, so they may need a public image"
			finding.Remedy = "install " + runtime.program + " if this machine cannot reach an image registry"
		}
		findings = append(findings, finding)
	}
	return findings
}

func checkDisk(ctx context.Context, engine sandbox.Engine, reserve int64) sandbox.Finding {
	free, _, err := engine.Space(ctx)
	if err != nil {
		return sandbox.Finding{Name: "disk", Level: sandbox.Weak, Detail: fmt.Sprintf("free space is unknown, so a workspace could fill the disk: %v", err)}
	}
	finding := sandbox.Finding{Name: "disk", Level: sandbox.Fine, Detail: units.BytesSize(float64(free)) + " free"}
	if free < 2*reserve {
		finding.Level, finding.Remedy = sandbox.Weak, "free some space; `dock prune` removes unused packages and images"
	}
	return finding
}
