package link

import (
	"context"
	"encoding/json"
	"time"
)

// An Answerer is a dock, as a console's questions find it. Its methods run concurrently
// and end with their context. Answers are masked, shown to the person who asked,
// and never stored. An error reaches the console as a [*Fault].
type Answerer interface {
	Details(context.Context, DetailsRequest) (StackDetails, error)
	Test(context.Context, TestRequest) (TestResult, error)
	Tools(context.Context, ToolsRequest) (ToolList, error)
	StartRun(context.Context, StartRunRequest) (Run, error)
	Runs(context.Context, RunsRequest) (RunList, error)
	Answer(context.Context, RunRequest) (RunAnswer, error)
	CancelRun(context.Context, RunRequest) (Run, error)
	Approvals(context.Context, ApprovalsRequest) (ApprovalList, error)
	Decide(context.Context, Decision) (Approval, error)
	BeginSignIn(context.Context, BeginSignInRequest) (Consent, error)
	FinishSignIn(context.Context, FinishSignInRequest) (Done, error)
	SignOut(context.Context, ServerName) (Done, error)
	Check(context.Context, CheckRequest) (FindingList, error)
	ToolChanges(context.Context, ServerName) (ToolChangeList, error)
	AcceptTools(context.Context, AcceptToolsRequest) (Done, error)
}

// The questions that a console can ask.
var (
	Details   = define("details", Answerer.Details)
	Test      = define("test", Answerer.Test)
	Tools     = define("tools", Answerer.Tools)
	StartRun  = define("start_run", Answerer.StartRun)
	Runs      = define("runs", Answerer.Runs)
	Answer    = define("answer", Answerer.Answer)
	CancelRun = define("cancel_run", Answerer.CancelRun)
	Approvals = define("approvals", Answerer.Approvals)
	Decide    = define("decide", Answerer.Decide)

	BeginSignIn  = define("begin_sign_in", Answerer.BeginSignIn)
	FinishSignIn = define("finish_sign_in", Answerer.FinishSignIn)
	SignOut      = define("sign_out", Answerer.SignOut)
	Check        = define("check", Answerer.Check)
	ToolChanges  = define("tool_changes", Answerer.ToolChanges)
	AcceptTools  = define("accept_tools", Answerer.AcceptTools)
)

// A Fault says in words what went wrong on the dock and, where that is known, what to do.
type Fault struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

func (f *Fault) Error() string { return f.Message }

// DetailsRequest asks for the words behind a stack's codes.
type DetailsRequest struct {
	Stack string `json:"stack"`
}

// StackDetails holds a stack's own fault, if any, and what there is to say of its servers.
type StackDetails struct {
	Detail  string          `json:"detail,omitempty"`
	Remedy  string          `json:"remedy,omitempty"`
	Servers []ServerDetails `json:"servers,omitempty"`
}

// ServerDetails holds a server's fault, if any.
type ServerDetails struct {
	Name     string   `json:"name"`
	Detail   string   `json:"detail,omitempty"`
	Remedy   string   `json:"remedy,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Advisories has the worst findings, as `dock status` prints them, and says why any package is unchecked.
	Advisories []string `json:"advisories,omitempty"`
}

// TestRequest has the dock start one server of a spec as a sleeve would, list its tools and stop it.
type TestRequest struct {
	Stack  string `json:"stack,omitempty"` // the spec's name, if its source gives none
	Source []byte `json:"source"`
	Server string `json:"server"`
}

// TestResult holds a server's tools, or the Fault that kept it from listing them.
type TestResult struct {
	Tools    []Tool        `json:"tools,omitempty"`
	Duration time.Duration `json:"duration"`
	Fault    *Fault        `json:"fault,omitempty"`
	Code     Code          `json:"code,omitempty"`
	Stderr   string        `json:"stderr,omitempty"` // its end, with a Fault
}

// ToolsRequest asks for a running server's whole list, before any filter.
type ToolsRequest struct {
	Stack  string `json:"stack"`
	Server string `json:"server"`
}

// ToolList holds a server's tools.
type ToolList struct {
	Tools []Tool `json:"tools"`
}

// A Tool is named as its server names it, which is what a spec's filters match.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Tokens      int    `json:"tokens"` // an estimate of what listing it costs a model
	ReadOnly    bool   `json:"readOnly,omitempty"`
}

// StartRunRequest gives a sleeve a task. One that repeats a Key gets the first one's run.
type StartRunRequest struct {
	Stack     string `json:"stack"`
	Task      string `json:"task"`
	Key       string `json:"key,omitempty"`
	Continues string `json:"continues,omitempty"`
	By        string `json:"by,omitempty"` // the member who asks
}

// RunsRequest selects the Last runs of a stack, or with no Stack of all.
type RunsRequest struct {
	Stack string `json:"stack,omitempty"`
	Last  int    `json:"last"`
}

// RunRequest names one run.
type RunRequest struct {
	Run string `json:"run"`
}

// RunList holds runs, newest first, with only the start of each task.
type RunList struct {
	Runs []Run `json:"runs"`
}

// A Run is one task given to a sleeve.
type Run struct {
	ID        string    `json:"id"`
	Stack     string    `json:"stack"`
	State     string    `json:"state"` // queued, running, done, failed, cancelled or skipped
	Trigger   string    `json:"trigger"`
	Task      string    `json:"task"`
	Tokens    int64     `json:"tokens"`
	CreatedAt time.Time `json:"createdAt"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Ended reports whether the run is over for good.
func (r Run) Ended() bool { return r.State != "queued" && r.State != "running" }

// RunAnswer is a run as it stands now and, once it has ended, its Answer or its Fault.
// The transcript holds tool results, so it stays on the dock.
type RunAnswer struct {
	Run    Run    `json:"run"`
	Answer string `json:"answer,omitempty"`
	Fault  *Fault `json:"fault,omitempty"`
}

// ApprovalsRequest asks for the calls that wait in any stack.
type ApprovalsRequest struct{}

// ApprovalList holds waiting calls, oldest first.
type ApprovalList struct {
	Approvals []Approval `json:"approvals"`
}

// An Approval is a call that waits for a person's decision.
type Approval struct {
	ID        string          `json:"id"`
	Stack     string          `json:"stack"`
	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Caller    string          `json:"caller"`
	Run       string          `json:"run,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Since     time.Time       `json:"since"`
	Deadline  time.Time       `json:"deadline"`
}

// A Decision approves or denies a waiting call. The caller is told the reason for a denial.
type Decision struct {
	ID     string `json:"id"`
	Allow  bool   `json:"allow"`
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"` // the member who decides
}
