// Package client calls a console's API with the key in DOCK_CONSOLE_KEY.
//
//	console, err := client.New("https://console.example.com")
//	err = console.Do(ctx, http.MethodGet, "/api/keys/docks", nil, &docks)
//
// It builds on every system, and imports nothing of the console's server.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"sleevedock/dock/link"
)

// KeyVariable names the environment variable that holds the API key.
const KeyVariable = "DOCK_CONSOLE_KEY"

const (
	maxReplyBytes = 16 << 20
	timeout       = 2 * time.Minute
)

// A Client calls one console.
type Client struct {
	origin, key string
	http        *http.Client
}

// An Error is a console's refusal.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
	Body    []byte `json:"-"` // for a route that says more
}

func (e *Error) Error() string { return e.Message }

// New returns a client of the console at url, which may carry a certificate's pin.
func New(url string) (*Client, error) {
	address, err := link.ParseAddress(url)
	if err != nil {
		return nil, err
	}
	key := strings.TrimSpace(os.Getenv(KeyVariable))
	if key == "" {
		return nil, fmt.Errorf("%s is not set; make an API key at %s/account, and put it there", KeyVariable, address.Origin())
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 30 * time.Second}
	return &Client{origin: address.Origin(), key: key, http: address.Client(transport)}, nil
}

// Origin returns the console's address, with no pin and no final slash.
func (c *Client) Origin() string { return c.origin }

// Do sends request as JSON and decodes the answer into reply. Either may be nil.
// A status other than 2xx is an [*Error].
func (c *Client) Do(ctx context.Context, method, path string, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	status, body, err := c.send(ctx, method, path, request)
	if err != nil {
		return fmt.Errorf("calling the console: %w", err)
	}
	if status/100 != 2 {
		refusal := &Error{Status: status, Body: body}
		if json.Unmarshal(body, refusal) != nil || refusal.Message == "" {
			refusal.Message = fmt.Sprintf("%s answered %d %s", c.origin, status, http.StatusText(status))
		}
		return refusal
	}
	if reply != nil && json.Unmarshal(body, reply) != nil {
		return fmt.Errorf("%s did not answer as a console does; check the address", c.origin)
	}
	return nil
}

func (c *Client) send(ctx context.Context, method, path string, content any) (status int, body []byte, err error) {
	if content != nil {
		if body, err = json.Marshal(content); err != nil {
			return 0, nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.origin+path, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		err = errors.New("its answer is too large")
	}
	return response.StatusCode, body, err
}
