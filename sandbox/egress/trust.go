package egress

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
)

// systemBundles are where Linux distributions keep their CA roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// CABundle gives the certificates that the dock trusts, as PEM, for sandboxes to trust too.
// The caller must not change them.
func (d *Dialer) CABundle() []byte { return d.bundle }

// readBundle joins the machine's roots and the extra ones. It keeps certificates only, each once:
// the result goes into images, and a PEM file may also hold a private key.
func readBundle(extra string) ([]byte, error) {
	var bundle bytes.Buffer
	seen := map[string]bool{}
	for _, path := range []string{machineBundle(), cmp.Or(extra, os.Getenv("NODE_EXTRA_CA_CERTS"))} {
		if path == "" {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("read CA certificates (SSL_CERT_FILE, NODE_EXTRA_CA_CERTS): %w", err)
		}
		found := false
		for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			found = true
			if !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle.Write(pem.EncodeToMemory(block))
			}
		}
		if !found {
			return nil, fmt.Errorf("%s holds no CA certificate in PEM form (-----BEGIN CERTIFICATE-----)", path)
		}
	}
	return bundle.Bytes(), nil
}

func machineBundle() string {
	if path := os.Getenv("SSL_CERT_FILE"); path != "" {
		return path
	}
	for _, path := range systemBundles {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

func trustedRoots(bundle []byte) *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(bundle)
	return roots
}
