package builtin

import (
	"io"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// renderPage writes what a reader sees of an HTML page. Most pages start with
// more markup than a whole result may hold.
func renderPage(w io.Writer, source io.Reader, base *url.URL) error {
	document, err := html.Parse(source)
	if err != nil {
		return err
	}
	p := page{base: base}
	p.render(document, false)
	_, err = io.WriteString(w, p.text.String())
	return err
}

type page struct {
	base *url.URL
	text strings.Builder
	gap  string // written before the next word, if one comes
}

func (p *page) render(n *html.Node, preformatted bool) {
	if n.Type == html.TextNode {
		if preformatted {
			p.write(n.Data)
		} else {
			p.writeWords(n.Data)
		}
		return
	}
	switch n.DataAtom {
	case atom.Script, atom.Style, atom.Noscript, atom.Template, atom.Svg, atom.Iframe:
		return
	case atom.Td, atom.Th:
		p.separate(" | ")
	case atom.Img:
		p.writeWords(attribute(n, "alt"))
	case atom.Li:
		p.gap = "\n- "
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		p.gap = "\n\n" + strings.Repeat("#", int(n.Data[1]-'0')) + " "
		defer p.endLine()
	case atom.Title, atom.P, atom.Div, atom.Br, atom.Hr, atom.Pre, atom.Tr, atom.Ul, atom.Ol, atom.Dt, atom.Dd, atom.Table,
		atom.Blockquote, atom.Section, atom.Article, atom.Header, atom.Footer, atom.Nav, atom.Main, atom.Summary, atom.Option:
		p.separate("\n")
		defer p.endLine()
	case atom.A:
		if !preformatted {
			defer p.writeLink(attribute(n, "href"))
		}
	}
	for child := range n.ChildNodes() {
		p.render(child, preformatted || n.DataAtom == atom.Pre)
	}
}

func (p *page) endLine() { p.gap = "\n" }

// separate widens the gap, but never undoes a line break.
func (p *page) separate(gap string) {
	if !strings.HasPrefix(p.gap, "\n") && (gap != " " || p.gap == "") {
		p.gap = gap
	}
}

func (p *page) write(s string) {
	if p.text.Len() == 0 {
		p.gap = strings.TrimLeft(p.gap, " \n")
	}
	p.text.WriteString(p.gap)
	p.text.WriteString(s)
	p.gap = ""
}

func (p *page) writeWords(s string) {
	for _, r := range s {
		if unicode.IsSpace(r) {
			p.separate(" ")
		} else {
			p.write(string(r))
		}
	}
}

func (p *page) writeLink(href string) {
	if href == "" || strings.HasPrefix(href, "#") {
		return
	}
	if link, err := p.base.Parse(href); err == nil && (link.Scheme == "http" || link.Scheme == "https") {
		p.separate(" ")
		p.write("<" + link.String() + ">")
	}
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}
