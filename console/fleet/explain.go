package fleet

import (
	"fmt"

	"sleevedock/dock/link"
)

var explanations = map[link.Code]string{
	"":                      "",
	link.CodeFault:          "It has a fault, which the dock can describe.",
	link.CodeInvalidSpec:    "The dock cannot read this spec. It may need an upgrade.",
	link.CodeLocalName:      "The machine has a local one of the same name, which the console never overwrites.",
	link.CodeLocalWorkspace: "A local stack of the same name left its workspace on the machine, and only the machine's owner can hand that over.",
	link.CodePrivateAddress: "The spec names a private or loopback address that the dock's own config does not allow.",
	link.CodeKeyMissing:     "A key that it reads is not on this dock.",
	link.CodeKeyNotAllowed:  "The dock refused it: the spec would send a key somewhere that the key was not sealed for.",
	link.CodeKeyRejected:    "Its key was rejected (HTTP 401). Get a new one, and set it on the Keys page.",
	link.CodeNoDestinations: "The key names no destinations. Set it again with at least one.",
	link.CodeBadBox:         "The dock cannot open the key, which is damaged or was sealed to another dock. Set it again.",
	link.CodePolicy:         "The policy in the dock's own config forbids it. The dock can say which rule.",
	link.CodeNeedsSignIn:    "It needs a sign-in.",
	link.CodeAdvisory:       "The dock refused it over the advisories for its packages. The dock can say which.",
}

// Explain puts a code from a dock's status into words. No code gives none.
func Explain(code link.Code) string {
	if words, known := explanations[code]; known {
		return words
	}
	return fmt.Sprintf("The dock reports %q, which this console is too old to explain.", code)
}
