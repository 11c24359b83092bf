package spec

import (
	"slices"
	"strings"
)

// Notify says what a stack sends to a webhook.
type Notify struct {
	URL Value        // always names a key: whoever knows a webhook's URL can post to it
	On  []NotifyKind // sorted, and never empty
}

// NotifyKind is something that a webhook can be told of.
type NotifyKind string

// The kinds of notification, as a spec writes them.
const (
	NotifyAnswer      NotifyKind = "answer"
	NotifyApproval    NotifyKind = "approval"
	NotifyFailure     NotifyKind = "failure"
	NotifyKeyRejected NotifyKind = "key_rejected"
)

// Wants reports whether that kind is to be sent. A nil Notify wants nothing.
func (n *Notify) Wants(kind NotifyKind) bool { return n != nil && slices.Contains(n.On, kind) }

const webhookRemedy = "store the webhook's URL with dock key set NAME, and write notify: { secretRef: NAME }"

func readNotify(f field) *Notify {
	if refusePastedWebhook(f) {
		return nil
	}
	m, ok := f.mapping(webhookRemedy)
	if !ok {
		return nil
	}
	defer m.refuseUnknown()
	notify := &Notify{On: readNotifyKinds(m.get("on"))}
	switch long, short := m.get("url"), m.get("secretRef"); {
	case refusePastedWebhook(long) || refusePastedWebhook(short):
	case long.present() == short.present():
		f.fail("needs either url or secretRef", webhookRemedy)
	case long.present():
		notify.URL = readKey(long)
	default:
		notify.URL = Value{SecretRef: readKeyName(short)}
	}
	return notify
}

// refusePastedWebhook refuses any URL, as a webhook's is a key whatever its shape.
func refusePastedWebhook(f field) bool {
	pasted := f.is(textKind) && strings.Contains(f.node.text, "://")
	if pasted {
		f.report.refuseKey(f.line, f.line, f.path)
	}
	return pasted
}

func readNotifyKinds(f field) []NotifyKind {
	all := []NotifyKind{NotifyAnswer, NotifyApproval, NotifyFailure, NotifyKeyRejected}
	if !f.present() {
		return all
	}
	const remedy = "write a list from answer, approval, failure and key_rejected, or remove it for all"
	var kinds []NotifyKind
	for _, item := range f.items(remedy) {
		kinds = append(kinds, parsed(item, "", remedy, func(text string) (NotifyKind, bool) {
			return NotifyKind(text), slices.Contains(all, NotifyKind(text))
		}))
	}
	if f.is(listKind) && kinds == nil {
		f.fail("is empty, so nothing would be sent", remedy)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}
