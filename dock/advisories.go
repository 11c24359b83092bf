package dock

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"sleevedock/dock/advisory"
	"sleevedock/dock/api"
	"sleevedock/dock/link"
	"sleevedock/sandbox/packages"
)

// firstCheckTime is how long a first start waits for an OSV that takes connections but is slow.
const firstCheckTime = 10 * time.Second

// advice is what a server knows against its packages.
type advice struct {
	known atomic.Pointer[treeReport]
	held  atomic.Pointer[packages.Tree] // an install that was ended before its scripts
}

// A treeReport is replaced, never changed.
type treeReport struct {
	advisory.Report
	tree  packages.Tree
	tried time.Time // when this server last asked OSV
}

// install prepares the server's packages, and runs no install script of a tree that is refused.
func (s *server) install(ctx context.Context, request packages.Request) (packages.Launch, error) {
	if held := s.advice.held.Load(); held != nil { // so that each retry does not download it again
		if _, err := s.vet(ctx, *held); err != nil {
			return packages.Launch{}, err
		}
	}
	request.BeforeScripts = func(ctx context.Context, tree packages.Tree) error {
		_, err := s.vet(ctx, tree)
		if err != nil {
			s.advice.held.Store(&tree)
		}
		return err
	}
	s.advice.held.Store(nil)
	return s.stack.Packages.Prepare(ctx, request)
}

// admit refuses a tree that the server may not start on, or else records that it has. From then
// on, findings on that tree are warnings.
func (s *server) admit(ctx context.Context, tree packages.Tree) error {
	if tree.ID == "" {
		return nil
	}
	before, err := s.vet(ctx, tree)
	if err != nil || s.stack.trial {
		return err
	}
	if s.signIn != nil { // it does not start without a token, and a sign-in may be days away
		if _, _, err := s.signIn.Token(ctx); err != nil {
			return err
		}
	}
	after := []string{tree.ID}
	if s.onTrial.Load() != nil {
		after = append(after, before...) // the update may yet go back
	}
	if slices.Equal(before, after) {
		return nil
	}
	return s.stack.db.SetStartedTrees(ctx, s.stack.name, s.name, after)
}

// vet judges a tree for this server and shows the report in its status. It also returns the
// trees that the server has started on.
func (s *server) vet(ctx context.Context, tree packages.Tree) (started []string, err error) {
	if started, err = s.stack.db.StartedTrees(ctx, s.stack.name, s.name); err != nil {
		return nil, err
	}
	first := !slices.Contains(started, tree.ID)
	report, err := s.reportOn(ctx, tree, first)
	if err != nil {
		return nil, err
	}
	s.advice.known.Store(report)
	return started, s.refusal(report, first)
}

// vetUpdate refuses a tree that `dock update` may not switch to, while the server runs on.
func (s *server) vetUpdate(ctx context.Context, tree packages.Tree) error {
	if tree.ID == "" {
		return nil
	}
	report, err := s.reportOn(ctx, tree, true)
	if err != nil {
		return err
	}
	if refusal := s.refuseFindings(report); refusal != nil {
		return fmt.Errorf("%w; %s", refusal, refusal.Remedy)
	}
	return s.refusal(report, true)
}

// reportOn gives the stored report. It waits for OSV only where the answer can decide the start.
func (s *server) reportOn(ctx context.Context, tree packages.Tree, first bool) (*treeReport, error) {
	report, err := s.storedReport(ctx, tree)
	if err != nil || !first && s.refusal(report, first) == nil || !report.Due(report.tried, time.Now()) {
		return report, err
	}
	limited, cancel := context.WithTimeout(ctx, firstCheckTime)
	defer cancel()
	report = s.askOSV(limited, *report)
	return report, s.stack.db.PutAdvisoryReport(ctx, tree.ID, report.Report)
}

func (s *server) storedReport(ctx context.Context, tree packages.Tree) (_ *treeReport, err error) {
	report := &treeReport{tree: tree}
	if known := s.advice.known.Load(); known != nil && known.tree.ID == tree.ID {
		report.tried = known.tried
	}
	report.Report, err = s.stack.db.AdvisoryReport(ctx, tree.ID)
	return report, err
}

// askOSV renews a report, and logs what is new in it.
func (s *server) askOSV(ctx context.Context, report treeReport) *treeReport {
	before := report.Findings
	findings, err := s.stack.checkTree(ctx, &report)
	report.tried = time.Now()
	report.Record(findings, err, report.tried)
	for _, found := range report.Findings {
		if !slices.ContainsFunc(before, func(old advisory.Finding) bool {
			return old.Package == found.Package && old.NamedBy([]string{found.ID})
		}) {
			s.stack.log.Warn("a package has an advisory", "stack", s.stack.name, "server", s.name, "advisory", found.String())
		}
	}
	return &report
}

