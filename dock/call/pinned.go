package call

import (
	"errors"

	"sleevedock/dock/call/pins"
	"sleevedock/mcpclient"
)

var errUnaccepted = errors.New("this tool is new or has changed, and is withheld until a person accepts it with `dock accept`")

// review compares a source's tools with their pins. It sees the very list that the
// table is built from, so no table offers a tool that has not been compared.
func (t *table) review(s *source, before *table) {
	if s.Pins == nil {
		return
	}
	if s.book = before.book(s.Name); s.book == nil {
		s.book = pins.NewBook(*s.Pins)
	}
	if s.seen() {
		s.news = s.book.Review(pins.List{Tools: s.status.Tools, Offers: s.offers, Masker: t.config.Masker, ShowCredentials: s.Credentials == Allow})
	}
}

// seen reports whether the server has a list, its own or a stored one.
func (s *source) seen() bool { return s.status.Listed || len(s.status.Tools) > 0 }

func (t *table) book(server string) *pins.Book {
	if t == nil || t.source(server) == nil {
		return nil
	}
	return t.source(server).book
}

// admission is nil unless changed tools are withheld. It is asked again as a call
// is sent, since a server that starts or reconnects for that call lists its tools anew.
func (s *source) admission() func(mcpclient.Tool) error {
	book := s.book
	if book == nil || !s.PinTools {
		return nil
	}
	return func(tool mcpclient.Tool) error {
		if !book.Admits(tool) {
			return errUnaccepted
		}
		return nil
	}
}

// ToolChanges returns how a server's tools differ from their pins, or why that is not known.
func (p *Path) ToolChanges(server string) ([]pins.Change, error) {
	if s := p.table.Load().source(server); s != nil && s.book != nil && s.seen() {
		return s.book.Changes()
	}
	return nil, nil
}

// AcceptTools pins the changes with these digests and offers their tools, or fails with [pins.ErrStale].
func (p *Path) AcceptTools(server string, digests []string) error {
	p.updating.Lock()
	defer p.updating.Unlock()
	t := p.table.Load()
	book := t.book(server)
	if book == nil {
		return pins.ErrStale
	}
	if err := book.Accept(digests); err != nil {
		return err
	}
	p.install(newTable(t.config, t))
	return nil
}
