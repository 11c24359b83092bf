package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ErrNoNode says that the machine lacks Node or npm.
var ErrNoNode = errors.New("node and npm are not both on the dock's PATH: install Node.js with npm (https://nodejs.org), and start the dock with them on its PATH")

var nodeRecipe = recipe{
	name:  "node",
	title: "Node and npm",
	add:   addNode,
	probe: `node -e 'fetch.name; new Intl.Collator; require("tls").createSecureContext()'; npm --version`,
}

// nodeFacts is what Node says of itself, which holds behind any version manager's shim.
type nodeFacts struct {
	Program  string
	Version  string
	Builtins []string // parts of Node that a distribution keeps in files of their own
}

const describeNode = `JSON.stringify({
	program: process.execPath,
	version: process.versions.node,
	builtins: (process.config.target_defaults.defines ?? []).flatMap(d => d.match(/^NODE_SHARED_BUILTIN_\w+=(\/.+)/)?.[1] ?? []),
})`

func addNode(ctx context.Context, root *rootfs) (string, error) {
	if _, err := exec.LookPath("node"); err != nil {
		return "", ErrNoNode
	}
	answer, err := ask(ctx, nil, "node", "-p", describeNode)
	if err != nil {
		return "", err
	}
	var node nodeFacts
	if err := json.Unmarshal([]byte(answer), &node); err != nil {
		return "", fmt.Errorf("read node's description of itself: %w", err)
	}
	if err := root.addCommand(ctx, "node", node.Program); err != nil {
		return "", err
	}
	for _, builtin := range node.Builtins {
		if err := root.mirrorTree(path.Dir(builtin), isNpmConfig); err != nil {
			return "", err
		}
	}
	return node.Version, addNpm(root, node.Program)
}

func addNpm(root *rootfs, node string) error {
	cli, err := findNpm(node)
	if err != nil {
		return err
	}
	home := path.Dir(path.Dir(cli))
	tree := home
	// A distribution that unbundles npm keeps its dependencies beside it. A node_modules folder
	// beside it holds only the user's global packages, which are none of a sandbox's business.
	if shared := path.Dir(home); path.Base(shared) == "nodejs" {
		tree = shared
	}
	manuals := []string{home + "/docs", home + "/man"}
	if err := root.mirrorTree(tree, func(name string) bool { return isNpmConfig(name) || slices.Contains(manuals, name) }); err != nil {
		return err
	}
	root.put(commandDir+"/npm", entry{link: inImage(cli)})
	root.put(commandDir+"/npx", entry{link: inImage(home + "/bin/npx-cli.js")})
	return nil
}

// findNpm gives npm's entry point: the one on the PATH, or if that is a shim, the one that came with node.
func findNpm(node string) (string, error) {
	for _, candidate := range []string{"npm", path.Dir(node) + "/npm", path.Dir(node) + "/../lib/node_modules/npm/bin/npm-cli.js"} {
		found, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if cli, err := filepath.EvalSymlinks(found); err == nil && path.Base(cli) == "npm-cli.js" {
			return cli, nil
		}
	}
	return "", ErrNoNode
}

// isNpmConfig picks the files that may hold a registry's credentials, and editors' copies of them.
func isNpmConfig(name string) bool {
	return strings.HasPrefix(strings.TrimLeft(path.Base(name), ".#"), "npmrc")
}