// checkTree sends a tree's public packages to OSV, and counts the others in the report.
func (s *services) checkTree(ctx context.Context, report *treeReport) ([]advisory.Finding, error) {
	releases, err := s.Packages.Releases(ctx, report.tree)
	if err != nil {
		return nil, err
	}
	var public []advisory.Package
	private := 0
	report.Own = nil
	for _, release := range releases {
		pkg := advisory.Package{Ecosystem: release.Ecosystem, Name: release.Name, Version: release.Version}
		if release.Own {
			report.Own = append(report.Own, pkg)
		}
		if release.Public {
			public = append(public, pkg)
		} else {
			private++
		}
	}
	if private < report.Private {
		report.Checked = time.Time{} // the last check left out packages that this one must cover
	}
	report.Private = private
	client, err := advisory.NewClient(s.Dialer)
	if err != nil {
		return nil, err
	}
	return client.Check(ctx, public)
}

// refusal says why the server may not start, if so. An outage of OSV never stops a tree that was
// checked and has run.
func (s *server) refusal(report *treeReport, first bool) error {
	if refusal := s.refuseFindings(report); refusal != nil && first {
		return refusal
	}
	if !s.stack.config.Policy.RefuseUnchecked {
		return nil
	}
	refusal := &api.Error{Code: link.CodePolicy, Message: "the dock's policy has refuseUnchecked, and its advisories are " + s.whyUnchecked(report)}
	switch {
	case report.Failure != "" && (first || report.Checked.IsZero()):
		refusal.Remedy = "let the dock reach OSV; it asks again every few minutes"
	case report.Private > 0:
		refusal.Remedy = "take its packages from the public registry or a mirror of it, or change the policy"
	default:
		return nil
	}
	return refusal
}

func (s *server) refuseFindings(report *treeReport) *api.Error {
	accepted := s.trust.Load().acceptAdvisories
	blocking := report.Blocking(accepted)
	if len(blocking) == 0 {
		return nil
	}
	worst, ids := blocking[0], slices.Clone(accepted)
	for _, found := range blocking {
		if !found.NamedBy(ids) {
			ids = append(ids, found.ID)
		}
	}
	message, instead := "refused for advisory "+worst.String(), "choose another version or server"
	if len(blocking) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(blocking)-1)
	}
	if worst.Fixed != "" && slices.Contains(report.Own, worst.Package) {
		instead = fmt.Sprintf("name %s %s or later in `args`", worst.Package.Name, worst.Fixed)
	}
	return &api.Error{Code: link.CodeAdvisory, Message: message, Remedy: fmt.Sprintf("%s; to run it anyway, give server %s the line `acceptAdvisories: [%s]`", instead, s.name, strings.Join(ids, ", "))}
}

func (s *server) whyUnchecked(report *treeReport) string {
	switch {
	case report.Failure != "":
		return "unchecked: " + report.Failure
	case report.Private > 0:
		return fmt.Sprintf("not checked: private registry, for %d of its packages (if it only mirrors the public one, set `%s.mirror: true` in the dock's config)",
			report.Private, s.plan.container.request.Command.Package.Ecosystem)
	case report.Checked.IsZero():
		return "unchecked: OSV has not been asked yet"
	}
	return ""
}

func (s *server) describeAdvisories(status *api.ServerStatus) {
	report := s.advice.known.Load()
	if report == nil {
		return
	}
	described := &api.Advisories{State: api.AdvisoriesClean, Detail: s.whyUnchecked(report)}
	for _, found := range report.Findings {
		described.State = api.AdvisoriesFound
		described.Findings = append(described.Findings, api.Advisory{Finding: found, Accepted: found.NamedBy(s.trust.Load().acceptAdvisories)})
	}
	if described.Detail != "" {
		described.State = api.AdvisoriesUnchecked
	}
	if report.Private == 0 {
		described.Checked = report.Checked
	}
	status.Advisories = described
}

// recheckAdvisories renews each server's report when it is due, until ctx ends. It stops no server.
func (d *Dock) recheckAdvisories(ctx context.Context) {
	for {
		changed := d.changed.next() // also raised by the clock
		for _, s := range d.allStacks() {
			for _, server := range s.current().servers {
				server.recheck(ctx)
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *server) recheck(ctx context.Context) {
	known := s.advice.known.Load()
	if known == nil || !known.Due(known.tried, time.Now()) {
		return
	}
	report, err := s.storedReport(ctx, known.tree) // a server with the same tree may just have asked
	if err != nil {
		report = known
	}
	if report.Due(report.tried, time.Now()) {
		report = s.askOSV(ctx, *report)
		err = s.stack.db.PutAdvisoryReport(ctx, known.tree.ID, report.Report)
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		s.stack.log.Warn("advisories could not be kept", "stack", s.stack.name, "server", s.name, "cause", err)
	}
	if s.advice.known.CompareAndSwap(known, report) {
		s.stack.changed.raise()
	}
}
