package telemetry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"
)

// A Collector takes spans over OTLP/HTTP.
type Collector struct {
	URL    *url.URL
	header http.Header
}

// CollectorFrom reads OpenTelemetry's standard variables. It returns nil unless they ask
// for spans. An error quotes no endpoint or header, as either may hold a key.
func CollectorFrom(getenv func(string) string) (*Collector, error) {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	setting := func(suffix string) (name, value string) {
		if name = "OTEL_EXPORTER_OTLP_TRACES_" + suffix; get(name) == "" {
			name = "OTEL_EXPORTER_OTLP_" + suffix
		}
		return name, get(name)
	}
	exporter := strings.ToLower(get("OTEL_TRACES_EXPORTER"))
	name, endpoint := setting("ENDPOINT")
	switch {
	case strings.EqualFold(get("OTEL_SDK_DISABLED"), "true"), exporter == "none", exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; set it to otlp or none", exporter)
	}
	if name, protocol := setting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return nil, fmt.Errorf("%s is %q; set it to http/protobuf, and name the collector's HTTP port, usually 4318", name, protocol)
	}
	target, err := url.Parse(cmp.Or(endpoint, "http://localhost:4318"))
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("%s is not a URL such as https://collector.example:4318", name)
	}
	if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
		target.Path = strings.TrimSuffix(target.Path, "/") + "/v1/traces"
	}
	header, err := parseHeaders(setting("HEADERS"))
	if err != nil {
		return nil, err
	}
	return &Collector{target, header}, nil
}

func parseHeaders(variable, list string) (http.Header, error) {
	header := http.Header{}
	for pair := range strings.FieldsFuncSeq(list, func(c rune) bool { return c == ',' }) {
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%s is not a list such as name=value,name=value, with percent-encoded values", variable)
		}
		header.Set(name, value)
	}
	header.Set("Content-Type", "application/x-protobuf")
	return header, nil
}

// An uploader is OTLP/HTTP's client. OpenTelemetry's own would link gRPC into the program.
type uploader struct {
	Collector
	transport *http.Transport
	log       *slog.Logger
	closing   context.Context // ends when the last spans have had their chance
	failing   bool            // the batcher uploads one batch at a time
}

var worthRetrying = []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

func (*uploader) Start(context.Context) error { return nil }

func (u *uploader) Stop(context.Context) error {
	u.transport.CloseIdleConnections()
	return nil
}

// UploadTraces logs the start and the end of an outage, where the SDK would print each batch's error.
func (u *uploader) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// On the wire, TracesData is the same as the export request.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.closing, cancel)()
	var cause error
	err = backoff.RetryNotify(func() error { return u.post(ctx, body) }, backoff.WithContext(backoff.NewExponentialBackOff(), ctx),
		func(err error, _ time.Duration) { cause = err })
	switch {
	case err != nil && !u.failing:
		u.log.Warn("spans are being dropped; check the collector and the OTEL_EXPORTER_OTLP variables", "collector", u.URL.Host, "error", cmp.Or(cause, err))
	case err == nil && u.failing:
		u.log.Info("spans reach the collector again", "collector", u.URL.Host)
	}
	u.failing = err != nil
	return nil
}

func (u *uploader) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.URL.String(), bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header = u.header.Clone()
	response, err := (&http.Client{Transport: u.transport}).Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // so that the connection is used again
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("it answered with status %d", response.StatusCode)
	if slices.Contains(worthRetrying, response.StatusCode) {
		return err
	}
	return backoff.Permanent(err)
}
