package members

import (
	"sleevedock/console/store"
	"sleevedock/console/web"
)

const auditPageSize = 50

type auditPage struct {
	Entries []store.AuditEntry
	Newer   bool   // this is not the first page
	Older   string // where the next page starts, if there is one
}

func (h handlers) showAudit(r *web.Request) error {
	before := r.Field("before")
	entries, err := h.db.AuditLog(r.Context(), before, auditPageSize+1)
	if err != nil {
		return err
	}
	page := auditPage{Entries: entries, Newer: before != ""}
	if len(entries) > auditPageSize {
		page.Entries, page.Older = entries[:auditPageSize], entries[auditPageSize-1].ID
	}
	return r.Render(pages, "audit.html", "Audit log", page)
}
