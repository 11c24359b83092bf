package spec

// scope says which mapping of a spec a field is in.
type scope int

const (
	inStack scope = iota
	inModel
	inLimits
	inServer
	inValue
	inRepo
	inSchedule
	inNotify
	inOAuth
)

// unsupported lists what this version cannot do. It is refused, because ignoring it
// would run another stack than its author asked for.
var unsupported = []struct {
	scope  scope
	field  string
	value  string
	remedy string
}{
	{inServer, "start", "lazy", "use eager"},
}

func refuseUnsupported(scope scope, f field) bool {
	for _, row := range unsupported {
		if row.scope == scope && row.field == f.name && row.value == f.node.text {
			f.fail(row.value+" is not supported by this version", row.remedy)
			return true
		}
	}
	return false
}
