package images

import (
	"path"
	"slices"
	"strings"
)

// systemBundles are the files in which distributions keep their CA roots. Packed images use the first.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/var/lib/ca-certificates/ca-bundle.pem",
}

// trustVariables tell OpenSSL, Go, uv, curl, git, Node and Python's requests where the CA roots are.
var trustVariables = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"}

// trusting gives env with every trust variable set to bundle.
func trusting(bundle string, env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(trustVariables, name)
	})
	for _, name := range trustVariables {
		env = append(env, name+"="+bundle)
	}
	return env
}

// bundlesOf lists the files in which an image with this environment keeps CA roots of its own.
func bundlesOf(env []string) []string {
	bundles := slices.Clone(systemBundles)
	for _, setting := range env {
		if name, file, _ := strings.Cut(setting, "="); slices.Contains(trustVariables, name) {
			bundles = append(bundles, path.Clean(file))
		}
	}
	return bundles
}

// isRegistryConfig picks the files that may hold a registry's credentials, and editors' copies of them.
func isRegistryConfig(name string) bool {
	name = strings.TrimLeft(path.Base(name), ".#")
	return slices.ContainsFunc([]string{"npmrc", "pip.conf", "uv.toml", "pypirc"}, func(config string) bool { return strings.HasPrefix(name, config) })
}
