// Package images gives sandboxes their root file systems, with no registry and no host folder.
//
// A [Library] packs programs that the machine already has, with their shared libraries and the
// dock's CA roots, into a flat image. It proves the image by running it, and records it, so that
// later starts pack nothing. [Library.Sleeve] has a shell, common utilities and git;
// [Library.Node] adds Node and npm.
package images

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"sleevedock/internal/printable"
	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images/ledger"
)

const (
	packBudget    = 5 * time.Minute
	cleanupBudget = time.Minute
)

// A Runtime is an image and what it takes to run programs in it.
type Runtime struct {
	Image   string   `json:"image"`
	Env     []string `json:"env"`               // PATH, SSL_CERT_FILE and the like; the caller's to change
	Version string   `json:"version,omitempty"` // of the language, as in 24.16.0; the sleeve has none
}

// packed is the record of a runtime.
type packed struct {
	Runtime
	Trust string `json:"trust"` // the digest of the CA bundle inside
}

// A recipe says what goes into one kind of image, besides the base that all share.
type recipe struct {
	name  string // the key of its record, and the start of its image's id
	title string
	add   func(context.Context, *rootfs) (version string, err error)
	probe string // a shell script that fails unless what add put in works
}

var sleeveRecipe = recipe{
	name:  "sleeve",
	title: "the sleeve's shell and utilities",
	add:   func(context.Context, *rootfs) (string, error) { return "", nil },
	probe: "ls / >/dev/null; if command -v git; then git init -q /tmp/probe; fi",
}

// A Library holds a dock's images. It is safe for concurrent use.
type Library struct {
	engine  sandbox.Engine
	records *ledger.Ledger[packed]
	bundle  []byte
	trust   string
	log     *slog.Logger
}

// Open reads the records in dir and removes every image of the engine that they do not name, so it
// belongs before the dock's first sandbox and after the engine's Sweep. An image whose CA roots are
// no longer the dialer's is dropped too, and packed again when it is needed.
func Open(dir string, engine sandbox.Engine, dialer *egress.Dialer, log *slog.Logger) (*Library, error) {
	records, err := ledger.Open[packed](dir)
	if err != nil {
		return nil, err
	}
	bundle := dialer.CABundle()
	l := &Library{engine: engine, records: records, bundle: bundle, trust: fmt.Sprintf("sha256:%x", sha256.Sum256(bundle)), log: log}
	if err := l.tidy(); err != nil {
		return nil, fmt.Errorf("tidy images: %w", err)
	}
	return l, nil
}

func (l *Library) tidy() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupBudget)
	defer cancel()
	unrecorded, err := l.engine.Images(ctx)
	if err != nil {
		return err
	}
	for name, record := range l.records.Records() {
		if i := slices.Index(unrecorded, record.Image); i >= 0 && record.Trust == l.trust {
			unrecorded = slices.Delete(unrecorded, i, i+1)
		} else if err := l.records.Forget(name); err != nil {
			return err
		}
	}
	for _, image := range unrecorded {
		l.discard(ctx, image)
	}
	return nil
}

// Sleeve gives the runtime of a sleeve: a shell, common utilities, git and CA roots.
func (l *Library) Sleeve(ctx context.Context) (Runtime, error) {
	return l.runtime(ctx, sleeveRecipe, nil)
}

// Node gives a runtime with node and npm on its PATH, and all that a sleeve has.
// progress, which may be nil, is called only if it must be packed.
func (l *Library) Node(ctx context.Context, progress func(line string)) (Runtime, error) {
	return l.runtime(ctx, nodeRecipe, progress)
}

func (l *Library) runtime(ctx context.Context, r recipe, progress func(string)) (Runtime, error) {
	record, err := l.records.Once(ctx, r.name, progress, func(ctx context.Context, progress func(string)) (packed, error) {
		progress("packing " + r.title + " from this machine")
		runtime, err := l.pack(ctx, r)
		if err != nil {
			return packed{}, fmt.Errorf("pack %s: %w", r.title, err)
		}
		return packed{Runtime: runtime, Trust: l.trust}, nil
	})
	record.Env = slices.Clone(record.Env)
	return record.Runtime, err
}

func (l *Library) pack(ctx context.Context, r recipe) (Runtime, error) {
	ctx, cancel := context.WithTimeout(ctx, packBudget)
	defer cancel()
	began := time.Now()

	root := newRootfs()
	if err := addBase(ctx, root, l.bundle); err != nil {
		return Runtime{}, err
	}
	version, err := r.add(ctx, root)
	if err != nil {
		return Runtime{}, err
	}
	runtime := Runtime{Image: r.name + "-" + strings.ToLower(rand.Text()[:12]), Env: root.env, Version: version}
	if err := l.importImage(ctx, runtime.Image, root); err != nil {
		return Runtime{}, err
	}
	if err := l.probe(ctx, runtime, r); err != nil {
		l.discard(ctx, runtime.Image)
		return Runtime{}, err
	}
	l.log.Info("packed an image", "image", runtime.Image, "took", time.Since(began).Round(time.Millisecond))
	return runtime, nil
}

func (l *Library) importImage(ctx context.Context, id string, root *rootfs) error {
	reader, writer := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		writer.CloseWithError(root.writeTar(writer))
	}()
	err := l.engine.ImportImage(ctx, id, reader)
	reader.Close()
	<-written
	return err
}

func (l *Library) probe(ctx context.Context, runtime Runtime, r recipe) error {
	var stderr bytes.Buffer
	err := sandbox.Run(ctx, l.engine,
		sandbox.Policy{Name: "probe/" + r.name, Image: runtime.Image, Limits: sandbox.DefaultLimits},
		sandbox.Program{Args: []string{"/bin/sh", "-ec", r.probe}, Env: runtime.Env, Dir: "/", Stderr: &stderr},
		nil, nil)
	if _, exited := errors.AsType[*sandbox.ExitError](err); exited {
		return fmt.Errorf("the machine's programs do not run in a sandbox (%w): %s", err, printable.Line(stderr.String()))
	}
	return err
}

// discard removes an image that no record names. One that stays is tried again at the next Open.
func (l *Library) discard(ctx context.Context, image string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupBudget)
	defer cancel()
	if err := l.engine.RemoveImage(ctx, image); err != nil {
		l.log.Warn("an unused image could not be removed", "image", image, "error", err)
	}
}
