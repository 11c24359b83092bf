package packages

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"sleevedock/sandbox"
)

//go:embed inspect.js
var inspectNpm string

// npmCache is in the volume because a sandbox's /tmp is small, and counts as memory.
const npmCache = mountPath + "/.npm-cache"

// startNpm runs npm with its standard input as its configuration. The cache's index may quote a
// request's Authorization header, so it is kept in memory. The lock file finds tarballs without it.
const startNpm = `cat >/tmp/npmrc
mkdir -p /tmp/index ` + npmCache + `/_cacache
ln -sfn /tmp/index ` + npmCache + `/_cacache/index-v5
rm -rf node_modules
exec npm "$@"`

// restoreLock makes a project of the lock file on its standard input.
const restoreLock = `const fs = require("fs"), lock = fs.readFileSync(0, "utf8");
fs.writeFileSync("package-lock.json", lock);
fs.writeFileSync("package.json", JSON.stringify({ dependencies: JSON.parse(lock).packages[""].dependencies }));`

var npmFlags = []string{
	"install", "--prefix=" + mountPath, "--cache=" + npmCache, "--userconfig=/tmp/npmrc",
	"--no-audit", "--no-fund", "--no-update-notifier", "--json", "--loglevel=http", "--logs-max=0",
	// By default npm takes over a minute to say that a registry is down.
	"--fetch-retry-mintimeout=500", "--fetch-retry-maxtimeout=1500",
}

// noScripts goes further than --ignore-scripts, in spite of which npm prepares git and folder dependencies.
var noScripts = []string{"--ignore-scripts", "--script-shell=/bin/false", "--git=/bin/false"}

func (j *job) installNpm(ctx context.Context) error {
	public, err := j.publicNpm(ctx)
	if err != nil {
		return err
	}
	registries, err := findNpmRegistries(ctx, j.store.config.NPM, public)
	if err != nil {
		return err
	}
	j.Sources = registries.sources.withoutCredentials()
	npm := func(npmrc string, args ...string) error {
		args = slices.Concat([]string{"/bin/sh", "-ec", startNpm, "npm"}, npmFlags, registries.flags, args)
		return j.runInstaller(ctx, &registries.access, sandbox.Program{Args: args}, strings.NewReader(npmrc))
	}
	inspect := func(stage string) (string, error) {
		return j.inspect(ctx, "node", "-e", inspectNpm, "--", stage, npmCache)
	}

	if err := j.useRuntime(ctx, "", nil); err != nil {
		return err
	}
	j.progress(j.request.Command.Package.String())
	specs := j.specs()
	if j.kept != nil {
		specs = nil
		restore := sandbox.Program{Args: []string{"node", "-e", restoreLock}, Stderr: io.Discard}
		if err := j.sandboxed(ctx, restore, strings.NewReader(j.kept.Lock), io.Discard); err != nil {
			return fmt.Errorf("write its lock file: %w", err)
		}
	}
	if err := npm(registries.npmrc, slices.Concat(noScripts, []string{"--"}, specs)...); err != nil {
		return err
	}
	stage := "finish"
	if j.Scripts {
		stage = "peek"
	}
	declared, err := inspect(stage)
	if err != nil {
		return err
	}
	if err := j.fitRuntime(ctx, declared, nodeFits); err != nil || !j.Scripts {
		return err
	}
	resolved := j.install
	if allow := j.request.BeforeScripts; allow != nil {
		if err := allow(ctx, resolved.tree()); err != nil {
			return err
		}
	}
	// Installing again from the cache, unlike npm rebuild, lets an optional dependency's script fail.
	j.progress(j.request.Command.Package.String() + ": running its install scripts")
	if err := npm("", "--ignore-scripts=false", "--prefer-offline"); err != nil {
		return err
	}
	_, err = inspect("finish")
	j.Lock, j.Resolution = resolved.Lock, resolved.Resolution // a script could have struck itself from the lock file
	return err
}
