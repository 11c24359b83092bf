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
)

// unsupported lists what this version cannot do. It is refused, because ignoring a field such as
// auth would run another stack than its author asked for.
var unsupported = []struct {
	scope  scope
	field  string
	value  string // empty for the field whatever it holds
	remedy string
}{
	{inServer, "auth", "", "remove it, and send a key in headers"},
	{inServer, "scopes", "", "remove it"},
	{inServer, "start", "lazy", "use eager"},
}

func refuseUnsupported(scope scope, f field) bool {
	for _, row := range unsupported {
		if row.scope != scope || row.field != f.name {
			continue
		}
		if row.value == "" {
			f.fail("is not supported by this version", row.remedy)
			return true
		}
		if row.value == f.node.text {
			f.fail(row.value+" is not supported by this version", row.remedy)
			return true
		}
	}
	return false
}
