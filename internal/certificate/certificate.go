// Package certificate gives a listener its TLS certificate: the user's own files
// with [Load], or with [SelfSigned] one that is made once and that clients pin.
package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/google/renameio/v2"
)

// Files is a certificate that follows its files, so that renewing it needs no restart.
type Files struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	pair    *tls.Certificate
	written [2]int64 // when each file had last changed, as of the last reading
}

// Load reads a certificate and its key from PEM files.
func Load(certFile, keyFile string, log *slog.Logger) (*Files, error) {
	files := &Files{certFile: certFile, keyFile: keyFile, log: log}
	return files, files.read()
}

// SelfSigned loads the certificate and key at path, and first makes them for host
// if there are none. One that exists is never replaced: clients have pinned it.
func SelfSigned(path, host string, log *slog.Logger) (*Files, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := selfSign(path, host); err != nil {
			return nil, fmt.Errorf("making a certificate: %w", err)
		}
	}
	return Load(path, path, log)
}

func (c *Files) read() error {
	var written [2]int64
	for i, path := range []string{c.certFile, c.keyFile} {
		info, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("reading the TLS certificate: %w", err)
		}
		written[i] = info.ModTime().UnixNano()
	}
	if c.pair != nil && written == c.written {
		return nil
	}
	c.written = written
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("reading the TLS certificate %s and its key %s: %w", c.certFile, c.keyFile, err)
	}
	c.pair = &pair
	return nil
}

// Current is the newest certificate that could be read.
func (c *Files) Current() *tls.Certificate {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.read(); err != nil {
		c.log.Warn("the previous certificate stays in use", "error", err)
	}
	return c.pair
}

// Serving is for the listener.
func (c *Files) Serving() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Current(), nil }}
}

// SelfTrust is for a client that accepts this very certificate, under any name.
func (c *Files) SelfTrust() *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // replaced by the comparison below
		VerifyConnection: func(state tls.ConnectionState) error {
			if !state.PeerCertificates[0].Equal(c.Current().Leaf) {
				return errors.New("the certificate is not this listener's")
			}
			return nil
		},
	}
}

func selfSign(path, host string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Dock"},
		NotBefore:   time.Now().Add(-24 * time.Hour),
		NotAfter:    time.Now().AddDate(20, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600)
}
