package sandbox

import (
	"archive/tar"
	"fmt"
	"path"
	"strings"
)

// AdoptEntry rewrites an entry of an image's tar as an engine stores it, and
// reports whether to store it at all: devices and pipes are left out.
//
// An image is made for a user of its own, often root, and a sandbox runs it as
// [UID]. So everything is root's, anyone may read it, and nothing is set-id.
func AdoptEntry(entry *tar.Header) (keep bool, err error) {
	if entry.Name, err = inImage(entry.Name); err != nil {
		return false, err
	}
	executable := entry.Mode&0o111 != 0
	entry.Uid, entry.Gid, entry.Uname, entry.Gname, entry.Mode = 0, 0, "", "", 0o644
	if executable || entry.Typeflag == tar.TypeDir {
		entry.Mode = 0o755
	}
	switch entry.Typeflag {
	case tar.TypeLink:
		entry.Linkname, err = inImage(entry.Linkname)
		return err == nil, err
	case tar.TypeDir, tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink:
		return true, nil
	}
	return false, nil
}

func inImage(name string) (string, error) {
	if clean := path.Join(".", name); clean != ".." && !strings.HasPrefix(clean, "../") {
		return clean, nil
	}
	return "", fmt.Errorf("%q leads outside the image", name)
}
