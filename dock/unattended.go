package dock

import (
	"context"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/call"
	"sleevedock/dock/notify"
	"sleevedock/dock/repos"
	"sleevedock/dock/runs"
	"sleevedock/dock/schedule"
	"sleevedock/dock/spec"
	"sleevedock/sandbox/packages"
	"sleevedock/sealing"
)

const (
	// notifyTime bounds one try at a notification, and so how long a stop waits for the last.
	notifyTime = 20 * time.Second
	// notifyFor is how long one that is not stored is tried.
	notifyFor = time.Hour
)

// A clock is the schedule that is firing, and the way to stop it.
type clock struct {
	schedule *spec.Schedule
	stop     context.CancelFunc
}

func (r revision) schedule() *spec.Schedule {
	if r.unscheduled {
		return nil
	}
	return r.spec.Schedule
}

// unchangedSince is when a revision's schedule began, which an apply that leaves
// it alone must not move: a run that was missed before it is still due.
func (s *stack) unchangedSince(next revision) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted.spec != nil && reflect.DeepEqual(s.wanted.schedule(), next.schedule()) {
		return s.wanted.appliedAt
	}
	return next.appliedAt
}

// setClock follows the schedule of a revision. The caller holds s.mu.
func (s *stack) setClock(wanted revision) {
	next := wanted.schedule()
	if reflect.DeepEqual(next, s.clock.schedule) {
		return
	}
	if s.clock.stop != nil {
		s.clock.stop()
	}
	if s.clock = (clock{schedule: next}); next == nil {
		return
	}
	var ctx context.Context
	ctx, s.clock.stop = context.WithCancel(s.alive)
	s.background.Go(func() {
		select {
		case <-s.started:
			s.keepTime(ctx, *next, wanted.appliedAt)
		case <-ctx.Done():
		}
	})
}

func (s *stack) keepTime(ctx context.Context, when spec.Schedule, last time.Time) {
	if fired, err := s.db.LastScheduled(ctx, s.name); err == nil && fired.After(last) {
		last = fired
	}
	var told time.Time
	skipping := false
	fire := func(ctx context.Context, due time.Time) error {
		run, err := s.submit(ctx, runs.Request{Task: when.Task, Trigger: runs.Scheduled, Key: "schedule/" + due.UTC().Format(time.RFC3339), SkipIfBusy: true})
		if err != nil && ctx.Err() == nil {
			s.log.Warn("a scheduled run did not start", "stack", s.name, "error", err)
			if !due.Equal(told) {
				told = due
				s.notify(spec.NotifyFailure, "a scheduled run did not start", err.Error())
			}
		}
		if run.State == api.RunSkipped && !skipping {
			s.notify(spec.NotifyFailure, "scheduled runs are being skipped", "The last one has not ended; see `dock runs`.")
		}
		skipping = run.State == api.RunSkipped
		return err
	}
	missed := func(due time.Time) {
		s.log.Warn("a scheduled run was missed", "stack", s.name, "due", due)
		s.notify(spec.NotifyFailure, "a scheduled run was missed", "It was due at "+due.Format(time.RFC1123)+", while the dock was not running.")
	}
	schedule.Clock{Schedule: when, Last: last, Fire: fire, Missed: missed}.Run(ctx)
}

// key returns a key as it is now, if it may go to an address. An optional one
// that is not set is empty.
func (s *stack) key(value spec.Value, to *url.URL) (sealing.Secret, error) {
	if fault := forbidden(s.config.Policy.URLBreaches("the address "+to.Host, to)); fault != nil {
		return sealing.Secret{}, fault
	}
	keys := s.current().keys
	if fault := keys.check(value, to); fault != nil {
		return sealing.Secret{}, s.advise(fault)
	}
	return keys[value.SecretRef].Value, nil
}

// fetchRepos brings the spec's repositories up to date, and says how they stand.
func (s *stack) fetchRepos(ctx context.Context, now setup) (string, error) {
	if len(now.spec.Repos) == 0 {
		return "", nil
	}
	done, err := s.visit()
	if err != nil {
		return "", err
	}
	defer done()
	launch, err := s.Packages.Prepare(ctx, packages.Request{Command: packages.Sleeve()})
	if err != nil {
		return "", err
	}
	var notes []string
	for _, repo := range now.spec.Repos {
		key, err := s.key(repo.Key, repo.URL)
		if err != nil {
			return "", err
		}
		note, err := repos.Fetch{
			Engine: s.Engine, Dialer: s.dialer, Launch: launch, Stack: s.name, Workspace: s.workspaceMount(spec.ReadWrite),
			URL: repo.URL, Ref: repo.Ref, Path: repo.Path, Key: key,
		}.Do(ctx)
		if err != nil {
			return "", err
		}
		notes = append(notes, now.masker.Mask(note))
	}
	return strings.Join(notes, "\n"), nil
}

