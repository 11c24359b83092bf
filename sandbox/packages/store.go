// Package packages installs the packages that local servers run, once per dock.
//
// [ParseCommand] reads a server's command line, and [Store.Prepare] turns the result into a
// [Launch]. The first time, it installs the package into a fresh volume, in a sandbox that holds no
// keys and reaches only the registry. From then on it answers from its record, offline: the server
// runs straight from its entry point, and sees the volume read-only.
package packages

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images"
	"sleevedock/sandbox/images/ledger"
)

const (
	// mountPath is where a package's volume is, for its install and its servers alike. It is not under
	// /workspace, so looking for modules in the folders above it finds nothing that a sleeve wrote.
	mountPath = "/package"
	// volumePrefix marks the store's volumes among the engine's. No other volume may start with it.
	volumePrefix = "package."

	parallelInstalls = 3
	installBudget    = 10 * time.Minute
	cleanupBudget    = time.Minute
)

// A Request asks for a command's packages.
type Request struct {
	Command        Command
	InstallScripts bool
	// Progress, which may be nil, is called only when something must be packed or installed,
	// and never after Prepare returns.
	Progress func(line string)
}

// key is the same for all requests that can share an install.
func (r Request) key() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %q %t", r.Command.Package.Ecosystem, r.Command.packages(), r.InstallScripts))
	return fmt.Sprintf("%x", digest[:16])
}

// A Launch is how to start an installed server. It is the caller's to change.
type Launch struct {
	Image  string
	Mounts []sandbox.Mount
	Args   []string // the server's own are appended by the caller
	Env    []string
}

// An install is the record of a volume that holds a command's packages.
type install struct {
	Volume   string      `json:"volume"`
	Scripts  bool        `json:"scripts"`
	Packages []installed `json:"packages"` // those that the command names, in its order
}

type installed struct {
	Package
	Resolved string    `json:"resolved"` // the version that the registry gave
	Programs []program `json:"programs"`
}

// A Store holds a dock's installed packages. It is safe for concurrent use.
type Store struct {
	engine  sandbox.Engine
	library *images.Library
	dialer  *egress.Dialer
	log     *slog.Logger
	records *ledger.Ledger[install]
	slots   *semaphore.Weighted
	budget  time.Duration
}

// Open reads the records in dir and removes what interrupted installs left in the engine, so it
// belongs after the engine's Sweep.
func Open(dir string, engine sandbox.Engine, library *images.Library, dialer *egress.Dialer, log *slog.Logger) (*Store, error) {
	records, err := ledger.Open[install](dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		engine: engine, library: library, dialer: dialer, log: log,
		records: records, slots: semaphore.NewWeighted(parallelInstalls), budget: installBudget,
	}
	if err := s.tidy(); err != nil {
		return nil, fmt.Errorf("tidy packages: %w", err)
	}
	return s, nil
}

func (s *Store) tidy() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupBudget)
	defer cancel()
	unrecorded, err := s.engine.Volumes(ctx)
	if err != nil {
		return err
	}
	for key, record := range s.records.Records() {
		if i := slices.Index(unrecorded, record.Volume); i >= 0 {
			unrecorded = slices.Delete(unrecorded, i, i+1)
		} else if err := s.records.Forget(key); err != nil {
			return err
		}
	}
	for _, volume := range unrecorded {
		if strings.HasPrefix(volume, volumePrefix) {
			s.discard(ctx, volume)
		}
	}
	return nil
}

// Prepare gives the way to start a command's server, installing its packages if the dock never has.
// The first good install is kept, even if the registry later has newer versions that fit.
// Callers that want the same packages share one install, which goes on while any of them waits.
func (s *Store) Prepare(ctx context.Context, request Request) (Launch, error) {
	runtime, err := s.library.Node(ctx, request.Progress)
	if err != nil {
		return Launch{}, err
	}
	record, err := s.records.Once(ctx, request.key(), request.Progress, func(ctx context.Context, progress func(string)) (install, error) {
		record, err := s.install(ctx, runtime, request, progress)
		if err != nil {
			return install{}, fmt.Errorf("install %s: %w", request.Command.Package, err)
		}
		return record, nil
	})
	if err != nil {
		return Launch{}, err
	}
	program, err := pickProgram(record.Packages, request.Command.Bin)
	if err != nil {
		return Launch{}, err
	}
	return Launch{
		Image:  runtime.Image,
		Mounts: []sandbox.Mount{{Volume: record.Volume, Path: mountPath, ReadOnly: true}},
		Args:   program.args(),
		Env:    withPackagePrograms(runtime.Env),
	}, nil
}

func (s *Store) install(ctx context.Context, runtime images.Runtime, request Request, progress func(string)) (install, error) {
	pkg := request.Command.Package
	if !s.slots.TryAcquire(1) {
		progress("waiting for other installs before " + pkg.String())
		if err := s.slots.Acquire(ctx, 1); err != nil {
			return install{}, err
		}
	}
	defer s.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, s.budget)
	defer cancel()
	began := time.Now()

	progress("installing " + pkg.String())
	job := npmInstall{
		engine: s.engine, dialer: s.dialer, runtime: runtime, progress: progress,
		volume:   volumePrefix + strings.ToLower(rand.Text()[:12]),
		packages: request.Command.packages(), scripts: request.InstallScripts,
	}
	packages, err := job.run(ctx)
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("not done after %v: check that the registry answers, and that no install script hangs", s.budget)
		}
		s.discard(ctx, job.volume)
		return install{}, err
	}
	s.log.Info("installed a package", "package", pkg.Name, "version", packages[0].Resolved, "took", time.Since(began).Round(time.Millisecond))
	return install{Volume: job.volume, Scripts: request.InstallScripts, Packages: packages}, nil
}

// discard removes a volume that no record names. One that stays is tried again at the next Open.
func (s *Store) discard(ctx context.Context, volume string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupBudget)
	defer cancel()
	if err := s.engine.RemoveVolume(ctx, volume); err != nil {
		s.log.Warn("an unfinished install could not be removed", "volume", volume, "error", err)
	}
}
