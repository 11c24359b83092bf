package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Pulled is an image from a registry, and how it asks to be run.
type Pulled struct {
	Runtime
	Digest     string   `json:"digest,omitempty"` // REPOSITORY@Digest is a reference to this very image
	Dir        string   `json:"dir,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}

func (p Pulled) clone() Pulled {
	p.Env, p.Entrypoint, p.Cmd = slices.Clone(p.Env), slices.Clone(p.Entrypoint), slices.Clone(p.Cmd)
	return p
}

// ParseReference gives the one spelling of a reference's repository, as in docker.io/mcp/fetch,
// and reports whether the reference holds a digest.
func ParseReference(ref string) (repository string, pinned bool, err error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return "", false, err
	}
	_, pinned = parsed.(name.Digest)
	return registryOf(parsed) + "/" + parsed.Context().RepositoryStr(), pinned, nil
}

// parseReference does not repeat ref in its error, as it may be a URL with a password in it.
func parseReference(ref string) (name.Reference, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil || strings.Contains(ref, "//") {
		return nil, errors.New("not an image reference: write [REGISTRY/]NAME[:TAG][@sha256:DIGEST], the name in lower case, as in ghcr.io/team/server:1.2")
	}
	return parsed, nil
}

func registryOf(ref name.Reference) string {
	if registry := strings.ToLower(ref.Context().RegistryStr()); registry != name.DefaultRegistry {
		return registry
	}
	return "docker.io"
}

// Pull gives a server's own image, with the dock's CA roots and nothing else added. A tag keeps
// the digest that it had at its first pull, until fresh asks the registry again.
// progress, which may be nil, is called only if something is downloaded.
func (l *Library) Pull(ctx context.Context, ref string, fresh bool, progress func(line string)) (Pulled, error) {
	pulled, err := l.pull(ctx, "", ref, fresh, progress)
	return pulled.clone(), err
}

func (l *Library) pull(ctx context.Context, kind Kind, ref string, fresh bool, progress func(string)) (image, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return image{}, err
	}
	slot := key(parsed.Name())
	digest, recorded := l.digests.Get(slot)
	if pinned, ok := parsed.(name.Digest); ok {
		digest, recorded, fresh = pinned.DigestStr(), true, false
	}
	if fresh || !recorded {
		if digest, err = l.lookUp(ctx, parsed); err != nil {
			return image{}, fmt.Errorf("pull %s: %w", ref, err)
		}
	}
	// Keys are granted to a repository, so one must not pass for another by naming its digest.
	id := cmp.Or(string(kind), "server") + "-" + key(parsed.Context().Name(), digest, l.trust)
	pulled, err := l.images.Once(ctx, id, progress, func(ctx context.Context, progress func(string)) (image, error) {
		progress("pulling " + ref)
		return l.download(ctx, kind, id, parsed.Context().Digest(digest), func(line string) { progress("pulling " + ref + ": " + line) })
	})
	switch {
	case err != nil && recorded && !fresh && !strings.HasSuffix(ref, digest):
		return image{}, fmt.Errorf("pull %s at its recorded digest %s (`dock update` takes the tag's newest): %w", ref, digest, err)
	case err != nil:
		return image{}, fmt.Errorf("pull %s: %w", ref, err)
	case fresh || !recorded:
		err = l.digests.Put(slot, digest)
	}
	return pulled, err
}

func (l *Library) download(ctx context.Context, kind Kind, id string, ref name.Digest, progress func(string)) (image, error) {
	r := l.dialRegistry(ctx, ref, pullBudget)
	defer r.close()
	source, config, err := r.image(progress)
	if err != nil {
		return image{}, r.explain(err)
	}
	env := config.Env
	if !slices.ContainsFunc(env, func(setting string) bool { return strings.HasPrefix(setting, "PATH=") }) {
		env = append(env, defaultPath)
	}
	made := Pulled{
		Runtime: Runtime{Image: id, Env: trusting(pulledBundle, env)},
		Digest:  ref.DigestStr(), Dir: cmp.Or(config.WorkingDir, "/"), Entrypoint: config.Entrypoint, Cmd: config.Cmd,
	}
	free, _, err := l.engine.Space(ctx)
	if err != nil {
		return image{}, err
	}
	flat := flattening{roots: l.dialer.CABundle(), bundles: bundlesOf(env), limit: max(0, min(maxImageSize, free-diskReserve))}
	stored, err := l.store(r.ctx, kind, made, func(w io.Writer) error { return flat.write(w, source) })
	return stored, r.explain(err)
}
