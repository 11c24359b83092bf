package access

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"sleevedock/dock/api"
	"sleevedock/dock/runs"
	"sleevedock/dock/state"
)

const (
	longestWait = time.Hour
	// largestRunRequest holds the largest task with every byte escaped.
	largestRunRequest = 6*api.LargestTask + 4096
)

var (
	errMayNotAsk = &api.Error{Message: "this token may not start or read runs", Remedy: "make one with `dock token STACK --ask`"}
	errNoRun     = &api.Error{Message: "this token has no such run", Remedy: "a token sees only the runs that it started, and they are kept for 30 days"}
)

// Runs is what the door needs of the dock's runs.
type Runs struct {
	DB     *state.DB
	Submit func(ctx context.Context, stack string, request runs.Request) (api.Run, error)
	Watch  func(ctx context.Context, request api.WatchRequest, send func(api.RunProgress) error) error
	Cancel func(ctx context.Context, id string) (api.Run, error)
}

// A runAction does what a request asks, and returns the run to report on.
type runAction func(*http.Request, *Pass) (id string, err error)

// serve answers with a run: 200 if it has ended, and 202 if not.
func (rs Runs) serve(act runAction) passHandler {
	return func(w http.ResponseWriter, r *http.Request, pass *Pass) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(pass.Grant.Alive, cancel)()
		report, err := rs.answer(r.WithContext(ctx), pass, act)
		switch ended := context.Cause(pass.Grant.Alive); {
		case errors.Is(ended, errGone):
			panic(http.ErrAbortHandler) // as if the dock had died: the client asks again
		case ended != nil:
			Refuse(w, http.StatusUnauthorized, ended)
		case errors.Is(err, errMayNotAsk):
			Refuse(w, http.StatusForbidden, err)
		case errors.Is(err, errNoRun):
			Refuse(w, http.StatusNotFound, err)
		case err != nil:
			Refuse(w, http.StatusUnprocessableEntity, err)
		case report.State.Ended():
			writeJSON(w, http.StatusOK, report)
		default:
			w.Header().Set("Location", "/runs/"+report.Stack+"/"+report.ID)
			writeJSON(w, http.StatusAccepted, report)
		}
	}
}

func (rs Runs) answer(r *http.Request, pass *Pass, act runAction) (report api.RunReport, err error) {
	if !pass.Ask {
		return report, errMayNotAsk
	}
	query := r.URL.Query()
	wait, err := time.ParseDuration(cmp.Or(query.Get("wait"), "0"))
	if err != nil || wait < 0 || wait > longestWait {
		return report, &api.Error{Message: "wait is a time of at most 1h, with its unit", Remedy: "write it like ?wait=10m"}
	}
	after, err := strconv.Atoi(cmp.Or(query.Get("after"), "0"))
	if err != nil || after < 0 {
		return report, &api.Error{Message: "after is a number of transcript lines to leave out", Remedy: "write it like ?after=12"}
	}
	id, err := act(r, pass)
	if err != nil {
		return report, err
	}
	if wait > 0 {
		waiting, cancel := context.WithTimeout(r.Context(), wait)
		defer cancel()
		// However this ends, the report says where the run stands.
		_ = rs.Watch(waiting, api.WatchRequest{Run: id, Follow: true}, func(api.RunProgress) error { return nil })
	}
	err = rs.Watch(r.Context(), api.WatchRequest{Run: id, After: after}, func(progress api.RunProgress) error {
		switch {
		case progress.Run != nil:
			report.Run = *progress.Run
		case progress.Wait != nil:
			report.Waits = append(report.Waits, *progress.Wait)
		case pass.Builtins:
			report.Transcript = append(report.Transcript, *progress.Line)
		}
		return nil
	})
	return report, err
}

// A run's key starts with its token's ID. So it belongs to that very token, and
// not to a later one of the same name.
func keyPrefix(pass *Pass) string { return pass.Grant.ID + "/" }

func (rs Runs) checkOwner(ctx context.Context, pass *Pass, id string) error {
	run, err := rs.DB.Run(ctx, id)
	if errors.Is(err, state.ErrNoRun) || err == nil && (run.Trigger != pass.Grant.Caller || !strings.HasPrefix(run.Key, keyPrefix(pass))) {
		return errNoRun
	}
	return err
}

func (rs Runs) find(r *http.Request, pass *Pass) (string, error) {
	return r.PathValue("run"), rs.checkOwner(r.Context(), pass, r.PathValue("run"))
}

func (rs Runs) cancel(r *http.Request, pass *Pass) (string, error) {
	id, err := rs.find(r, pass)
	if err == nil {
		_, err = rs.Cancel(r.Context(), id)
	}
	return id, err
}

func (rs Runs) start(r *http.Request, pass *Pass) (string, error) {
	request, err := readRunRequest(r)
	if err == nil && request.Continues != "" {
		err = rs.checkOwner(r.Context(), pass, request.Continues)
	}
	if err != nil {
		return "", err
	}
	key := sha256.Sum256([]byte(cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text())))
	request.Trigger, request.Key = pass.Grant.Caller, fmt.Sprintf("%s%x", keyPrefix(pass), key)
	run, err := rs.Submit(r.Context(), pass.Stack, request)
	if err == nil && errors.Is(context.Cause(pass.Grant.Alive), errRevoked) { // while the run was being stored
		_, err = rs.Cancel(context.WithoutCancel(r.Context()), run.ID)
	}
	return run.ID, err
}

func readRunRequest(r *http.Request) (runs.Request, error) {
	var asked struct {
		Task      string `json:"task"`
		Continues string `json:"continues"`
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, largestRunRequest))
	if err == nil && !utf8.Valid(body) {
		err = errors.New("it is not UTF-8 text")
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&asked)
	}
	if err != nil {
		return runs.Request{}, &api.Error{Message: "reading the request: " + err.Error(), Remedy: `send JSON such as {"task": "Review pull request 12"}, with a task of at most 1 MiB`}
	}
	return runs.Request{Task: asked.Task, Continues: asked.Continues}, nil
}

// CancelAll ends the unfinished runs that a token started.
func (rs Runs) CancelAll(ctx context.Context, pass *Pass) error {
	queue, err := rs.DB.Unfinished(ctx, pass.Stack)
	// From the back, so that none of them gets its turn meanwhile.
	for i := len(queue) - 1; i >= 0 && err == nil; i-- {
		if err = rs.checkOwner(ctx, pass, queue[i].ID); err == nil {
			_, err = rs.Cancel(ctx, queue[i].ID)
		} else if errors.Is(err, errNoRun) {
			err = nil
		}
	}
	return err
}
