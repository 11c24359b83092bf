package dock

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"sleevedock/dock/api"
	"sleevedock/observe"
	"sleevedock/sandbox/egress"
	"sleevedock/sealing"
)

// A container can make up names without end, so what is kept of them is bounded.
const (
	keptHosts         = 200
	refusalsAtOnce    = 200
	refusalsPerSecond = 1
)

// A hostRecord holds where one server has been, across its restarts.
type hostRecord struct {
	events *rate.Limiter

	mu        sync.Mutex
	contacted map[string]bool // as egress lines
	refused   map[api.Refusal]bool
}

func newHostRecord() *hostRecord {
	return &hostRecord{events: rate.NewLimiter(refusalsPerSecond, refusalsAtOnce), contacted: map[string]bool{}, refused: map[api.Refusal]bool{}}
}

// sawAttempt is told of each try by the server's container to reach a host.
func (s *server) sawAttempt(attempt egress.Attempt) {
	hidden := holdsKey(attempt.Host, s.masker.masks())
	refused, isRefused := errors.AsType[*egress.RefusedError](attempt.Refused)
	if !isRefused {
		if attempt.Contacted() && !hidden {
			remember(s.hosts, s.hosts.contacted, attempt.Line())
		}
		return
	}
	refusal := api.Refusal{Reason: string(refused.Reason)}
	if !hidden {
		refusal.Host, refusal.Allow = refused.Host, refused.Line()
	}
	if keys := s.plan.container.cappedBy; len(keys) > 0 && refused.Reason == egress.NotListed {
		refusal.Reason, refusal.Keys = api.OutsideKey, join(keys)
	}
	remember(s.hosts, s.hosts.refused, refusal)
	if s.hosts.events.Allow() {
		s.stack.events.Record(observe.Event{
			Kind: observe.EgressRefused, Stack: s.stack.name, Server: s.name,
			Host: refusal.Host, Reason: refusal.Reason, Allow: refusal.Allow,
		})
	}
}

// holdsKey ignores case, which a host's name has lost and the masker needs.
func holdsKey(host string, masks []sealing.Mask) bool {
	return slices.ContainsFunc(masks, func(mask sealing.Mask) bool {
		return strings.Contains(host, strings.ToLower(mask.Secret.Reveal()))
	})
}

func remember[T comparable](record *hostRecord, set map[T]bool, item T) {
	record.mu.Lock()
	defer record.mu.Unlock()
	if len(set) < keptHosts {
		set[item] = true
	}
}

// describe adds the record to a status, less the refusals that allow has since lifted.
func (h *hostRecord) describe(status *api.ServerStatus, allow egress.Allowlist) {
	h.mu.Lock()
	defer h.mu.Unlock()
	status.Contacted = slices.Sorted(maps.Keys(h.contacted))
	for refusal := range h.refused {
		if rule, err := egress.ParseRule(refusal.Allow); !h.contacted[refusal.Allow] && (err != nil || !slices.Contains(allow, rule)) {
			status.Refused = append(status.Refused, refusal)
		}
	}
	slices.SortFunc(status.Refused, func(a, b api.Refusal) int { return strings.Compare(a.Host+a.Allow+a.Reason, b.Host+b.Allow+b.Reason) })
}
