package api

// SignIn describes a server's `auth: oauth`.
type SignIn struct {
	Consent bool `json:"consent"` // a person signs in; false for client credentials
}
