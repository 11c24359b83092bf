package service

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

var (
	standardPath = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}
	runtimes     = []string{"node", "uv", "python3", "runc"}
	// hidden are the folders that the unit keeps from a system service.
	hidden = []string{"/home/", "/root/", "/run/user/", "/tmp/", "/var/tmp/"}

	carriedFiles = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"}
	carried      = append([]string{
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "DOCK_ENGINE", "DOCKER_HOST",
	}, carriedFiles...)
)

// choosePath keeps, of the caller's PATH, the folders that the service can use.
func (s *Service) choosePath() {
	var kept []string
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), standardPath) {
		switch info, err := os.Stat(dir); {
		case err != nil || !filepath.IsAbs(dir) || slices.Contains(kept, dir):
		case s.reaches(dir) && info.Mode()&0o002 == 0: // where anyone may write, anyone could run as the dock
			kept = append(kept, dir)
		case !s.Console:
			s.noteRuntimes(dir)
		}
	}
	s.Path = strings.Join(kept, string(filepath.ListSeparator))
}

func (s *Service) noteRuntimes(dir string) {
	for _, name := range runtimes {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			s.Notes = append(s.Notes, fmt.Sprintf("the service will not use %s, which is in a private or unsafe folder; it looks for one in the rest of PATH", filepath.Join(dir, name)))
		}
	}
}

// reaches reports whether the service can read a file or enter a folder.
func (s *Service) reaches(name string) bool {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil || !filepath.IsAbs(name) {
		return false
	}
	return s.User || public(name) && public(resolved)
}

func public(name string) bool {
	if slices.ContainsFunc(hidden, func(dir string) bool { return strings.HasPrefix(name+"/", dir) }) {
		return false
	}
	for ; name != "/"; name = filepath.Dir(name) {
		info, err := os.Stat(name)
		if err != nil || info.IsDir() && info.Mode()&0o001 == 0 || !info.IsDir() && info.Mode()&0o004 == 0 {
			return false
		}
	}
	return true
}

// environment returns the lines of an environment file with the caller's settings laid over
// them. Other lines stay, so an upgrade from a bare shell, as sudo gives, loses nothing.
func (s *Service) environment(existing string) (string, error) {
	var lines []string
	for line := range strings.Lines(existing) {
		lines = append(lines, strings.TrimSuffix(line, "\n")+"\n")
	}
	for _, name := range carried {
		value := os.Getenv(name)
		switch {
		case value == "":
		case strings.ContainsFunc(value, unicode.IsControl):
			return "", fmt.Errorf("%s has a line break or another control character: correct it, or unset it", name)
		case slices.Contains(carriedFiles, name) && !s.reaches(value):
			s.Notes = append(s.Notes, fmt.Sprintf("%s is not carried over, as the service cannot read %s; copy that under /etc, and set it in %s", name, value, s.EnvFile))
		default:
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, name+"=") })
			lines = append(lines, name+`="`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value)+"\"\n")
		}
	}
	return strings.Join(lines, ""), nil
}
