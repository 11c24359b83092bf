package oci

import (
	"encoding/json"
	"errors"
	"os"
	"path"
	"strconv"
	"strings"

	"sleevedock/sandbox"
	"sleevedock/sandbox/wire"
)

// What a bundle holds.
const (
	configFile = "config.json"
	logFile    = "log" // what runc and the guest say of their own failures
	pidFile    = "pid"
	socketFile = "socket"
	topDir     = "top"    // the layer over the image: mount points, /etc files and the guest
	rootfsDir  = "rootfs" // where the two layers are mounted as one
)

// volumeDir is where in a bundle the policy's i'th volume is mounted.
func volumeDir(i int) string { return "volume" + strconv.Itoa(i) }

// writeBundle fills a new bundle. The image is never written to, so any number
// of containers can share it.
func (c *container) writeBundle(policy sandbox.Policy) error {
	root, err := os.OpenRoot(c.bundle())
	if err != nil {
		return err
	}
	defer root.Close()
	bundle := tree{root, c.engine.ids}
	spec, err := newSpec(c.id, policy, c.engine.ids, c.engine.cgroups)
	if err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err != nil {
		return err
	}

	dirs := []string{rootfsDir}
	for _, dir := range []string{"/proc", "/sys", "/dev", "/etc", path.Dir(sandbox.GuestPath)} {
		dirs = append(dirs, topDir+dir)
	}
	for _, scratch := range policy.Limits.Scratch() {
		dirs = append(dirs, topDir+scratch.Path)
	}
	for i, mount := range policy.Mounts {
		dirs = append(dirs, volumeDir(i), topDir+mount.Path)
	}
	for _, dir := range dirs {
		if err := bundle.mkdirAll(dir); err != nil {
			return err
		}
	}
	files := map[string]string{configFile: string(config), topDir + wire.Socket: ""}
	for name, content := range sandbox.EtcFiles() {
		files[topDir+"/etc/"+name] = content
	}
	for name, content := range files {
		if err := errors.Join(bundle.writeFile(name, strings.NewReader(content)), bundle.publish(name, 0o644)); err != nil {
			return err
		}
	}
	return errors.Join(os.Link(c.engine.path(guestFile), c.bundle(topDir, sandbox.GuestPath)), bundle.Chmod(".", 0o755))
}
