package dock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sleevedock/dock/api"
	"sleevedock/dock/runs"
	"sleevedock/dock/sleeve"
	"sleevedock/dock/sleeve/model"
	"sleevedock/dock/spec"
	"sleevedock/sealing"
)

func (d *Dock) newLedger() *runs.Ledger {
	return &runs.Ledger{DB: d.db, Identity: d.identity, Log: d.log, OnEnd: d.monitors.runEnded, Masker: func(name string) *sealing.Masker {
		if s, err := d.stack(name); err == nil && s.current().fault == nil {
			return s.current().masker
		}
		return sealing.NewMasker(d.keyring().masks(nil))
	}}
}

func (s *stack) newQueue() *runs.Queue { return s.ledger.NewQueue(s.name, s.carryOut, s.reportRun) }

// startRuns resumes the run that was under way, then works off the queue.
func (s *stack) startRuns() { s.queue.Start() }

// stopRuns pauses the runs until the dock's next start, or cancels them for good.
func (s *stack) stopRuns(drain time.Duration, forGood bool) {
	if forGood {
		s.queue.Remove()
	} else {
		s.queue.Pause(drain)
	}
}

// submit queues a task. A caller who waits hears at once of a stack that cannot
// run it; a scheduled run is stored and fails, so that the team is told.
func (s *stack) submit(ctx context.Context, request runs.Request) (api.Run, error) {
	if request.Trigger != runs.Scheduled {
		if err := s.checkModel(s.current()); err != nil {
			return api.Run{}, err
		}
	}
	return s.queue.Submit(ctx, request)
}

func (s *stack) checkModel(now setup) error {
	switch {
	case now.fault != nil:
		return now.fault
	case now.spec.Model == nil:
		return &api.Error{Message: "stack " + s.name + " has no model, so it only serves tools", Remedy: "add `model:` to its spec"}
	}
	_, err := s.key(now.spec.Model.Key, now.spec.Model.BaseURL)
	return err
}

// carryOut takes a run from where it stands to its answer.
func (s *stack) carryOut(ctx context.Context, job *runs.Job) (answer string, err error) {
	if s.status().State == api.StackStarting {
		job.Waiting("the stack's servers are starting")
	}
	now, release, err := s.hold(ctx, job.Spec())
	if err != nil {
		return "", err
	}
	defer release()
	answer, err = s.runHeld(now.alive, now, job)
	if err == nil {
		s.rejectedKey.Store(nil)
	} else if errors.Is(err, model.ErrKeyRejected) {
		s.rejectedKey.Store(new(s.current().keys[now.spec.Model.Key.SecretRef].Value))
		err = fmt.Errorf("%w, %s", err, s.whereKeysAreSet())
	}
	if err != nil && now.alive.Err() != nil {
		err = context.Cause(now.alive)
	}
	return answer, err
}

func (s *stack) runHeld(ctx context.Context, now setup, job *runs.Job) (answer string, err error) {
	if err := s.checkModel(now); err != nil {
		return "", err
	}
	resumes, err := job.Begin(ctx, now.source)
	if err != nil {
		return "", err
	}
	var note string
	if !resumes && len(now.spec.Repos) > 0 {
		job.Waiting("the stack's repositories are being fetched")
		if note, err = s.fetchRepos(ctx, now); err != nil {
			return "", err
		}
	}
	if now.spec.OwnServers {
		job.Waiting("the workspace's own servers are starting")
		left, err := s.addOwnServers(ctx, now)
		if err != nil {
			return "", err
		}
		note = strings.TrimSpace(note + "\n" + left)
	}
	if !resumes {
		s.announceFaults()
	}
	chosen := now.spec.Model
	transport := s.dialer.Transport(chosen.BaseURL)
	defer transport.CloseIdleConnections()
	return job.Do(ctx, sleeve.Run{
		Instructions: now.spec.Instructions, Limits: now.spec.Run, Path: s.path,
		Endpoint: model.Endpoint{
			Provider: chosen.Provider, Model: chosen.Name, BaseURL: chosen.BaseURL, Transport: transport,
			ContextTokens: chosen.ContextTokens, MaxOutputTokens: chosen.MaxOutputTokens,
			Key:    func() (sealing.Secret, error) { return s.key(chosen.Key, chosen.BaseURL) },
			OnWait: func(reason error, _ time.Duration) { job.Waiting(reason.Error()) },
		},
	}, note, now.spec.DailyTokens)
}

// reportRun counts a run, and tells the webhook how it ended unless someone cancelled it.
func (s *stack) reportRun(run api.Run, keyRejected bool) error {
	switch run.State {
	case api.RunDone:
		return s.tell(spec.NotifyAnswer, "Run "+run.ID+" is done", run.Answer)
	case api.RunFailed:
		kind, title := spec.NotifyFailure, "Run "+run.ID+" failed"
		// A team that asked only for failures must hear of this one too.
		if keyRejected && s.current().spec.Notify.Wants(spec.NotifyKeyRejected) {
			kind, title = spec.NotifyKeyRejected, title+": a key was rejected"
		}
		return s.tell(kind, title, run.Error.Message+"\n"+cmp.Or(run.Error.Remedy, "See `dock runs show "+run.ID+"`."))
	}
	return nil
}

func (d *Dock) runRoutes(mux *http.ServeMux) {
	mux.Handle("POST /stack/runs", streams(onStack(d, (*stack).serveStartRun)))
	mux.Handle("GET /runs", answers(func(r *http.Request, query api.RunsQuery) (api.RunList, error) {
		list, err := d.ledger.List(r.Context(), query)
		if err == nil && len(list.Runs) == 0 && query.Stack != "" {
			_, err = d.stack(query.Stack)
		}
		return list, err
	}))
	mux.Handle("GET /run", streams(func(r *http.Request, request api.WatchRequest, send func(api.RunProgress) error) error {
		if err := d.watchRun(r.Context(), request, send); r.Context().Err() == nil {
			return err
		}
		return nil // the dock is stopping, and the client will ask the next one
	}))
	mux.Handle("POST /run/cancel", answers(func(r *http.Request, _ none) (api.Run, error) {
		return d.cancelRun(r.Context(), r.FormValue("name"))
	}))
}

func (s *stack) serveStartRun(ctx context.Context, request api.RunRequest, send func(api.Run) error) error {
	run, err := s.submit(ctx, runs.Request{Task: request.Task, Trigger: "cli", Key: request.Key, Continues: request.Continues})
	if err != nil {
		return err
	}
	return send(run)
}

// watchRun sends a run's masked transcript, what it waits for, and last the run.
func (d *Dock) watchRun(ctx context.Context, request api.WatchRequest, send func(api.RunProgress) error) error {
	return d.ledger.Watch(ctx, request, func(stack string) []api.RunWait {
		s, err := d.stack(stack)
		if err != nil {
			return nil
		}
		waits := s.queue.Waits(ctx, request.Run)
		for _, approval := range s.path.Approvals() {
			if approval.Run == request.Run {
				waits = append(waits, api.RunWait{Approval: approval.ID, Tool: approval.Server + "/" + approval.Tool})
			}
		}
		return waits
	}, send)
}

// cancelRun ends a run, unless it has ended, and returns it.
func (d *Dock) cancelRun(ctx context.Context, id string) (api.Run, error) {
	run, err := d.ledger.Get(ctx, id)
	if err != nil || run.State.Ended() {
		return run, err
	}
	s, err := d.stack(run.Stack)
	if err == nil {
		err = s.queue.Cancel(ctx, id)
	}
	if err != nil {
		return run, err
	}
	return d.ledger.Get(ctx, id)
}
