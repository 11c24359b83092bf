package spec

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestExampleAgentsNameTheirKeysAndAskForLittle(t *testing.T) {
	for _, name := range []string{"triage", "researcher", "reviewer"} {
		source, err := os.ReadFile("../../examples/" + name + ".yaml")
		if err != nil {
			t.Fatal(err)
		}
		spec := valid(t, string(source))
		for _, use := range spec.KeyUses() {
			if !strings.Contains(string(source), "dock key set "+use.Key+" --for ") {
				t.Errorf("%s does not say how to set %s", name, use.Key)
			}
		}
		if spec.Builtins == nil || reflect.DeepEqual(spec.Egress, publicHosts()) {
			t.Errorf("%s has every built-in tool, or every public host", name)
		}
		for _, server := range spec.Servers {
			if server.Tools == nil {
				t.Errorf("%s offers every tool of %s", name, server.Name)
			}
		}
	}
}
