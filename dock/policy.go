package dock

import (
	"fmt"
	"slices"
	"strings"

	"sleevedock/dock/api"
	"sleevedock/dock/config"
	"sleevedock/dock/link"
	"sleevedock/dock/spec"
)

// checkPolicy refuses a spec before it is stored.
func (d *Dock) checkPolicy(desired *spec.Spec) error {
	breaches := append(d.config.Policy.Breaches(desired), d.webhookBreaches(setup{revision: revision{spec: desired}, keys: d.keyring()})...)
	if fault := forbidden(breaches); fault != nil {
		return fault
	}
	return nil
}

// obey turns a plan that the dock's policy forbids into a fault; server is nil for the sleeve.
func (s *stack) obey(p plan, desired *spec.Spec, server *spec.Server) plan {
	if p.off {
		return p
	}
	policy := s.config.Policy
	breaches := policy.EgressBreaches(desired.Egress)
	if server != nil {
		breaches = policy.ServerBreaches(server)
	}
	if fault := forbidden(breaches); fault != nil {
		return plan{fault: fault}
	}
	if p.container != nil {
		p.container.egress = policy.Narrow(p.container.egress)
	}
	return p
}

// policyFault says why the stack's model, a repository or its webhook may not be used. The caller holds s.mu.
func (s *stack) policyFault() *api.Error {
	return forbidden(slices.Concat(s.config.Policy.RunBreaches(s.now.spec), s.webhookBreaches(s.now)))
}

func (s *services) webhookBreaches(now setup) []config.Breach {
	webhook, fault := now.webhook()
	if webhook == nil || fault != nil {
		return nil
	}
	return s.config.Policy.URLBreaches("notify's address", webhook)
}

// forbidden gives each breach with its remedy, or nil for none.
func forbidden(breaches []config.Breach) *api.Error {
	switch len(breaches) {
	case 0:
		return nil
	case 1:
		return &api.Error{Code: link.CodePolicy, Message: "the dock's policy forbids it: " + breaches[0].Cause(), Remedy: breaches[0].Remedy}
	}
	var message strings.Builder
	fmt.Fprintf(&message, "the dock's policy forbids it, for %d reasons:", len(breaches))
	for _, breach := range breaches {
		message.WriteString("\n  " + breach.Error())
	}
	return &api.Error{Code: link.CodePolicy, Message: message.String(), Remedy: "correct each, and apply the spec again"}
}
