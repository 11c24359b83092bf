package check

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

const (
	requestsAtOnce = 12
	requestTime    = 30 * time.Second
	maxAnswer      = 64 << 20
)

var errNotFound = errors.New("the registry does not have it")

// A fetcher reads from registries, a few requests at a time.
type fetcher struct {
	dialer *egress.Dialer
	slots  *semaphore.Weighted

	mu         sync.Mutex
	transports map[route]*http.Transport
}

// A route is an origin, and whether it is a configured registry's own.
type route struct {
	origin     string
	configured bool
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

// transport reaches a private address only for a registry itself, and not where its answers point.
func (f *fetcher) transport(address *url.URL, configured bool) *http.Transport {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := route{originOf(address), configured}
	if f.transports[key] == nil {
		dialer := f.dialer
		if !configured {
			dialer = dialer.PublicOnly(nil)
		}
		f.transports[key] = dialer.Transport(address)
		f.transports[key].MaxIdleConnsPerHost = requestsAtOnce
	}
	return f.transports[key]
}

func (f *fetcher) close() {
	for _, transport := range f.transports {
		transport.CloseIdleConnections()
	}
}

// A visit sends a registry's credential to its origin alone, wherever redirects lead.
type visit struct {
	*fetcher
	source packages.Source
}

func (v visit) RoundTrip(request *http.Request) (*http.Response, error) {
	own := strings.HasPrefix(v.source.URL+"/", originOf(request.URL)+"/")
	if own && v.source.Authorization != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", v.source.Authorization)
	}
	return v.transport(request.URL, own).RoundTrip(request)
}

// get also returns where the answer came from. Its errors repeat neither the URL nor the answer,
// as either may hold a credential.
func (f *fetcher) get(ctx context.Context, source packages.Source, address, accept string) ([]byte, *url.URL, error) {
	if err := f.slots.Acquire(ctx, 1); err != nil {
		return nil, nil, context.Cause(ctx)
	}
	defer f.slots.Release(1)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, errors.New("its address is not valid")
	}
	request.Header.Set("Accept", accept)
	response, err := (&http.Client{Transport: visit{f, source}, Timeout: requestTime}).Do(request)
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusNotFound:
		return nil, nil, errNotFound
	case status != http.StatusOK:
		return nil, nil, fmt.Errorf("the registry answered %d %s", status, http.StatusText(status))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(body) > maxAnswer {
		return nil, nil, fmt.Errorf("the answer is over %d MiB", maxAnswer>>20)
	}
	return body, response.Request.URL, err
}
