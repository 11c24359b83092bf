package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// platform gives the sandbox as a manifest's os, cpu and libc name it.
func (s npm) platform() map[string]string {
	return map[string]string{"os": "linux", "cpu": strings.Replace(s.arch, "amd64", "x64", 1), "libc": s.libc}
}

// wrongPlatform names the field of a manifest that rules the sandbox out, if one does.
func wrongPlatform(manifest gjson.Result, platform map[string]string) string {
	for _, field := range []string{"os", "cpu", "libc"} {
		var allowed []string
		for _, entry := range manifest.Get(field).Array() {
			if entry.Str == "!"+platform[field] {
				return field
			}
			if !strings.HasPrefix(entry.Str, "!") && entry.Str != "any" {
				allowed = append(allowed, entry.Str)
			}
		}
		if len(allowed) > 0 && !slices.Contains(allowed, platform[field]) {
			return field
		}
	}
	return ""
}

// checkPlatform reports whether an install would keep the release.
func (s npm) checkPlatform(r *release, manifest gjson.Result) bool {
	field := wrongPlatform(manifest, s.platform())
	switch {
	case r.optional:
		s.noteBinary(r, manifest, field)
		return field == ""
	case field == "libc":
		level := r.level()
		if s.node().named {
			level = Warning
		}
		s.add("libc", level, otherLibc, "%s is built for the libc %s, and the sandbox has %s", r, manifest.Get(field).Raw, s.libc)
	case field != "":
		s.add("platform", r.level(), "choose a server that runs on Linux "+s.arch, "%s is only for the %s %s", r, field, manifest.Get(field).Raw)
	}
	return true
}

const otherLibc = "run the server from an `image` that has that libc, or choose another version"

// noteBinary keeps track of the optional packages in which a release ships a binary for each platform.
func (s npm) noteBinary(r *release, manifest gjson.Result, wrongField string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if wrongField == "libc" || wrongField == "" && manifest.Get("cpu").Exists() {
		s.hasBinary[r.by] = s.hasBinary[r.by] || wrongField == ""
	}
}

func (s *server) checkBinaries() {
	for r, fits := range s.hasBinary {
		if !fits {
			s.add("libc", Warning, otherLibc, "%s ships no Linux binary for %s, which the sandbox has", r, s.libc)
		}
	}
}

var (
	// node-gyp-build is left out: it finds a binary that is inside the package.
	nativeBuild = regexp.MustCompile(`node-gyp (rebuild|build|configure)|node-pre-gyp|prebuild-install|cmake-js`)
	// These have install scripts, and work without them.
	needNoScripts = []string{"@scarf/scarf", "bufferutil", "core-js", "core-js-pure", "es5-ext", "esbuild", "protobufjs", "utf-8-validate"}
)

func (s npm) checkScripts(r *release, manifest gjson.Result) {
	var scripts string
	for _, script := range manifest.Get("scripts.[preinstall,install,postinstall]").Array() {
		scripts += script.Str + "\n"
	}
	switch {
	case r.optional || r.by != nil && slices.Contains(needNoScripts, r.Name):
	case nativeBuild.MatchString(scripts) || scripts == "" && manifest.Get("gypfile").Bool():
		s.add("native-build", Warning, "if the server needs that part, run it from an `image`",
			"%s compiles or downloads native code, and an install has no compiler and reaches only the registry", r)
	case (scripts != "" || manifest.Get("hasInstallScript").Bool()) && !s.Local.InstallScripts:
		s.add("install-scripts", Warning, "if `dock check --run` shows that it needs them, and you trust them, set `installScripts: true`",
			"%s has install scripts, which are not run", r)
	}
}
