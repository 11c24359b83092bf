package importer

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"sleevedock/sandbox"
	"sleevedock/sandbox/packages"
)

var (
	programSuffix = regexp.MustCompile(`\.(exe|cmd|bat|ps1)$`)
	assignment    = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	shellSyntax   = regexp.MustCompile("[|;<>`\n]|&&|\\s&|\\$\\(")
	shellVariable = regexp.MustCompile(`\$([A-Za-z_]\w*)`)
	pythonVersion = regexp.MustCompile(`^(py|python[\d.]*)$`)
	commandLine   = regexp.MustCompile(`^[\w.-]+\s`)
)

// equivalents are other ways to run a package from a registry.
var equivalents = []struct {
	words   []string
	command string
}{
	{[]string{"bunx"}, "npx"}, {[]string{"bun", "x"}, "npx"}, {[]string{"pnpx"}, "npx"}, {[]string{"pnpm", "dlx"}, "npx"},
	{[]string{"yarn", "dlx"}, "npx"}, {[]string{"uv", "tool", "run"}, "uvx"}, {[]string{"pipx", "run"}, "uvx"},
}

// unwrap sees through shells and bridges, to a command that a dock runs, an image or a URL.
func (e *entry) unwrap() error {
	words := append([]string{e.command}, e.args...)
	if commandLine.MatchString(e.command) { // Cursor takes the arguments there too
		line, err := splitLine(e.command, false)
		if err != nil {
			return err
		}
		words = append(line, e.args...)
	}
	words, err := e.stripShells(words)
	if err != nil {
		return err
	}
	if path := workspaceFolder.ReplaceAllLiteralString(words[0], sandbox.Workspace); strings.HasPrefix(path, sandbox.Workspace+"/") && !looksRandom(path) {
		e.command, e.args = path, words[1:]
		e.note(copyCodeNote)
		return nil
	}
	words[0] = programName(words[0])
	for _, other := range equivalents {
		if len(words) >= len(other.words) && slices.Equal(words[:len(other.words)], other.words) {
			e.note("%s becomes %s", strings.Join(other.words, " "), other.command)
			words = append([]string{other.command}, words[len(other.words):]...)
		}
	}
	e.command, e.args = pythonVersion.ReplaceAllString(words[0], "python"), words[1:]
	switch e.command {
	case "docker", "podman":
		return e.unwrapDocker()
	case "mcp-remote":
		return e.unwrapBridge(e.args)
	case "npx", "uvx":
		if command, err := packages.ParseCommand(e.command, e.args); err == nil && command.Package.Name == "mcp-remote" {
			return e.unwrapBridge(e.args[command.ArgsFrom:])
		}
		return nil
	case "node", "python":
		return e.checkScript()
	}
	return errors.New("its command is a program of this machine; a dock runs npx and uvx packages, images, and code under /workspace")
}

func programName(path string) string {
	return programSuffix.ReplaceAllString(strings.ToLower(baseName(path)), "")
}

// stripShells returns at least one word.
func (e *entry) stripShells(words []string) (_ []string, err error) {
	for len(words) > 0 && err == nil {
		program, rest := programName(words[0]), words[1:]
		run := slices.IndexFunc(rest, func(word string) bool { return strings.EqualFold(word, "/c") })
		switch match := assignment.FindStringSubmatch(words[0]); {
		case match != nil:
			e.env, words = set(e.env, match[1], match[2]), rest
		case program == "env" || program == "wsl" || program == "exec":
			words = rest
		case program == "cmd" && run >= 0:
			if words = rest[run+1:]; len(words) == 1 {
				words, err = splitLine(words[0], false)
			} else if slices.Contains(words, "&&") || slices.Contains(words, "&") || slices.Contains(words, "|") {
				err = errShellScript
			}
		case slices.Contains([]string{"sh", "bash", "zsh"}, program) && len(rest) == 2 && slices.Contains([]string{"-c", "-lc", "-ic"}, rest[0]):
			words, err = splitLine(shellVariable.ReplaceAllString(rest[1], "$${$1}"), true)
		default:
			return words, nil
		}
	}
	if err == nil {
		err = errors.New("its command line names no program")
	}
	return nil, err
}

var errShellScript = errors.New("its command is a shell script; write it as one program and its arguments")

