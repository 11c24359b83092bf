package oci

import (
	"errors"
	"fmt"
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// An idMap says which of the machine's users and groups a container's are.
// Nothing else in the package knows a host id.
type idMap struct{ first int }

const (
	// firstHostID is above the ranges that useradd and systemd hand out. The
	// files in images and volumes are owned by it, so it cannot change.
	firstHostID = 0x7000_0000
	idCount     = 1 << 16
	nobody      = 65534
)

func newIDMap() (idMap, error) {
	if os.Geteuid() != 0 {
		return idMap{}, errors.New("the oci engine needs root to make containers: run the dock with sudo")
	}
	return idMap{first: firstHostID}, nil
}

func (m idMap) mappings() []specs.LinuxIDMapping {
	return []specs.LinuxIDMapping{{ContainerID: 0, HostID: uint32(m.first), Size: idCount}}
}

func (m idMap) host(id int) int {
	if id < 0 || id >= idCount {
		id = nobody
	}
	return m.first + id
}

// own gives a file to a container's user and group.
func (m idMap) own(root *os.Root, name string, uid, gid int) error {
	if err := root.Lchown(name, m.host(uid), m.host(gid)); err != nil {
		return fmt.Errorf("the engine's folder must be able to hold files of user %d: %w", m.host(uid), err)
	}
	return nil
}
