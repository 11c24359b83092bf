package images

import (
	"context"
	"errors"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
)

var nodeSearch = search{
	commands: []string{"node", "nodejs"},
	layouts: []string{
		"$NVM_DIR/versions/node/*/bin", "$HOME/.nvm/versions/node/*/bin", "$HOME/.config/nvm/versions/node/*/bin",
		"$HOME/.local/share/fnm/node-versions/*/installation/bin", "$HOME/.volta/tools/image/node/*/bin",
		"$HOME/.nodenv/versions/*/bin", "$HOME/.asdf/installs/nodejs/*/bin", "$HOME/.local/share/mise/installs/node/*/bin",
	},
	others:   regexp.MustCompile(`^node(-?\d+)?$`),
	describe: describeNode,
}

// nodeFacts is what Node says of itself, which holds behind any version manager's shim.
type nodeFacts struct {
	Program  string
	Version  string
	Builtins []string // parts of Node that a distribution keeps in files of their own
}

const nodeQuestion = `JSON.stringify({
	program: process.execPath,
	version: process.versions.node,
	builtins: (process.config.target_defaults.defines ?? []).flatMap(d => d.match(/^NODE_SHARED_BUILTIN_\w+=(\/.+)/)?.[1] ?? []),
})`

func describeNode(ctx context.Context, command string) (installation, error) {
	node, err := askFacts[nodeFacts](ctx, command, "-p", nodeQuestion)
	return installation{program: node.Program, version: node.Version, add: node.add}, err
}

func (node nodeFacts) add(ctx context.Context, root *rootfs) error {
	if err := root.addCommand(ctx, "node", node.Program); err != nil {
		return err
	}
	for _, builtin := range node.Builtins {
		if err := root.mirrorTree(path.Dir(builtin), isRegistryConfig); err != nil {
			return err
		}
	}
	return addNpm(root, node.Program)
}

// neverRun matches the files of a package that only a developer's tools read.
var neverRun = regexp.MustCompile(`\.(d\.[cm]?ts|[cm]?[jt]s\.map|md)$`)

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
	skip := func(name string) bool {
		return isRegistryConfig(name) || slices.Contains(manuals, name) || neverRun.MatchString(name)
	}
	if err := root.mirrorTree(tree, skip); err != nil {
		return err
	}
	root.put(commandDir+"/npm", entry{link: inImage(cli)})
	root.put(commandDir+"/npx", entry{link: inImage(home + "/bin/npx-cli.js")})
	return nil
}

// findNpm gives npm's entry point: the one that came with node, or else the one on the PATH.
func findNpm(node string) (string, error) {
	for _, candidate := range []string{path.Dir(node) + "/npm", path.Dir(node) + "/../lib/node_modules/npm/bin/npm-cli.js", "npm"} {
		found, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if cli, err := filepath.EvalSymlinks(found); err == nil && path.Base(cli) == "npm-cli.js" {
			return cli, nil
		}
	}
	return "", errors.New("npm is not installed")
}