// notify tells the spec's webhook, in the background. A failure shows in status.
func (s *stack) notify(kind spec.NotifyKind, title, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notifyLocked(kind, title, text)
}

func (s *stack) notifyLocked(kind spec.NotifyKind, title, text string) {
	if !s.now.spec.Notify.Wants(kind) || s.alive.Err() != nil {
		return
	}
	s.background.Go(func() {
		for began := time.Now(); s.tell(kind, title, text) != nil && time.Since(began) < notifyFor; {
			select {
			case <-s.alive.Done():
				return
			case <-time.After(notifyTime):
			}
		}
	})
}

// tell posts to the webhook as the spec and keys now have it. It returns only an error that may pass.
func (s *stack) tell(kind spec.NotifyKind, title, text string) error {
	now := s.current()
	if !now.spec.Notify.Wants(kind) {
		return nil
	}
	masker := now.masker.WithCredentials()
	err := s.sendNotice(now, notify.Message{Kind: kind, Stack: s.name, Title: masker.Mask(title), Text: masker.Mask(text)})
	if err == nil {
		s.notifyFault.Store(nil)
		return nil
	}
	failure := &api.Error{Message: "the last notification was not delivered: " + masker.Mask(err.Error()), Remedy: "check the webhook's address, in key " + now.spec.Notify.URL.SecretRef}
	s.log.Warn(failure.Message, "stack", s.name)
	s.notifyFault.Store(failure)
	if notify.MayPass(err) {
		return failure
	}
	return nil
}

func (s *stack) sendNotice(now setup, message notify.Message) error {
	webhook, fault := now.webhook()
	if fault != nil {
		return fault
	}
	if webhook == nil { // its key is optional, and not set
		return nil
	}
	if fault := forbidden(s.webhookBreaches(now)); fault != nil {
		return fault
	}
	ctx, cancel := context.WithTimeout(context.Background(), notifyTime)
	defer cancel()
	transport := s.dialer.Transport(webhook)
	defer transport.CloseIdleConnections()
	return notify.Send(ctx, transport, webhook, message)
}

// webhook opens the key that holds the webhook's address; nil if there is none.
func (s setup) webhook() (*url.URL, *api.Error) {
	if s.spec.Notify == nil {
		return nil, nil
	}
	value := s.spec.Notify.URL
	text, ok := s.keys.text(value)
	if !ok {
		return nil, s.keys.check(value, &url.URL{})
	}
	address, err := notify.ParseWebhook(text)
	if err != nil {
		return nil, &api.Error{Message: fmt.Sprintf("key %s: %v", value.SecretRef, err), Remedy: "set it to the webhook's whole address"}
	}
	return address, s.keys.check(value, address)
}

func (s *stack) announceApproval(approval call.Approval) {
	s.notify(spec.NotifyApproval, approval.Server+"/"+approval.Tool+" is waiting for approval", "See it with `dock approve`, then run `dock approve "+approval.ID+"` or `dock deny "+approval.ID+"`.")
	s.changed.raise()
}

func (s *stack) announceLapse(approval call.Approval) {
	s.notify(spec.NotifyFailure, approval.Server+"/"+approval.Tool+" did not run", "Nobody approved it within `approvalTimeout`.")
	s.changed.raise()
}

// announceFaults tells of the servers that a run has to do without.
func (s *stack) announceFaults() {
	var faults []string
	for _, server := range s.status().Servers {
		if faulty(server) {
			faults = append(faults, server.Name+": "+server.Detail)
		}
	}
	if len(faults) > 0 {
		s.notify(spec.NotifyFailure, "a run is starting with a server down", strings.Join(faults, "\n"))
	}
}

// keyFault says why a key of the stack's own (its model's, a repository's or
// the webhook's) cannot be used.
func (s setup) keyFault() *api.Error {
	about := func(what string, fault *api.Error) *api.Error {
		return &api.Error{Code: fault.Code, Message: what + ": " + fault.Message, Remedy: fault.Remedy}
	}
	if model := s.spec.Model; model != nil {
		if fault := s.keys.check(model.Key, model.BaseURL); fault != nil {
			return about("model", fault)
		}
	}
	for _, repo := range s.spec.Repos {
		if fault := s.keys.check(repo.Key, repo.URL); fault != nil {
			return about("repos", fault)
		}
	}
	if _, fault := s.webhook(); fault != nil {
		return about("notify", fault)
	}
	return nil
}
