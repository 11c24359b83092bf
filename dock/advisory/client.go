package advisory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sleevedock/sandbox/egress"
	"sleevedock/sandbox/packages"
)

// DefaultURL is the advisory service, unless DOCK_OSV_URL names another.
const DefaultURL = "https://api.osv.dev"

const (
	batchSize     = 1000 // the most that OSV takes
	maxPages      = 50
	maxMatches    = 5000
	maxAnswer     = 16 << 20
	detailsAtOnce = 8

	// A machine that cannot reach OSV learns so quickly, while a busy OSV has time to answer.
	connectTime = 2 * time.Second
	checkTime   = time.Minute
)

var ecosystems = map[string]string{packages.NPM: "npm", packages.PyPI: "PyPI"}

// A Client asks a service that has OSV's API.
type Client struct {
	URL       *url.URL
	Transport http.RoundTripper
}

// NewClient returns a client of the service that DOCK_OSV_URL names, or else of OSV.
func NewClient(dialer *egress.Dialer) (Client, error) {
	address, err := url.Parse(cmp.Or(os.Getenv("DOCK_OSV_URL"), DefaultURL))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return Client{}, errors.New("DOCK_OSV_URL is not an http:// or https:// URL")
	}
	return Client{URL: address, Transport: dialer.Transport(address)}, nil
}

// Check returns the advisories on these releases, the worst first, within a minute. With an error
// it also returns what it had learned by then, so that a malicious package is not overlooked for
// want of details. It asks for those in the order given.
func (c Client) Check(ctx context.Context, releases []Package) ([]Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	matches, listErr := c.list(ctx, releases)
	entries, detailErr := c.details(ctx, matches)
	var findings []Finding
	for _, m := range matches {
		if entry := entries[m.id]; !entry.withdrawn() {
			findings = append(findings, entry.finding(m.release))
		}
	}
	err := cmp.Or(listErr, detailErr)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	}
	if err != nil {
		err = fmt.Errorf("asking OSV at %s: %w", c.URL.Host, err)
	}
	return merge(findings), err
}

type match struct {
	id      string
	release Package
}

type query struct {
	Package   named  `json:"package"`
	Version   string `json:"version"`
	PageToken string `json:"page_token,omitempty"`

	release Package
}

type named struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
}

// list finds the ids of the advisories on each release. Each query of a batch has its own pages.
func (c Client) list(ctx context.Context, releases []Package) (matches []match, err error) {
	var pending []query
	for _, release := range releases {
		pending = append(pending, query{Package: named{ecosystems[release.Ecosystem], release.Name}, Version: release.Version, release: release})
	}
	for page := 0; len(pending) > 0; page++ {
		if page == maxPages {
			return matches, fmt.Errorf("its answer has over %d pages", maxPages)
		}
		var unfinished []query
		for batch := range slices.Chunk(pending, batchSize) {
			found, more, err := c.listPage(ctx, batch)
			if err != nil {
				return matches, err
			}
			if matches, unfinished = append(matches, found...), append(unfinished, more...); len(matches) > maxMatches {
				return matches[:maxMatches], fmt.Errorf("it lists over %d advisories", maxMatches)
			}
		}
		pending = unfinished
	}
	return matches, nil
}

func (c Client) listPage(ctx context.Context, batch []query) (matches []match, unfinished []query, err error) {
	body, err := json.Marshal(map[string][]query{"queries": batch})
	if err != nil {
		return nil, nil, err
	}
	var answer struct {
		Results []struct {
			Vulns         []struct{ ID string }
			NextPageToken string `json:"next_page_token"`
		}
	}
	if err := c.ask(ctx, http.MethodPost, "v1/querybatch", body, &answer); err != nil {
		return nil, nil, err
	}
	if len(answer.Results) != len(batch) {
		return nil, nil, fmt.Errorf("it answered for %d of %d packages", len(answer.Results), len(batch))
	}
	for i, result := range answer.Results {
		asked := batch[i]
		for _, listed := range result.Vulns {
			matches = append(matches, match{listed.ID, asked.release})
		}
		if asked.PageToken = result.NextPageToken; asked.PageToken != "" {
			unfinished = append(unfinished, asked)
		}
	}
	return matches, unfinished, nil
}

// details gives an entry for every match. One that could not be fetched has only its id.
func (c Client) details(ctx context.Context, matches []match) (map[string]*entry, error) {
	entries := map[string]*entry{}
	var fetching errgroup.Group
	fetching.SetLimit(detailsAtOnce)
	for _, m := range matches {
		if entries[m.id] != nil {
			continue
		}
		wanted := &entry{ID: m.id}
		entries[m.id] = wanted
		fetching.Go(func() error {
			var fetched entry
			if err := c.ask(ctx, http.MethodGet, "v1/vulns/"+url.PathEscape(m.id), nil, &fetched); err != nil {
				return err
			}
			if fetched.ID == "" {
				return errNotOSV
			}
			*wanted = fetched
			return nil
		})
	}
	return entries, fetching.Wait()
}

var errNotOSV = errors.New("its answer is not in OSV's format")

func (c Client) ask(ctx context.Context, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	connecting := time.AfterFunc(connectTime, func() { cancel(fmt.Errorf("no connection within %s", connectTime)) })
	defer connecting.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connecting.Stop() }})

	request, err := http.NewRequestWithContext(ctx, method, c.URL.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(answer) != nil {
		return cmp.Or(context.Cause(ctx), errNotOSV)
	}
	return nil
}
