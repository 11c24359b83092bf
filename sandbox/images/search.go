package images

import (
	"context"
	"debug/elf"
	"encoding/json"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An installation is one Node or Python on the machine.
type installation struct {
	program string // the real one, behind any shim
	version string
	add     func(context.Context, *rootfs) error
	fault   error // why it cannot be packed, where that is known without trying
}

// A search says where the installations of one language are.
type search struct {
	commands []string       // its usual names on the PATH
	layouts  []string       // patterns for the folders in which version managers keep its programs
	others   *regexp.Regexp // its names in those folders, and its versioned names on the PATH
	describe func(ctx context.Context, command string) (installation, error)
}

// condaLayouts may hold any language.
var condaLayouts = []string{
	"$CONDA_PREFIX/bin", "$MAMBA_ROOT_PREFIX/envs/*/bin", "$HOME/.conda/envs/*/bin", "$HOME/.local/share/mamba/envs/*/bin",
	"$HOME/*conda*/bin", "$HOME/*conda*/envs/*/bin", "$HOME/miniforge*/bin", "$HOME/miniforge*/envs/*/bin",
	"$HOME/*mamba*/bin", "$HOME/*mamba*/envs/*/bin",
}

// installations gives each installation once: those on the PATH in its order, then the rest,
// newest first. It runs no more of them than the caller asks for.
func (s search) installations(ctx context.Context) iter.Seq[installation] {
	return func(yield func(installation) bool) {
		seen := map[string]bool{}
		for _, dir := range pathDirs() {
			for _, name := range s.commands {
				if found, ok := s.examine(ctx, path.Join(dir, name), seen); ok && !yield(found) {
					return
				}
			}
		}
		var rest []installation
		for _, dir := range slices.Concat(pathDirs(), layoutDirs(s.layouts)) {
			for _, command := range filesIn(dir, s.others) {
				// A shim is slow, and leads to a program that is in one of these folders anyway.
				if !isCompiled(command) {
					continue
				}
				if found, ok := s.examine(ctx, command, seen); ok {
					rest = append(rest, found)
				}
			}
		}
		slices.SortStableFunc(rest, func(a, b installation) int { return compareVersions(b.version, a.version) })
		slices.Values(rest)(yield)
	}
}

// examine reports false for a command that is missing, leads to a program already seen, or does
// not answer, as a shim does not when no version is selected.
func (s search) examine(ctx context.Context, command string, seen map[string]bool) (installation, bool) {
	if _, err := exec.LookPath(command); err != nil {
		return installation{}, false
	}
	if program, err := filepath.EvalSymlinks(command); err != nil || seen[program] {
		return installation{}, false
	}
	found, err := s.describe(ctx, command)
	if err != nil || seen[found.program] {
		return installation{}, false
	}
	seen[found.program] = true
	return found, true
}

// askFacts runs a program that describes itself in JSON. Only the last line counts, since a shim
// may print before it.
func askFacts[T any](ctx context.Context, command string, args ...string) (facts T, err error) {
	answer, err := ask(ctx, nil, command, args...)
	if err != nil {
		return facts, err
	}
	if err := json.Unmarshal([]byte(answer[strings.LastIndex(answer, "\n")+1:]), &facts); err != nil {
		return facts, fmt.Errorf("read what %s says of itself: %w", command, err)
	}
	return facts, nil
}

// pathDirs leaves out the PATH's relative entries, which would run whatever the working folder holds.
func pathDirs() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !path.IsAbs(dir) })
}

// layoutDirs gives the folders that match layouts or conda's. Each pattern starts with a variable.
func layoutDirs(layouts []string) []string {
	var dirs []string
	for _, layout := range slices.Concat(layouts, condaLayouts) {
		variable, pattern, _ := strings.Cut(layout, "/")
		if root := os.ExpandEnv(variable); path.IsAbs(root) {
			matches, _ := filepath.Glob(path.Join(root, pattern)) // fails only for a root that is no pattern
			dirs = append(dirs, matches...)
		}
	}
	return dirs
}

// filesIn gives the paths in dir whose names match. A folder that cannot be read has none.
func filesIn(dir string, name *regexp.Regexp) []string {
	entries, _ := os.ReadDir(dir)
	var files []string
	for _, entry := range entries {
		if name.MatchString(entry.Name()) {
			files = append(files, path.Join(dir, entry.Name()))
		}
	}
	return files
}

func isCompiled(program string) bool {
	file, err := elf.Open(program)
	if err == nil {
		file.Close()
	}
	return err == nil
}

func compareVersions(a, b string) int {
	numbers := func(version string) (parts []int) {
		for part := range strings.SplitSeq(version, ".") {
			number, _ := strconv.Atoi(part) // a pre-release's suffix counts as 0
			parts = append(parts, number)
		}
		return parts
	}
	return slices.Compare(numbers(a), numbers(b))
}
