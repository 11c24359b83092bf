package keys

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"sleevedock/console/web"
	"sleevedock/dock/spec/catalog"
	"sleevedock/sealing"
)

const maxDestinations = 50

type keyForm struct {
	row
	Prefilled   string // destinations, one on each line
	Token       *catalog.Token
	Choices     []choice
	Suggestions map[string]string // for a name that is yet to be typed: what each would prefill
	Console     string
}

type choice struct {
	Holding
	PublicKey string
	Ticked    bool
}

func (h handlers) form(r *web.Request) error {
	name, title := r.Field("name"), "Add a key"
	if err := sealing.CheckName(name); name != "" && err != nil {
		return web.Refuse(http.StatusBadRequest, sentence(err))
	}
	ring, wanted, err := h.read(r.Context())
	if err != nil {
		return err
	}
	form := keyForm{row: ring.row(name, wanted), Token: usual()[name].Token, Suggestions: map[string]string{}, Console: cmp.Or(h.docks.URL(), r.Link(""))}
	suggest := func(name string) string {
		return cmp.Or(lines(wanted[name].Destinations), lines(usual()[name].Destinations))
	}
	// A key keeps the destinations that docks report: a spec that asks for more must not slip them into its next value.
	form.Prefilled = cmp.Or(lines(form.Destinations), suggest(name))
	for _, other := range slices.Concat(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(usual()))) {
		if _, set := ring.find(other); !set {
			form.Suggestions[other] = suggest(other)
		}
	}
	form.Choices = form.choices()
	if name != "" {
		title = "Set " + name
	}
	return r.Render(pages, "form.html", title, form)
}

// choices ticks the docks that have the key or need it, or else all.
func (r row) choices() (choices []choice) {
	involved := func(h Holding) bool { return r.WantedOn(h) || !h.Lacks() && h.Standing != local }
	noneIs := !slices.ContainsFunc(r.Holdings, involved)
	for _, holding := range r.Holdings {
		public, _ := holding.Dock.PublicKey.MarshalText()
		choices = append(choices, choice{holding, string(public), involved(holding) || noneIs && holding.Lacks()})
	}
	return choices
}

func lines(destinations []sealing.Destination) string {
	var text strings.Builder
	for _, destination := range destinations {
		fmt.Fprintln(&text, destination)
	}
	return strings.TrimSpace(text.String())
}

// check does for the script, before it seals, what a dock will do on opening the box,
// and answers with the destinations in their canonical form.
func (h handlers) check(r *web.Request) error {
	var draft struct {
		Name         string `json:"name"`
		Destinations string `json:"destinations"`
		Replaces     bool   `json:"replaces"`
	}
	if err := r.ReadJSON(&draft); err != nil {
		return err
	}
	if err := sealing.CheckName(draft.Name); err != nil {
		return invalid(sentence(err))
	}
	ring, err := ReadRing(r.Context(), h.db)
	if err != nil {
		return err
	}
	if _, set := ring.find(draft.Name); set && !draft.Replaces {
		return web.Refuse(http.StatusConflict, "A key of that name is already set. Choose another name, or replace that key from the Keys page.")
	}
	written := strings.FieldsFunc(draft.Destinations, func(c rune) bool { return c == ',' || unicode.IsSpace(c) })
	if len(written) == 0 || len(written) > maxDestinations {
		return invalid(fmt.Sprintf("Give 1 to %d destinations, such as https://api.example.com.", maxDestinations))
	}
	var destinations []sealing.Destination
	for i, text := range written {
		destination, err := sealing.ParseDestination(text)
		if err != nil {
			return invalid(fmt.Sprintf("Destination %d: %s.", i+1, err))
		}
		destinations = union(destinations, destination)
	}
	return r.JSON(destinations)
}

func invalid(message string) error { return web.Refuse(http.StatusUnprocessableEntity, message) }

func sentence(err error) string { return strings.ToUpper(err.Error()[:1]) + err.Error()[1:] + "." }

// Command returns the line that does the same from a shell. No name, origin or destination can hold a quote.
func (f keyForm) Command() string {
	command := fmt.Sprintf("dock key set %s --console '%s'", cmp.Or(f.Name, "NAME"), f.Console)
	for destination := range strings.FieldsSeq(cmp.Or(f.Prefilled, "DESTINATION")) {
		command += " --for '" + destination + "'"
	}
	return command
}
