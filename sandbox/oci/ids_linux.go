package oci

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"sleevedock/sandbox"
)

// An idMap says which of the machine's users and groups a container's are.
// A container has two of each: root owns its image, and [sandbox.UID] runs in it.
//
// When the dock is root, both are high ids that no one else has. Otherwise the
// container's root is the dock's user and the other is a subordinate id.
type idMap struct {
	rootless       bool
	subUID, subGID int
}

// firstHostID is above the ranges that useradd and systemd hand out. The
// files in images and volumes are owned by it, so it cannot change.
const firstHostID = 0x7000_0000

func newIDMap() (idMap, error) {
	if os.Geteuid() == 0 {
		return idMap{}, nil
	}
	me, err := user.Current()
	if err != nil {
		return idMap{}, err
	}
	m := idMap{rootless: true}
	if m.subUID, err = firstSubordinate("/etc/subuid", me); err != nil {
		return idMap{}, err
	}
	m.subGID, err = firstSubordinate("/etc/subgid", me)
	return m, err
}

// firstSubordinate reads a file in the format of subuid(5).
func firstSubordinate(file string, me *user.User) (int, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) == 3 && (fields[0] == me.Username || fields[0] == me.Uid) && fields[2] != "0" {
			return strconv.Atoi(fields[1])
		}
	}
	return 0, fmt.Errorf("%s has no range for the user %s", file, me.Username)
}

// outer returns a container's id as runc sees it. Without root, runc runs in a
// user namespace that already has the container's ids: see [idMap.inNamespace].
func (m idMap) outer(id int) int {
	if m.rootless {
		return id
	}
	return firstHostID + id
}

func (m idMap) mappings() []specs.LinuxIDMapping {
	return []specs.LinuxIDMapping{
		{ContainerID: 0, HostID: uint32(m.outer(0)), Size: 1},
		{ContainerID: sandbox.UID, HostID: uint32(m.outer(sandbox.UID)), Size: 1},
	}
}

// giveToRoot makes a file that the dock has just made the container root's.
func (m idMap) giveToRoot(root *os.Root, name string) error {
	if m.rootless {
		return nil
	}
	if err := root.Lchown(name, firstHostID, firstHostID); err != nil {
		return fmt.Errorf("the engine's folder must be able to hold files of user %d: %w", firstHostID, err)
	}
	return nil
}
