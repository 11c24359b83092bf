// Package images gives sandboxes their root file systems, so that no folder of the machine is mounted.
//
// [Library.Runtime] gives an image with a shell, with Node, or with Python and uv. It packs one from
// programs that the machine already has, and pulls a public one only where none of them fits.
// [Library.Pull] gives a server's own image. Every image is flat and trusts the dock's CA roots.
//
// The library records what it gave, and gives the same again, offline, until it is asked for a
// fresh one. An image stays until [Library.Prune], or until the CA roots or the [Config] change.
package images

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"sleevedock/sandbox"
	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/images/ledger"
)

const cleanupBudget = time.Minute

// Config names images to use in place of the machine's programs and the public defaults.
type Config struct {
	Sleeve, Node, Python string
}

// A Runtime is an image and what it takes to run programs in it.
type Runtime struct {
	Image   string   `json:"image"`
	Env     []string `json:"env"`               // PATH, SSL_CERT_FILE and the like; the caller's to change
	Version string   `json:"version,omitempty"` // of the language, as in 24.16.0; other images have none
}

// An image is the record of one of the engine's images. A packed one has only a Runtime.
type image struct {
	Pulled
	Kind  Kind   `json:"kind,omitempty"`  // a server's own image has none
	Named string `json:"named,omitempty"` // what the Config named for Kind
	Trust string `json:"trust"`           // the fingerprint of the CA roots inside
}

// A Library holds a dock's images. It is safe for concurrent use.
type Library struct {
	engine sandbox.Engine
	dialer *egress.Dialer
	log    *slog.Logger
	named  map[Kind]string
	trust  string

	images  *ledger.Ledger[image]  // by id
	choices *ledger.Ledger[string] // the image that answered each want
	digests *ledger.Ledger[string] // the digest that each reference had; it outlives a change of CA roots

	pruning sync.Mutex
}

// Open reads the records in dir and removes every image of the engine that they do not name, so it
// belongs before the dock's first sandbox and after the engine's Sweep. An image made with other CA
// roots or another Config is removed too, and made again when it is needed.
func Open(dir string, engine sandbox.Engine, dialer *egress.Dialer, config Config, log *slog.Logger) (*Library, error) {
	l := &Library{
		engine: engine, dialer: dialer, log: log,
		named: map[Kind]string{Base: config.Sleeve, Node: config.Node, Python: config.Python},
		trust: key(string(dialer.CABundle())),
	}
	for kind, ref := range l.named {
		if _, err := parseReference(ref); ref != "" && err != nil {
			return nil, fmt.Errorf("the %s image in the dock's config: %w", kind, err)
		}
	}
	var imagesErr, choicesErr, digestsErr error
	l.images, imagesErr = ledger.Open[image](filepath.Join(dir, "stored"))
	l.choices, choicesErr = ledger.Open[string](filepath.Join(dir, "choices"))
	l.digests, digestsErr = ledger.Open[string](filepath.Join(dir, "digests"))
	if err := errors.Join(imagesErr, choicesErr, digestsErr); err != nil {
		return nil, err
	}
	if err := l.tidy(); err != nil {
		return nil, fmt.Errorf("tidy images: %w", err)
	}
	return l, nil
}

// key gives a short name, fit for a file or an image, that depends on all its parts.
func key(parts ...string) string {
	return fmt.Sprintf("%.10x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (l *Library) tidy() error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupBudget)
	defer cancel()
	unrecorded, err := l.engine.Images(ctx)
	if err != nil {
		return err
	}
	for id, record := range l.images.Records() {
		if i := slices.Index(unrecorded, id); i >= 0 && record.Trust == l.trust && record.Named == l.named[record.Kind] {
			unrecorded = slices.Delete(unrecorded, i, i+1)
		} else if err := l.images.Forget(id); err != nil {
			return err
		}
	}
	for _, id := range unrecorded {
		l.discard(ctx, id)
	}
	return l.forgetLostChoices()
}

func (l *Library) forgetLostChoices() error {
	for want, id := range l.choices.Records() {
		if !l.Has(id) {
			if err := l.choices.Forget(want); err != nil {
				return err
			}
		}
	}
	return nil
}

// Has reports whether an image that the library once gave is still there.
func (l *Library) Has(image string) bool {
	_, ok := l.images.Get(image)
	return ok
}

// Prune removes the images that are not in keep and that no sandbox holds, and lists them.
func (l *Library) Prune(ctx context.Context, keep []string) (removed []string, err error) {
	l.pruning.Lock()
	defer l.pruning.Unlock()
	var faults []error
	records := l.images.Records()
	for _, id := range slices.Sorted(maps.Keys(records)) {
		if slices.Contains(keep, id) {
			continue
		}
		switch err := l.engine.RemoveImage(ctx, id); {
		case errors.Is(err, sandbox.ErrInUse):
		case err != nil:
			faults = append(faults, fmt.Errorf("remove the image %s: %w", id, err))
		default:
			removed = append(removed, id)
			faults = append(faults, l.images.Forget(id), l.forgetDigest(records[id].Digest))
		}
	}
	return removed, errors.Join(append(faults, l.forgetLostChoices())...)
}

// forgetDigest lets references be looked up again once no image has their digest.
func (l *Library) forgetDigest(digest string) error {
	for _, record := range l.images.Records() {
		if record.Digest == digest {
			return nil
		}
	}
	var faults []error
	for ref, recorded := range l.digests.Records() {
		if recorded == digest {
			faults = append(faults, l.digests.Forget(ref))
		}
	}
	return errors.Join(faults...)
}

// store imports the tar that write gives. An image of a kind must then pass that kind's probe.
func (l *Library) store(ctx context.Context, kind Kind, made Pulled, write func(io.Writer) error) (image, error) {
	began := time.Now()
	err := l.importImage(ctx, made.Image, write)
	if err == nil && kind != "" {
		made.Version, err = l.probe(ctx, kind, made.Runtime)
	}
	if err != nil {
		l.discard(ctx, made.Image)
		return image{}, err
	}
	l.log.Info("stored an image", "image", made.Image, "took", time.Since(began).Round(time.Millisecond))
	return image{Pulled: made, Kind: kind, Named: l.named[kind], Trust: l.trust}, nil
}

func (l *Library) importImage(ctx context.Context, id string, write func(io.Writer) error) error {
	reader, writer := io.Pipe()
	written := make(chan error)
	go func() {
		err := write(writer)
		writer.CloseWithError(err)
		written <- err
	}()
	importErr := l.engine.ImportImage(ctx, id, reader)
	reader.Close()
	if err := <-written; err != nil && !errors.Is(err, io.ErrClosedPipe) {
		return err
	}
	return importErr
}

// discard removes an image that no record names. One that stays is tried again at the next Open.
func (l *Library) discard(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupBudget)
	defer cancel()
	if err := l.engine.RemoveImage(ctx, id); err != nil {
		l.log.Warn("an unused image could not be removed", "image", id, "error", err)
	}
}
