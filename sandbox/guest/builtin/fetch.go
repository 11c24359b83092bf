package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
)

const (
	fetchTimeout = time.Minute
	maxBody      = 10 << 20
)

// web takes no proxy from the environment: the container's network is the stack's egress.
var web = &http.Client{Transport: &http.Transport{IdleConnTimeout: 5 * time.Second}}

type fetchArguments struct {
	URL string
	Raw bool
}

func fetch(ctx context.Context, a fetchArguments) (content, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSpace(a.URL), nil)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" || request.URL.Host == "" {
		return content{}, errors.New("url must be a whole http or https URL, such as https://example.com/page")
	}
	request.Header.Set("User-Agent", "Dock")
	response, err := web.Do(request)
	if err != nil {
		return content{}, explain(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return content{}, explain(err)
	}
	if len(body) > maxBody {
		return content{}, fmt.Errorf("the response is over %d MiB, too large to read as a page", maxBody>>20)
	}
	succeeded := response.StatusCode < http.StatusMultipleChoices
	if succeeded && isImage(body) {
		return image(body)
	}
	page, err := bodyText(response, body, a.Raw)
	if !succeeded {
		return content{}, fmt.Errorf("HTTP %s\n%s", response.Status, page)
	}
	return text(page), err
}

func explain(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("%s was not found: it does not exist, or it is not in the stack's egress list", lookup.Name)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("there was no whole response within %s", fetchTimeout)
	}
	if _, ok := errors.AsType[*net.OpError](err); ok || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: the host is down, or this host and port are not in the stack's egress list", err)
	}
	return err
}

func bodyText(response *http.Response, body []byte, raw bool) (string, error) {
	sniffed := http.DetectContentType(body)
	contentType := strings.ToLower(response.Header.Get("Content-Type"))
	if contentType == "" {
		contentType = sniffed
	}
	if !strings.HasPrefix(sniffed, "text/") && (!utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 || sniffed == "application/pdf") {
		return "", fmt.Errorf("the response is %d bytes of %s, neither text nor an image", len(body), contentType)
	}
	var r io.Reader = bytes.NewReader(body)
	var err error
	if !utf8.Valid(body) {
		if r, err = charset.NewReader(r, contentType); err != nil {
			return "", err
		}
	}
	var page ends
	if !raw && strings.Contains(contentType, "html") {
		err = renderPage(&page, r, response.Request.URL)
	} else {
		_, err = io.Copy(&page, r)
	}
	return page.String(), err
}
