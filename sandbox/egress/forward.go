package egress

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// A forwarded connection carries one plain HTTP request to a proxy, and its answer back.
type forwarded struct {
	net.Conn // the caller's end of a pipe
	proxy    net.Conn
	done     chan struct{}
}

// forward stands in for a tunnel to a plain HTTP server. Most proxies tunnel to port 443 only, and
// want any other request with its whole URL.
func (d *Dialer) forward(ctx context.Context, proxy *url.URL, destination string) (net.Conn, error) {
	conn, err := d.dialProxy(ctx, proxy, destination)
	if err != nil {
		return nil, err
	}
	caller, own := net.Pipe()
	f := &forwarded{Conn: caller, proxy: conn, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		defer own.Close()
		_ = exchange(own, conn, proxy.User, destination) // the caller sees a failure as a dropped connection
	}()
	return f, nil
}

func (f *forwarded) Close() error {
	f.Conn.Close()
	err := f.proxy.Close()
	<-f.done
	return err
}

func exchange(caller, proxy net.Conn, user *url.Userinfo, destination string) error {
	request, err := readRequest(caller)
	if err != nil {
		return err
	}
	// A proxy answers TRACE with the request, credentials and all.
	if strings.EqualFold(request.Method, http.MethodTrace) || strings.EqualFold(request.Method, http.MethodConnect) {
		return (&http.Response{StatusCode: http.StatusMethodNotAllowed, ProtoMajor: 1, ProtoMinor: 1, Close: true}).Write(caller)
	}
	// Only the path and query are the caller's to choose.
	request.Host = strings.TrimSuffix(destination, ":80")
	request.URL = &url.URL{Scheme: "http", Host: request.Host, Path: request.URL.Path, RawPath: request.URL.RawPath, RawQuery: request.URL.RawQuery}
	if !strings.HasPrefix(request.URL.Path, "/") {
		request.URL.Path = "/"
	}
	request.Header.Del("Expect")
	request.Header.Set("Connection", "close")
	authorize(request, user)
	if err := request.WriteProxy(proxy); err != nil {
		return err
	}
	response, err := readFinalResponse(proxy, request)
	if err != nil {
		return err
	}
	response.Close = true
	return response.Write(caller)
}

// readRequest bounds the headers, which a sandbox could send without end, but not the body.
func readRequest(caller io.Reader) (*http.Request, error) {
	limited := &io.LimitedReader{R: caller, N: http.DefaultMaxHeaderBytes}
	request, err := http.ReadRequest(bufio.NewReader(limited))
	limited.N = 1<<63 - 1
	return request, err
}

// readFinalResponse leaves out an error page that quotes the request's credentials, as some proxies' do.
func readFinalResponse(proxy io.Reader, request *http.Request) (*http.Response, error) {
	answers := bufio.NewReader(proxy)
	response, err := http.ReadResponse(answers, request)
	for err == nil && response.StatusCode < http.StatusOK {
		response, err = http.ReadResponse(answers, request)
	}
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	page, err := io.ReadAll(io.LimitReader(response.Body, http.DefaultMaxHeaderBytes))
	if bytes.Contains(bytes.ToLower(page), []byte("proxy-authorization")) {
		page = nil
	}
	response.Body, response.ContentLength, response.TransferEncoding = io.NopCloser(bytes.NewReader(page)), int64(len(page)), nil
	return response, err
}
