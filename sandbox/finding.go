package sandbox

// A Finding is the result of one named check of the machine or an engine.
type Finding struct {
	Name   string
	Detail string // what was seen
	Remedy string // empty where nothing is wrong
	Level  Level
}

// A Level is how a check went.
type Level string

const (
	Fine   Level = "ok"
	Weak   Level = "warning" // sandboxes run, with less than their policy asks for
	Broken Level = "failed"  // sandboxes do not run
)

// The names of an engine's [Engine.Shortfalls].
const (
	MemoryLimit  = "memory limit"
	SwapLimit    = "swap limit"
	CPULimit     = "CPU limit"
	ProcessLimit = "process limit"
)
