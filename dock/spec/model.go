package spec

import (
	"net/url"
	"regexp"
)

var modelName = regexp.MustCompile(`^[[:graph:]]{1,256}$`)

// providerURLs holds each provider's own address, as its SDK takes it.
var providerURLs = map[string]url.URL{
	"anthropic": {Scheme: "https", Host: "api.anthropic.com"},
	"openai":    {Scheme: "https", Host: "api.openai.com", Path: "/v1"},
}

func readModel(f field) *Model {
	m, ok := f.mapping("write provider, name and key below it")
	if !ok {
		return nil
	}
	defer m.refuseUnknown()
	const nameRemedy = "write the model's id as its provider lists it"
	key, base, output := m.get("key"), m.get("baseURL"), m.get("maxOutputTokens")
	model := &Model{
		Provider:        m.get("provider").required("add provider: anthropic, or openai").oneOf("", "anthropic", "openai"),
		Name:            parsed(m.get("name").required(nameRemedy), "", nameRemedy, matching(modelName)),
		Key:             readKey(key),
		BaseURL:         readBaseURL(base, "https://example.com/v1", "key"),
		ContextTokens:   m.get("contextTokens").integer(0, 1000, 100_000_000),
		MaxOutputTokens: output.integer(0, 16, 1_000_000),
	}
	if !base.present() {
		own := providerURLs[model.Provider]
		model.BaseURL = &own
	}
	if model.Provider == "anthropic" || !base.present() {
		key.required(keyRemedy)
	}
	if model.ContextTokens > 0 && model.MaxOutputTokens >= model.ContextTokens {
		output.fail("leaves no room for the conversation", "make it smaller than contextTokens, which counts both")
	}
	return model
}