func splitLine(line string, backslashEscapes bool) ([]string, error) {
	if !backslashEscapes {
		line = strings.ReplaceAll(line, `\`, `\\`)
	}
	words, err := shlex.Split(line)
	if err != nil || len(words) > maxItems || shellSyntax.MatchString(line) {
		return nil, errShellScript
	}
	return words, nil
}

const copyCodeNote = "it runs code from /workspace; copy that there with `dock cp`"

func (e *entry) checkScript() error {
	if slices.Contains(e.args, "-m") && e.command == "python" {
		return errors.New("it runs a module installed on this machine; if that is on PyPI, run it with uvx")
	}
	script := slices.IndexFunc(e.args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if script >= 0 && isHostPath(e.args[script]) {
		return errors.New("it runs a script of this machine, and host folders are not mounted; copy the code in with `dock cp` and name it under /workspace")
	}
	e.note(copyCodeNote)
	return nil
}

// dockerSwitch matches the flags of `docker run` that take no value.
var dockerSwitch = regexp.MustCompile(`^(-[itdqP]+|--(rm|init|interactive|tty|detach|quiet|privileged|read-only|publish-all|no-healthcheck|oom-kill-disable|sig-proxy|use-api-socket))$`)

func (e *entry) unwrapDocker() error {
	args, outer := e.args, e.env
	if len(args) > 0 && args[0] == "container" {
		args = args[1:]
	}
	if len(args) == 0 || args[0] != "run" {
		return errors.New("of Docker's commands, only `docker run` can be carried over")
	}
	e.env = nil // the container gets only what -e names
	for args = args[1:]; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		flag, value, joined := strings.Cut(args[0], "=")
		switch {
		case dockerSwitch.MatchString(flag):
		case !strings.HasPrefix(flag, "--") && len(flag) > 2:
			flag, value = flag[:2], strings.TrimSpace(args[0][2:])
		case !joined && len(args) > 1:
			args = args[1:]
			value = args[0]
		}
		if err := e.dockerFlag(flag, value, outer); err != nil {
			return err
		}
	}
	if len(args) == 0 || args[0] == "" {
		return errors.New("its `docker run` names no image")
	}
	e.command, e.image, e.args = "", args[0], args[1:]
	return nil
}

func (e *entry) dockerFlag(flag, value string, outer []setting) error {
	switch {
	case flag == "-e" || flag == "--env":
		name, text, given := strings.Cut(value, "=")
		if !given {
			text = "${" + name + "}"
		}
		e.env = set(e.env, name, fillFrom(outer, text))
	case flag == "--entrypoint":
		return errors.New("it replaces the image's entry point, which a spec cannot")
	case flag == "--env-file":
		e.note(envFileNote)
	case flag == "-v" || flag == "--volume" || flag == "--mount":
		e.note(hostFolderNote)
	case (flag == "--network" || flag == "--net") && value == "none":
		e.offline = true
	case flag == "--privileged" || !dockerSwitch.MatchString(flag) && flag != "--name" && flag != "--pull":
		e.note("Docker's flag %s is not carried over", quote(flag))
	}
	return nil
}

// unwrapBridge turns mcp-remote's arguments into the server that it connects to.
func (e *entry) unwrapBridge(args []string) error {
	for i := 0; i < len(args); i++ {
		arg, value := args[i], ""
		if slices.Contains([]string{"--header", "--transport", "--ignore-tool"}, arg) && i+1 < len(args) {
			i++
			value = args[i]
		}
		switch {
		case arg == "--header":
			name, text, ok := strings.Cut(value, ":")
			if !ok {
				return errors.New("a --header of mcp-remote is not NAME: VALUE")
			}
			e.headers = set(e.headers, strings.TrimSpace(name), fillFrom(e.env, strings.TrimSpace(text)))
		case arg == "--transport":
			if only, ok := strings.CutSuffix(value, "-only"); ok {
				e.transport = only
			}
		case arg == "--ignore-tool":
			e.blockedTools = append(slices.Clip(e.blockedTools), value)
		case e.url == "" && (strings.HasPrefix(arg, "http") || strings.HasPrefix(arg, "${")):
			e.url = fillFrom(e.env, arg)
		case strings.HasPrefix(arg, "--") && arg != "--allow-http":
			flag, _, _ := strings.Cut(arg, "=")
			e.note("mcp-remote's flag %s is not carried over", quote(flag))
		}
	}
	if e.url == "" {
		return errors.New("mcp-remote is given no URL")
	}
	if len(e.headers) == 0 {
		e.note("mcp-remote may have signed in through a browser; if so, this server needs credentials of its own")
	}
	e.command, e.args, e.env = "", nil, nil
	return nil
}
