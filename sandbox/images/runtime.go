package images

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const packBudget = 5 * time.Minute

// A Want describes the runtime that a caller needs.
type Want struct {
	Kind     Kind
	Range    string                    // what Fits accepts, as the package wrote it
	Fits     func(version string) bool // nil: any version
	Fresh    bool                      // look again at the machine or registry; the same Image if nothing changed
	Progress func(line string)         // may be nil; called only if something is packed or pulled
}

func (w Want) fits(version string) bool { return w.Fits == nil || w.Fits(version) }

func (w Want) String() string { return strings.TrimSpace(recipes[w.Kind].title + " " + w.Range) }

// Runtime gives the image that the Config names for the kind. Where it names none, that is the
// first of the machine's installations that fits, or else the public default.
func (l *Library) Runtime(ctx context.Context, want Want) (Runtime, error) {
	slot := key(string(want.Kind), want.Range)
	if !want.Fresh {
		id, err := l.choices.Once(ctx, slot, want.Progress, func(ctx context.Context, progress func(string)) (string, error) {
			shared := want
			shared.Progress = progress
			chosen, err := l.choose(ctx, shared)
			return chosen.Image, err
		})
		if err != nil {
			return Runtime{}, err
		}
		if chosen, ok := l.images.Get(id); ok && want.fits(chosen.Version) {
			return chosen.clone().Runtime, nil
		}
	}
	chosen, err := l.choose(ctx, want)
	if err != nil {
		return Runtime{}, err
	}
	return chosen.clone().Runtime, l.choices.Put(slot, chosen.Image)
}

func (l *Library) choose(ctx context.Context, want Want) (image, error) {
	if ref := l.named[want.Kind]; ref != "" {
		named, err := l.pull(ctx, want.Kind, ref, want.Fresh, want.Progress)
		if err == nil && !want.fits(named.Version) {
			err = fmt.Errorf("%s is needed, and %s has %s: name another %s image in the dock's config", want, ref, named.Version, want.Kind)
		}
		return named, err
	}
	r := recipes[want.Kind]
	var atHand []string
	for found := range r.find(ctx) {
		described := strings.TrimSpace(found.version + " at " + found.program)
		if !want.fits(found.version) {
			atHand = append(atHand, described)
			continue
		}
		packed, err := l.pack(ctx, want, found)
		if _, unusable := errors.AsType[unusableError](err); !unusable {
			return packed, err
		}
		atHand = append(atHand, fmt.Sprintf("%s (%v)", described, err))
	}
	if ctx.Err() != nil {
		return image{}, ctx.Err()
	}
	public, err := l.pullPublic(ctx, want)
	if err != nil {
		if len(atHand) == 0 {
			atHand = []string{"none"}
		}
		return image{}, fmt.Errorf("no usable %s: this machine has %s; %w; install %s, or name a %s image in the dock's config",
			want, strings.Join(atHand, ", "), err, r.install, want.Kind)
	}
	return public, nil
}

func (l *Library) pullPublic(ctx context.Context, want Want) (image, error) {
	r := recipes[want.Kind]
	version, _, _ := strings.Cut(r.series, ".%d")
	if r.publicMayFit(want) {
		public, err := l.pull(ctx, want.Kind, r.public, want.Fresh, want.Progress)
		if err != nil || want.fits(public.Version) {
			return public, err
		}
		version = public.Version
	}
	return image{}, fmt.Errorf("the default image has %s", version)
}

// pack gives the image of an installation as it is now, and makes it if there is none.
func (l *Library) pack(ctx context.Context, want Want, found installation) (image, error) {
	if found.fault != nil {
		return image{}, unusableError{found.fault}
	}
	root := newRootfs()
	if err := addBase(ctx, root, l.dialer.CABundle()); err != nil {
		return image{}, unusableError{err}
	}
	if err := found.add(ctx, root); err != nil {
		return image{}, unusableError{err}
	}
	fingerprint, err := root.fingerprint()
	if err != nil {
		return image{}, unusableError{err}
	}
	runtime := Runtime{Image: string(want.Kind) + "-" + key(fingerprint), Env: slices.Clip(root.env)}
	return l.images.Once(ctx, runtime.Image, want.Progress, func(ctx context.Context, progress func(string)) (image, error) {
		ctx, cancel := context.WithTimeout(ctx, packBudget)
		defer cancel()
		progress("packing this machine's " + strings.TrimSpace(recipes[want.Kind].title+" "+found.version))
		return l.store(ctx, want.Kind, Pulled{Runtime: runtime}, root.writeTar)
	})
}
