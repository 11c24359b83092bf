package manage

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sleevedock/console/client"
	"sleevedock/console/pages/keys"
	"sleevedock/dock/spec"
	"sleevedock/dock/spec/catalog"
	"sleevedock/sealing"
)

const sealIt = "seal it to the docks' public keys from mcp_servers_get, or have a person set it with `dock key set NAME --console URL`."

type secret struct {
	Name  string            `json:"name" jsonschema:"as in the server's secretRef"`
	Boxes map[string]string `json:"boxes" jsonschema:"by dock id: in base64, libsodium's crypto_box_seal to that dock's publicKey of the JSON {\"version\": 1, \"name\": NAME, \"value\": VALUE, \"destinations\": [\"https://HOST\" or \"npm:PACKAGE\", ...]}"`
}

// checkSecrets refuses, before anything is stored, what is not a sealed key of this server.
func (c caller) checkSecrets(ctx context.Context, secrets []secret, entry string) (sealed []client.SealedKey, _ error) {
	parsed, _ := catalog.Parse(entry) // saving it reports its problems
	for i, s := range secrets {
		key := client.SealedKey{Name: s.Name, Boxes: map[string]sealing.Box{}}
		for dockID, text := range s.Boxes {
			box, err := base64.StdEncoding.DecodeString(text)
			// Only a dock can tell a box for sure, but no box is text, or written in hex digits alone.
			if err != nil || utf8.Valid(box) || strings.Trim(text, "0123456789abcdefABCDEF") == "" {
				return nil, invalid(fmt.Sprintf("secrets[%d] is not a sealed box in base64, so nothing was done. The console takes no plaintext: %s", i, sealIt))
			}
			key.Boxes[dockID] = box
		}
		if _, err := keys.Check(ctx, c.db, key); err != nil {
			return nil, err
		}
		if parsed != nil && !slices.ContainsFunc(parsed.KeyUses(), func(use spec.KeyUse) bool { return use.Key == s.Name }) {
			return nil, invalid(fmt.Sprintf("The server has no secretRef with the name of secrets[%d], so nothing was done.", i))
		}
		sealed = append(sealed, key)
	}
	return sealed, nil
}
