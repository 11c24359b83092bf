package images

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"sleevedock/internal/printable"
	"sleevedock/sandbox/egress"
)

const (
	lookUpBudget = 2 * time.Minute
	pullBudget   = 30 * time.Minute
)

var platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

// A registry is one conversation about one reference, within a time budget.
type registry struct {
	ctx       context.Context
	cancel    context.CancelFunc
	ref       name.Reference
	transport *http.Transport

	received atomic.Int64
	report   atomic.Pointer[func(received int64)]
}

func (l *Library) dialRegistry(ctx context.Context, ref name.Reference, budget time.Duration) *registry {
	r := &registry{ref: ref, transport: l.dialer.RegistryTransport(ref.Context().RegistryStr())}
	r.ctx, r.cancel = context.WithTimeoutCause(ctx, budget,
		fmt.Errorf("it took more than %.0f minutes: check the connection to %s", budget.Minutes(), registryOf(ref)))
	return r
}

func (r *registry) close() {
	r.cancel()
	r.transport.CloseIdleConnections()
}

func (r *registry) get() (*remote.Descriptor, error) {
	return remote.Get(r.ref, remote.WithContext(r.ctx), remote.WithTransport(r), remote.WithPlatform(platform),
		remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

// lookUp gives the digest that a tag has now.
func (l *Library) lookUp(ctx context.Context, ref name.Reference) (string, error) {
	r := l.dialRegistry(ctx, ref, lookUpBudget)
	defer r.close()
	descriptor, err := r.get()
	if err != nil {
		return "", r.explain(err)
	}
	return descriptor.Digest.String(), nil
}

// image gives the image for this machine. Its layers are downloaded as they are read.
func (r *registry) image(progress func(string)) (v1.Image, v1.Config, error) {
	descriptor, err := r.get()
	if err != nil {
		return nil, v1.Config{}, err
	}
	source, err := descriptor.Image()
	if err != nil {
		return nil, v1.Config{}, err
	}
	config, err := source.ConfigFile()
	if err != nil {
		return nil, v1.Config{}, err
	}
	if config.OS != platform.OS || config.Architecture != platform.Architecture {
		return nil, v1.Config{}, fmt.Errorf("it is built for %q, and this machine is %s: use a tag that is built for it", config.OS+"/"+config.Architecture, platform)
	}
	manifest, err := source.Manifest()
	if err != nil {
		return nil, v1.Config{}, err
	}
	var total int64
	for _, layer := range manifest.Layers {
		total += layer.Size
	}
	report := func(received int64) { progress(fmt.Sprintf("%d of %d MiB", min(received, total)>>20, total>>20)) }
	r.report.Store(&report)
	return source, config.Config, nil
}

// RoundTrip counts what is downloaded.
func (r *registry) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.transport.RoundTrip(request)
	if err == nil {
		response.Body = countedBody{response.Body, r}
	}
	return response, err
}

type countedBody struct {
	io.ReadCloser
	registry *registry
}

func (b countedBody) Read(p []byte) (int, error) {
	const step = 4 << 20
	n, err := b.ReadCloser.Read(p)
	received := b.registry.received.Add(int64(n))
	if report := b.registry.report.Load(); report != nil && received/step > (received-int64(n))/step {
		(*report)(received)
	}
	return n, err
}

// explain gives an error's cause and remedy. A registry's own words are left out or made printable.
func (r *registry) explain(err error) error {
	if err == nil {
		return nil
	}
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	host := registryOf(r.ref)
	answer, answered := errors.AsType[*transport.Error](err)
	refusal, refused := errors.AsType[*egress.RefusedError](err)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%s has a certificate from an unknown CA: set caFile in the dock's config", host)
	case refused && refusal.Reason == egress.PrivateAddress:
		return fmt.Errorf("%s, a public registry, refers to %s, which has a private address: pull from a registry that serves its own images", host, refusal.Host)
	case !answered:
		return errors.New(printable.Line(err.Error()))
	case answer.StatusCode == http.StatusUnauthorized, answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s refused access: check the name, and if the image is private run `docker login %[1]s` as the dock's user", host)
	case answer.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s has no such image: check the name and the tag", host)
	case answer.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("%s is limiting pulls: wait, or run `docker login %[1]s` as the dock's user", host)
	default:
		return fmt.Errorf("%s answered %d %s", host, answer.StatusCode, http.StatusText(answer.StatusCode))
	}
}
