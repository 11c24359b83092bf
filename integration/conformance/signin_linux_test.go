package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"sleevedock/internal/testkit/conformancetest"
	"sleevedock/mcpclient"
	"sleevedock/mcpclient/signin"
)

// signInExceptions are all of optional extensions. docs/sign-in.md repeats them.
var signInExceptions = map[string]conformancetest.Exception{
	"auth/client-credentials-jwt": {
		Reason: "A client proves itself with a secret. Dock holds no private key to sign assertions with.",
		Unmet:  []string{"client-credentials-jwt-verified"},
		Shows:  "client credentials need a client ID and a client secret",
	},
	"auth/enterprise-managed-authorization": {
		Reason: "Dock has no session at a company's identity provider, and so no ID token to exchange.",
		Unmet:  []string{"complete-flow-jwt-bearer", "complete-flow-token-exchange"},
		Shows:  "unsupported_grant_type",
	},
	"auth/wif-jwt-bearer": {
		Reason: "Dock takes no workload identity from its platform.",
		Unmet:  []string{"wif-grant-type"},
		Shows:  "unsupported_grant_type",
	},
	"auth/dpop": {
		Reason: "Dock uses bearer tokens, and does not bind them to a key.",
		Unmet:  []string{"sep-1932-client-dpop-auth-scheme", "sep-1932-client-fresh-proof", "sep-1932-client-token-request-proof"},
	},
	"auth/dpop-nonce": {
		Reason: "Dock uses bearer tokens, and does not bind them to a key.",
		Unmet: []string{
			"sep-1932-client-as-nonce", "sep-1932-client-dpop-auth-scheme", "sep-1932-client-fresh-proof",
			"sep-1932-client-rs-nonce", "sep-1932-client-token-request-proof",
		},
	},
}

// The stable suite's drafts and extensions are left to the newer suite, which has them too.
func TestSignInScenariosUpTo20251125(t *testing.T) {
	t.Parallel()
	suite := conformancetest.InstallSuite(t, conformancetest.Stable)
	conformancetest.Isolated(t, func(t *testing.T) {
		for group, scenarios := range map[string]int{"auth": 14, "backcompat": 2} {
			report := suite.Run(t, "client", "--suite", group, "--command", conformancetest.Self(t))
			if passed := strings.Count(report.Output, "✓ auth/"); !report.Passed || passed != scenarios {
				t.Errorf("%d of %d scenarios passed:\n%s", passed, scenarios, report.Output)
			}
		}
	})
}

func TestSignInScenariosOf20260728(t *testing.T) {
	t.Parallel()
	suite := conformancetest.InstallSuite(t, conformancetest.Alpha)
	conformancetest.Isolated(t, func(t *testing.T) {
		scenarios := slices.DeleteFunc(suite.Scenarios(t, "client"), func(s conformancetest.Scenario) bool {
			return !strings.HasPrefix(s.Name, "auth/")
		})
		if len(scenarios) == 0 {
			t.Fatal("the suite has no sign-in scenarios")
		}
		for _, scenario := range scenarios {
			t.Run(scenario.Name, func(t *testing.T) {
				t.Parallel()
				args := []string{"client", "--scenario", scenario.Name, "--command", conformancetest.Self(t)}
				if slices.Contains(scenario.Revisions, "2026-07-28") {
					args = append(args, "--spec-version", "2026-07-28")
				}
				suite.Run(t, args...).Expect(t, signInExceptions[scenario.Name])
			})
		}
	})
}

// playSignIn is a dock, and a person who consents up to three times when it asks.
func playSignIn(scenario, address string) error {
	config, err := remote(address, mcpclient.Detect)
	if err != nil {
		return err
	}
	if config.Remote.Account, err = scenarioAccount(scenario, config.Remote.URL); err != nil {
		return err
	}
	err = callEveryTool(config)
	for consents := 0; consents < 3 && errors.Is(err, signin.ErrNeedsSignIn); consents++ {
		if err := consent(config.Remote.Account); err != nil {
			return err
		}
		err = callEveryTool(config)
	}
	return err
}

func scenarioAccount(scenario string, resource *url.URL) (*signin.Account, error) {
	var given struct {
		ClientID     string `json:"client_id"`
		ClientSecret string `json:"client_secret"`
	}
	err := json.Unmarshal([]byte(cmp.Or(os.Getenv("MCP_CONFORMANCE_CONTEXT"), "{}")), &given)
	var stored []byte
	return signin.New(signin.Config{
		Resource: resource, ClientID: given.ClientID, ClientSecret: given.ClientSecret,
		ClientMetadataURL: "https://conformance-test.local/client-metadata.json", // compared, never fetched
		ClientCredentials: strings.HasPrefix(scenario, "auth/client-credentials"),
		Transport:         func(*url.URL) (http.RoundTripper, error) { return &http.Transport{}, nil },
		Load:              func(context.Context) ([]byte, error) { return stored, nil },
		Save:              func(_ context.Context, grant []byte) error { stored = grant; return nil },
	}), err
}

// consent plays the browser. The suite's issuers redirect at once.
func consent(account *signin.Account) error {
	ctx := context.Background()
	consentURL, _, err := account.Begin(ctx, "http://127.0.0.1:3000/callback")
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, consentURL, nil)
	if err != nil {
		return err
	}
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	finalURL, err := response.Location()
	if err != nil {
		return err
	}
	return account.Finish(ctx, finalURL)
}

func callEveryTool(config mcpclient.Config) error {
	client := mcpclient.Start(config)
	defer client.Close(context.Background())
	<-client.Attempted()
	status := client.Status()
	for _, tool := range status.Tools {
		if reply := client.Call(context.Background(), mcpclient.Call{Tool: tool.Name}); reply.Err != nil {
			return reply.Err
		}
	}
	return status.Err
}
