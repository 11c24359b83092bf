// Package packages installs what local servers run, once per dock.
//
// [ParseCommand] or [ParseImage] reads a server's definition, and [Store.Prepare] turns the result
// into a [Launch]. The first time, it picks a runtime and installs the packages into a fresh volume,
// in a sandbox that holds no keys and reaches only the registry. From then on it answers from its
// record, offline: the server runs straight from its entry point, and sees the volume read-only.
//
// [Store.Refresh] makes a newer install beside the recorded one, and [Store.Prune] frees the unused.
package packages

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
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
	allWork          = math.MaxInt32
)

// A Request asks for what a command runs on.
type Request struct {
	Command        Command
	InstallScripts bool // only npm packages have any
	// Progress, which may be nil, is called only when something must be packed or installed,
	// and never after the call that it was given to returns.
	Progress func(line string)
	// BeforeScripts, which may be nil, sees what was resolved before any install script runs, and
	// its error ends the install. Of callers that share an install, only the first is asked.
	BeforeScripts func(context.Context, Tree) error
}

func (r Request) scripts() bool { return r.InstallScripts && r.Command.Package.Ecosystem == NPM }

// Key is the same for all requests that can share an install.
func (r Request) Key() string {
	c := r.Command
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %s %q %q %t", c.kind(), c.Package.Ecosystem, c.Packages(), c.Python, r.scripts()))
	return fmt.Sprintf("%x", digest[:16])
}

// A Store holds a dock's installs. It is safe for concurrent use.
type Store struct {
	engine  sandbox.Engine
	library *images.Library
	dialer  *egress.Dialer
	config  Config
	log     *slog.Logger
	records *ledger.Ledger[install]
	slots   *semaphore.Weighted
	// unrecorded is held by whatever uses a volume or image that no record names yet. Prune takes all of it.
	unrecorded *semaphore.Weighted
	budget     time.Duration

	mu    sync.Mutex
	turns map[string]*semaphore.Weighted // by key: held to replace a record
}

// Open reads the records in dir and removes what interrupted installs left in the engine, so it
// belongs after the engine's Sweep.
func Open(dir string, engine sandbox.Engine, library *images.Library, dialer *egress.Dialer, config Config, log *slog.Logger) (*Store, error) {
	records, err := ledger.Open[install](dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		engine: engine, library: library, dialer: dialer, config: config, log: log, records: records,
		slots: semaphore.NewWeighted(parallelInstalls), unrecorded: semaphore.NewWeighted(allWork), budget: installBudget,
		turns: map[string]*semaphore.Weighted{},
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupBudget)
	defer cancel()
	if err := s.tidy(ctx); err != nil {
		return nil, fmt.Errorf("tidy packages: %w", err)
	}
	return s, nil
}

// tidy marks the records that have lost their volume, and drops the volumes that have no record.
func (s *Store) tidy(ctx context.Context) error {
	unrecorded, err := s.engine.Volumes(ctx)
	if err != nil {
		return err
	}
	for key, record := range s.records.Records() {
		if i := slices.Index(unrecorded, record.Volume); i >= 0 {
			unrecorded = slices.Delete(unrecorded, i, i+1)
		} else if record.Volume != "" {
			record.Volume = ""
			if err := s.records.Put(key, record); err != nil {
				return err
			}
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
// The first good install is kept, with its runtime, even if newer versions later fit.
// Callers that want the same packages share one install, which goes on while any of them waits.
func (s *Store) Prepare(ctx context.Context, request Request) (Launch, error) {
	key := request.Key()
	record, known := s.records.Get(key)
	if known && s.whole(record) {
		return record.launch(request.Command)
	}
	if err := s.unrecorded.Acquire(ctx, 1); err != nil {
		return Launch{}, err
	}
	defer s.unrecorded.Release(1)
	if known {
		if err := s.mend(ctx, request); err != nil {
			return Launch{}, err
		}
	}
	record, err := s.records.Once(ctx, key, request.Progress, func(ctx context.Context, progress func(string)) (install, error) {
		record, err := s.install(ctx, &job{request: request, progress: progress})
		if errors.Is(err, errNoProgram) { // fetching it again would change nothing
			return install{Title: record.Title, Unrunnable: err.Error()}, nil
		}
		return record, err
	})
	if err != nil {
		return Launch{}, err
	}
	return record.launch(request.Command)
}

func (s *Store) install(ctx context.Context, j *job) (install, error) {
	pkg := j.request.Command.Package
	j.store, j.Title, j.Scripts = s, pkg.String(), j.request.scripts()
	if j.progress == nil {
		j.progress = func(string) {}
	}
	var err error
	switch pkg.Ecosystem {
	case NPM:
		err = s.fillVolume(ctx, j, j.installNpm)
	case PyPI:
		err = s.fillVolume(ctx, j, j.installPyPI)
	case Image:
		err = j.pull(ctx)
	default:
		err = j.useRuntime(ctx, "", nil)
	}
	return j.install, err
}

// fillVolume runs a job's work on a fresh volume, which it removes if the work fails.
func (s *Store) fillVolume(ctx context.Context, j *job, work func(context.Context) error) error {
	if !s.slots.TryAcquire(1) {
		j.progress(j.Title + ": waiting for other installs")
		if err := s.slots.Acquire(ctx, 1); err != nil {
			return err
		}
	}
	defer s.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, s.budget)
	defer cancel()
	began := time.Now()

	j.Volume = volumePrefix + strings.ToLower(rand.Text()[:12])
	err := work(ctx)
	if err == nil && j.kept != nil && j.Resolution != j.kept.Resolution {
		err = errors.New("the same versions are not all that it needs now")
	}
	if err == nil {
		err = j.checkRunnable()
	}
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("not done after %v: check that the registry answers, and that no install script hangs", s.budget)
		}
		s.discard(ctx, j.Volume)
		return fmt.Errorf("install %s: %w", j.Title, err)
	}
	s.log.Info("installed a package", "package", j.Packages[0].Name, "version", j.Packages[0].Resolved, "took", time.Since(began).Round(time.Millisecond))
	return nil
}

// discard removes a volume that no record names, if there is one. One that stays is tried again at
// the next Open or Prune.
func (s *Store) discard(ctx context.Context, volume string) {
	if volume == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupBudget)
	defer cancel()
	if err := s.engine.RemoveVolume(ctx, volume); err != nil && !errors.Is(err, sandbox.ErrInUse) {
		s.log.Warn("an unused install could not be removed", "volume", volume, "error", err)
	}
}
