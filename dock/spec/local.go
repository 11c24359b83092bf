package spec

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sleevedock/sandbox/packages"
)

func readLocal(m *mapping, stack *Spec) *Local {
	m.get("start").oneOf("eager", "eager")
	local := &Local{
		Env:            withStackEnv(stack.Env, readVariables(m.get("env"), checkEnv)),
		Egress:         readEgress(m.get("egress"), stack.Egress),
		Workspace:      Access(m.get("workspace").oneOf(string(ReadWrite), string(ReadWrite), string(ReadOnly), string(NoAccess))),
		Limits:         readLimits(m.get("limits"), stack.Limits),
		InstallScripts: m.get("installScripts").boolean(false),
	}
	local.Command, local.Args = readCommand(m.get("command"), m.get("args").mayBeEmpty())
	return local
}

// readCommand returns what to install and run, and the arguments left for the server itself.
func readCommand(commandField, argsField field) (packages.Command, []Value) {
	const remedy = `write command: npx, and the package in args, as in ["name@1.2.3"]`
	program := parsed(commandField, "", remedy, func(text string) (string, bool) { return text, text == "npx" })
	args, ok := readArgs(argsField)
	if !ok || program == "" {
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
	if err != nil {
		message := err.Error()
		if looksRandom(message) {
			message = "does not start with a package"
		}
		argsField.fail(message, remedy)
		return packages.Command{}, nil
	}
	for _, p := range append([]packages.Package{command.Package}, command.Extra...) {
		if !p.Pinned() {
			argsField.warn("the package is not pinned, so another dock may install other code", "give an exact version, as in name@1.2.3")
			break
		}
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
