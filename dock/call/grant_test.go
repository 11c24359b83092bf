package call

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sleevedock/observe"
)

func TestAWorkspacesServersComeOnlyWithTheBuiltins(t *testing.T) {
	chosen, configured := startLibrary(t, "chosen", false), startLibrary(t, "configured", false)
	chosen.entry.FromWorkspace = true
	for _, searched := range []bool{false, true} {
		chosen.entry.Search = searched
		path := newTestPath(t, chosen.entry, configured.entry)
		for _, granted := range []bool{true, false} {
			tools := path.ToolsWithoutBuiltins()
			if granted {
				tools = path.Tools()
			}
			call := func(tool, arguments string) Result {
				return path.Call(t.Context(), Request{Tool: tool, Arguments: []byte(arguments), NoBuiltins: !granted})
			}
			for way, reached := range map[string]bool{
				"list":    slices.ContainsFunc(tools, func(tool Tool) bool { return strings.Contains(string(tool.Definition), "chosen") }),
				"call":    call("chosen__link", `{}`).Outcome == observe.OK,
				"wrapped": call(callToolName, `{"name":"chosen__link"}`).Outcome == observe.OK,
			} {
				if reached != granted {
					t.Errorf("searched %t, granted %t: by %s it is reached: %t", searched, granted, way, reached)
				}
			}
			if found := call(findToolsName, `{"query":""}`).Text(); strings.Contains(found, "chosen") != (granted && searched) {
				t.Errorf("searched %t, granted %t: found %s", searched, granted, found)
			}
			if result := call("configured__link", `{}`); result.Outcome != observe.OK {
				t.Errorf("the configured server gave %s", result.Text())
			}
		}
		wantSame(t, listedAs(t, path, Prompts), "configured__greet")
		wantSame(t, asked(t, path, "resources/read", `{"uri":"doc://chosen"}`, ""), "-32002")
	}
}

func TestWithheldResourcesAreWarnedOf(t *testing.T) {
	open, narrowed := startLibrary(t, "open", false), startLibrary(t, "narrowed", false)
	narrowed.entry.Expected = []string{"link"}
	path := newTestPath(t, open.entry, narrowed.entry)
	wantSame(t, listedAs(t, path, Prompts), "open__greet")
	for began := time.Now(); !strings.Contains(strings.Join(path.Warnings("narrowed"), ""), "prompts are withheld"); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("the warnings are %q", path.Warnings("narrowed"))
		}
	}
	wantSame(t, strings.Join(path.Warnings("open"), ""), "")
}
