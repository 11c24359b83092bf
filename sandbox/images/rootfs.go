package images

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"sleevedock/sandbox"
)

// A rootfs is the plan of an image. The machine's files keep their paths, and the links on the way
// to them, so programs find their libraries and data just as they do outside.
type rootfs struct {
	entries map[string]entry // by absolute path in the image
	env     []string
}

// An entry is a folder unless it has a link, a source or content.
type entry struct {
	link    string
	source  string // a regular file of the machine
	content []byte
}

func newRootfs() *rootfs { return &rootfs{entries: map[string]entry{}} }

// mountPoints are hidden in a sandbox by what is mounted over them.
var mountPoints = []string{"/dev", "/proc", "/sys", "/tmp", sandbox.Home, sandbox.Workspace}

// inImage gives the path in the image of one of the machine's files.
func inImage(machinePath string) string {
	for _, dir := range mountPoints {
		if machinePath == dir || strings.HasPrefix(machinePath, dir+"/") {
			return "/machine" + machinePath
		}
	}
	return machinePath
}

// put adds an entry and the folders above it.
func (r *rootfs) put(name string, e entry) {
	r.entries[name] = e
	for dir := path.Dir(name); dir != "/" && !r.has(dir); dir = path.Dir(dir) {
		r.entries[dir] = entry{}
	}
}

func (r *rootfs) has(name string) bool {
	_, ok := r.entries[name]
	return ok
}

// mirror adds a file or an empty folder of the machine, and every link that leads to it.
// It returns the path with no links in it.
func (r *rootfs) mirror(name string) (string, error) {
	// Checked first, so that the walk below meets no loop and adds no dangling link.
	if _, err := os.Stat(name); err != nil {
		return "", err
	}
	current := "/"
	for part := range strings.SplitSeq(name, "/") {
		parent := current
		if current = path.Join(parent, part); current == "/" {
			continue
		}
		info, err := os.Lstat(current)
		switch {
		case err != nil:
			return "", err
		case info.IsDir():
			r.put(inImage(current), entry{})
		case info.Mode().IsRegular():
			r.put(inImage(current), entry{source: current})
		case info.Mode().Type() == fs.ModeSymlink:
			if current, err = r.mirrorLink(parent, current); err != nil {
				return "", err
			}
		default:
			return "", fmt.Errorf("%s is neither a file nor a folder", current)
		}
	}
	return current, nil
}

func (r *rootfs) mirrorLink(parent, link string) (string, error) {
	target, err := os.Readlink(link)
	if err != nil {
		return "", err
	}
	if !path.IsAbs(target) {
		target = parent + "/" + target
	}
	resolved, err := r.mirror(target)
	if err == nil {
		r.put(inImage(link), entry{link: inImage(resolved)})
	}
	return resolved, err
}

// mirrorTree adds a folder and all that is in it, following links, less the paths that skip picks.
func (r *rootfs) mirrorTree(dir string, skip func(path string) bool) error {
	visited := map[string]bool{}
	var visit func(name string) error
	visit = func(name string) error {
		if skip(name) {
			return nil
		}
		resolved, err := r.mirror(name)
		if os.IsNotExist(err) {
			return nil // a dangling link
		}
		if err != nil || visited[resolved] || r.entries[inImage(resolved)].source != "" {
			return err
		}
		visited[resolved] = true
		children, err := os.ReadDir(resolved)
		if err != nil {
			return err
		}
		for _, child := range children {
			name := path.Join(resolved, child.Name())
			if child.Type().IsRegular() && !skip(name) {
				r.put(inImage(name), entry{source: name})
			} else if err := visit(name); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(dir)
}

// fingerprint changes when any file in the plan does. Python's caches do not count: they appear
// whenever the machine runs it.
func (r *rootfs) fingerprint() (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q\n", r.env)
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		if strings.Contains(name, "/__pycache__") {
			continue
		}
		e := r.entries[name]
		fmt.Fprintf(sum, "%q %q %x\n", name, e.link, e.content)
		if e.source != "" {
			info, err := os.Stat(e.source)
			if err != nil {
				return "", err
			}
			fmt.Fprintln(sum, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// writeTar writes the image. Everything in it is root's and readable by all, and nothing is setuid.
func (r *rootfs) writeTar(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 1<<20)
	archive := tar.NewWriter(buffered)
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		if err := r.entries[name].write(archive, name[1:]); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (e entry) write(archive *tar.Writer, name string) error {
	switch {
	case e.link != "":
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: relativeLink(name, e.link), Mode: 0o777})
	case e.source != "":
		return writeFile(archive, name, e.source)
	case e.content != nil:
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(e.content)), Mode: 0o644}); err != nil {
			return err
		}
		_, err := archive.Write(e.content)
		return err
	default:
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
	}
}

// relativeLink keeps a link pointing into the image even when it is read from outside.
func relativeLink(name, target string) string {
	return path.Clean(strings.Repeat("../", strings.Count(name, "/")) + "." + target)
}

func writeFile(archive *tar.Writer, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: 0o644, ModTime: info.ModTime()}
	if info.Mode()&0o111 != 0 {
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
