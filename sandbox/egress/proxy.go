package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

const maxProxyReply = 64 << 10

func proxySettings(config Config) (func(*url.URL) (*url.URL, error), error) {
	machine := httpproxy.FromEnvironment()
	proxy := cmp.Or(config.Proxy, machine.HTTPSProxy)
	if proxy != "" {
		if !strings.Contains(proxy, "://") {
			proxy = "http://" + proxy
		}
		// httpproxy ignores a setting that it cannot read, which would send traffic around the proxy.
		if u, err := url.Parse(proxy); err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == "" {
			return nil, errors.New("the outbound proxy (HTTPS_PROXY) is not an http:// or https:// URL")
		}
	}
	settings := httpproxy.Config{HTTPSProxy: proxy, NoProxy: cmp.Or(config.NoProxy, machine.NoProxy) + "," + MachineHost}
	return settings.ProxyFunc(), nil
}

// tunnel connects to destination through a proxy. The proxy's credentials go no further than the proxy.
func (d *Dialer) tunnel(ctx context.Context, proxy *url.URL, destination string) (net.Conn, error) {
	dial := d.connect
	if proxy.Scheme == "https" {
		dial = (&tls.Dialer{Config: &tls.Config{RootCAs: d.roots()}}).DialContext
	}
	conn, err := dial(ctx, "tcp", hostPortOf(proxy))
	if err != nil {
		return nil, fmt.Errorf("reach %s through the proxy: %w", destination, err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = requestTunnel(conn, proxy.User, destination)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("reach %s through the proxy %s: %w", destination, proxy.Host, err)
	}
	return conn, nil
}

func requestTunnel(conn net.Conn, user *url.Userinfo, destination string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: destination}, Host: destination, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(byteAtATime{io.LimitReader(conn, maxProxyReply)}), request)
	switch {
	case err != nil:
		return err
	case reply.StatusCode == http.StatusProxyAuthRequired:
		return errors.New("it wants credentials: put a valid user and password in the proxy's URL")
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("it answered %d %s: have it allow the host and name that host exactly, or list the host in NO_PROXY",
			reply.StatusCode, http.StatusText(reply.StatusCode))
	}
	return nil
}

// byteAtATime keeps a bufio.Reader from reading past the proxy's reply, into a server's greeting.
type byteAtATime struct{ io.Reader }

func (r byteAtATime) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1)])
}
