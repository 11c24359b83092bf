package specs

import (
	"slices"

	"sleevedock/console/draft"
	"sleevedock/console/flat"
)

// An Origin says where one of a spec's servers came from.
type Origin struct {
	Name       string
	SharedFrom string // as in a spec
	Card       string // the name of the card that it is a copy of
}

// How returns shared, copied or own.
func (o Origin) How() string {
	switch {
	case o.SharedFrom != "":
		return "shared"
	case o.Card != "":
		return "copied"
	}
	return "own"
}

// Origins lists the servers of a flattened spec.
func Origins(result *flat.Result) (origins []Origin) {
	for _, server := range result.Spec.Servers {
		origins = append(origins, Origin{Name: server.Name, SharedFrom: server.SharedFrom})
	}
	d, err := draft.Open(result.Source)
	if err != nil { // then it has no comments that the editor wrote
		return origins
	}
	for _, server := range newForm(d).Servers {
		if i := slices.IndexFunc(origins, func(o Origin) bool { return o.Name == server.Name }); i >= 0 {
			origins[i].Card, _ = copiedFrom(d, server)
		}
	}
	return origins
}

// gets is what a spec's docks are given.
type gets struct {
	*flat.Result
	Servers []Origin
	Differs bool // from the spec's own text
}

func getsOf(result *flat.Result, source string) *gets {
	if result == nil {
		return nil
	}
	return &gets{result, Origins(result), result.Source != source}
}
