package spec

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sleevedock/sandbox/packages"
)

func readLocal(m *mapping, stack *Spec) *Local {
	local := &Local{
		Env:            withStackEnv(stack.Env, readVariables(m.get("env"), checkEnv)),
		Egress:         readEgress(m.get("egress"), stack.Egress),
		Workspace:      Access(m.get("workspace").oneOf(string(ReadWrite), string(ReadWrite), string(ReadOnly), string(NoAccess))),
		Limits:         readLimits(m.get("limits"), stack.Limits),
		Lazy:           m.get("start").oneOf("eager", "eager", "lazy") == "lazy",
		InstallScripts: m.get("installScripts").boolean(false),
	}
	command, image, args := m.get("command"), m.get("image"), m.get("args").mayBeEmpty()
	switch {
	case command.present() && image.present():
		image.fail("cannot go with a command", "keep one; an image runs its own entry point, with args after it")
	case image.present():
		local.Command = readImage(image)
		local.Args, _ = readArgs(args)
	default:
		local.Command, local.Args = readCommand(command, args)
	}
	if local.InstallScripts && local.Command.Package.Ecosystem != packages.NPM {
		m.get("installScripts").warn("has no effect, as only npx packages have install scripts", "remove it")
	}
	return local
}

// separateKeysFromWorkspace keeps keys from code that a sleeve can edit.
func separateKeysFromWorkspace(m *mapping, local *Local, hasKeys bool) {
	editable := local.Command.Bin != "" && local.Command.FromWorkspace()
	switch workspace := m.get("workspace"); {
	case editable && hasKeys:
		m.get("command").fail("runs code from /workspace, which the sleeve can edit, so it gets no keys",
			"remove its secretRef values and auth, or publish it as a package or an image")
	case editable && local.Workspace == NoAccess:
		workspace.fail("is none, but the server's code is in /workspace", "write rw or ro")
	case hasKeys && !workspace.present():
		local.Workspace = NoAccess
	}
}

func readImage(f field) packages.Command {
	command := parsed(f, packages.Command{}, "write an image's reference, as in ghcr.io/team/server:1.2.3", func(text string) (packages.Command, bool) {
		command, err := packages.ParseImage(text)
		return command, err == nil
	})
	if command.Package.Name != "" && !command.Package.Pinned() {
		f.warn("the image is not pinned, so another dock may pull other code", "add its digest, as in name@sha256:...")
	}
	return command
}

// commandForms shows, by command, how its arguments start.
var commandForms = map[string]string{
	"npx": "name@1.2.3", "uvx": "name==1.2.3",
	"node": "/workspace/server.js", "python": "/workspace/server.py", "python3": "/workspace/server.py",
}

// readCommand returns what to install and run, and the arguments left for the server itself.
func readCommand(commandField, argsField field) (packages.Command, []Value) {
	const remedy = "write npx, uvx, node, python or a path under /workspace, with its arguments in args; for docker run, use image"
	program, named := commandField.text(remedy)
	args, ok := readArgs(argsField)
	if !ok || !named {
		return packages.Command{}, nil
	}
	// A key may be the server's own argument, and never part of what is installed.
	var plain []string
	for _, arg := range args {
		if arg.SecretRef != "" {
			break
		}
		plain = append(plain, arg.Text)
	}
	command, err := packages.ParseCommand(program, plain)
	if errors.Is(err, packages.ErrUnknownCommand) {
		commandField.fail("is not a command that a dock runs", remedy)
		return packages.Command{}, nil
	}
	if err != nil {
		message := err.Error()
		if looksRandom(message) {
			message = "does not start with a package"
		}
		argsField.fail(message, `write args as in ["`+commandForms[program]+`"]`)
		return packages.Command{}, nil
	}
	if slices.ContainsFunc(command.Packages(), func(p packages.Package) bool { return !p.Pinned() }) {
		argsField.warn("the package is not pinned, so another dock may install other code", "give an exact version, as in "+commandForms[program])
	}
	return command, append([]Value(nil), args[command.ArgsFrom:]...)
}

// readArgs reports false if any argument was refused.
func readArgs(f field) (args []Value, ok bool) {
	ok = !f.present() || f.is(listKind)
	after := ordinaryName // what the flag before an argument says of it
	for _, item := range f.items(`write a list, as in ["name@1.2.3", "--flag"]`) {
		if item.is(textKind) && strings.HasPrefix(item.node.text, "-") {
			after = ordinaryName
		}
		arg, valid := readValue(item, after)
		args, ok = append(args, arg), ok && valid
		after = ordinaryName
		if loneFlag.MatchString(arg.Text) {
			after = classify(arg.Text)
		}
	}
	return args, ok
}

var (
	loneFlag     = regexp.MustCompile(`^--?[\w.-]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func checkEnv(entry field, _ Value) {
	if !variableName.MatchString(entry.name) {
		entry.fail("is not a variable's name", "use letters, digits and _, not starting with a digit, then a colon, a space and the value")
	}
}

// withStackEnv puts the stack's variables, sorted, before the server's own, which override them.
func withStackEnv(stack map[string]string, own []Variable) []Variable {
	inherited := maps.Clone(stack)
	for _, v := range own {
		delete(inherited, v.Name)
	}
	var env []Variable
	for _, name := range slices.Sorted(maps.Keys(inherited)) {
		env = append(env, Variable{name, Value{Text: inherited[name]}})
	}
	return append(env, own...)
}
