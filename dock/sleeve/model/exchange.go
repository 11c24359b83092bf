package model

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"sleevedock/sandbox/egress"
)

const (
	// maxSilence allows for a model that reasons, or reads a long prompt, without a word.
	maxSilence = 10 * time.Minute
	// maxStreamBytes is above 128,000 tokens that are sent one to an event.
	maxStreamBytes = 128 << 20
	maxErrorBytes  = 1 << 20
)

var (
	errStalled    = fmt.Errorf("it was silent for %s", maxSilence)
	errUnfinished = errors.New("the response ended before the reply did")
)

// An outage is a failed connection, or a stream that broke or stalled.
type outage struct{ cause error }

func (o outage) Error() string { return o.cause.Error() }

// mayPass says whether err is worth waiting out, and for how long at least.
func mayPass(err error) (least time.Duration, passing bool) {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.retryAfter, r.mayPass()
	}
	o, passing := errors.AsType[outage](err)
	_, forbidden := errors.AsType[*egress.RefusedError](o.cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](o.cause)
	_, notTLS := errors.AsType[tls.RecordHeaderError](o.cause)
	_, endless := errors.AsType[*http.MaxBytesError](o.cause)
	return 0, passing && !forbidden && !untrusted && !notTLS && !endless
}

// An exchange is an SDK's HTTP client for one attempt. Being no [http.Client],
// it follows no redirect, which would take the key along. It reads errors
// itself, since the SDKs lose those that are not in their own provider's form.
type exchange struct {
	transport http.RoundTripper
	key       string
	silence   *time.Timer

	refusal *refusal
	body    io.ReadCloser
	tail    []byte // the last bytes read
}

// Do returns only a response that streams.
func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	x.refusal = nil
	response, err := x.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	kind, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")) // Some servers label no stream.
	if response.StatusCode != http.StatusOK || kind == "application/json" || kind == "text/html" {
		defer response.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status is enough.
		x.refusal = readRefusal(response.StatusCode, response.Header, body)
		x.refusal.keyless = x.key == ""
		return nil, x.refusal
	}
	x.body = http.MaxBytesReader(nil, response.Body, maxStreamBytes)
	response.Body = x
	return response, nil
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	x.silence.Reset(maxSilence)
	x.tail = append(x.tail, p[max(0, n-32):n]...)
	x.tail = x.tail[max(0, len(x.tail)-32):]
	return n, err
}

func (x *exchange) Close() error { return x.body.Close() }

// broke reports whether err cut a reply short. A provider that is only busy may also say so in a stream.
func (x *exchange) broke(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	busy := refused && (r.status == http.StatusTooManyRequests || r.kind == "overloaded_error")
	return x.body != nil && !busy
}

// endedWith reports whether line is the last that the stream held.
func (x *exchange) endedWith(line string) bool {
	return bytes.HasSuffix(bytes.TrimSpace(x.tail), []byte(line))
}

// failure says why a stream stopped before its reply's end, given the SDK's error, if any.
func (x *exchange) failure(err error) error {
	switch {
	case x.refusal != nil:
		return x.refusal
	case err == nil:
		return outage{errUnfinished}
	}
	return outage{err}
}
