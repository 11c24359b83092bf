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
	secure, err := checkProxy(cmp.Or(config.Proxy, machine.HTTPSProxy), "HTTPS_PROXY")
	if err != nil {
		return nil, err
	}
	plain, err := checkProxy(cmp.Or(config.Proxy, machine.HTTPProxy), "HTTP_PROXY")
	if err != nil {
		return nil, err
	}
	settings := httpproxy.Config{HTTPSProxy: secure, HTTPProxy: plain, NoProxy: cmp.Or(config.NoProxy, machine.NoProxy) + "," + MachineHost}
	return settings.ProxyFunc(), nil
}

// checkProxy gives a setting as a URL. httpproxy ignores one that it cannot read, which would send
// traffic around the proxy, and takes a password with a / in it for a host, which errors would show.
func checkProxy(proxy, variable string) (string, error) {
	if proxy = strings.TrimSpace(proxy); proxy == "" {
		return "", nil
	}
	if !strings.Contains(proxy, "://") {
		proxy = "http://" + proxy
	}
	u, err := url.Parse(proxy)
	if err != nil || u.Hostname() == "" || defaultPorts[u.Scheme] == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return "", fmt.Errorf("the outbound proxy (proxy in config.yaml, or %s) is not an http:// or https:// URL: "+
			"write http://USER:PASSWORD@HOST:PORT, with any / ? # or %% in the password percent-encoded", variable)
	}
	return proxy, nil
}

func (d *Dialer) dialProxy(ctx context.Context, proxy *url.URL, destination string) (net.Conn, error) {
	dial := d.connect
	if proxy.Scheme == "https" {
		dial = (&tls.Dialer{Config: &tls.Config{RootCAs: d.roots()}}).DialContext
	}
	conn, err := dial(ctx, "tcp", hostPortOf(proxy))
	if err != nil {
		return nil, fmt.Errorf("reach %s through the proxy: %w", destination, err)
	}
	return conn, nil
}

// authorize adds the proxy's credentials, which go no further than the proxy.
func authorize(request *http.Request, user *url.Userinfo) {
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
}

// tunnel connects to destination through a proxy.
func (d *Dialer) tunnel(ctx context.Context, proxy *url.URL, destination string) (net.Conn, error) {
	conn, err := d.dialProxy(ctx, proxy, destination)
	if err != nil {
		return nil, err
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
	authorize(request, user)
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(byteAtATime{io.LimitReader(conn, maxProxyReply)}), request)
	switch {
	case err != nil: // it would quote the reply, which may quote the credentials
		return errors.New("it gave no HTTP answer: check the proxy's URL")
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
