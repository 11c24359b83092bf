package dock

import (
	"fmt"
	"testing"

	"sleevedock/dock/link"
	"sleevedock/sealing"
)

func TestAKeyedImageTakesNoVariableThatLoadsCode(t *testing.T) {
	const source = "mcpServers: [{ name: s, image: 'registry.test/server:1', env: { TOKEN: { secretRef: token }, %s: x } }]"
	for name, refused := range map[string]bool{
		"JAVA_TOOL_OPTIONS": true, "RUBYOPT": true, "PERL5OPT": true, "DOTNET_STARTUP_HOOKS": true, "BUN_OPTIONS": true,
		"PS4": true, "GIT_EXTERNAL_DIFF": true, "XDG_CONFIG_HOME": true,
		"LOG_LEVEL": false, "NODE_ENV": false, "GIT_AUTHOR_NAME": false,
	} {
		desired, fault := parseSpec("stack.yaml", fmt.Appendf(nil, source, name))
		if fault != nil {
			t.Fatal(fault)
		}
		keys := keyring{"token": {Key: sealing.Key{Name: "token", Destinations: []sealing.Destination{"image:registry.test/server"}}}}
		if _, fault = planLocal(&desired.Servers[0], keys); (fault != nil) != refused || refused && fault.Code != link.CodeKeyNotAllowed {
			t.Errorf("with %s the fault is %v", name, fault)
		}
	}
}
