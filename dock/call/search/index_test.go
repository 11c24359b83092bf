package search

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var harbour = []Document{
	{Name: "create_purchase_order", Description: "Order supplies."},
	{Name: "delete_purchase_order", Description: "Withdraw an order."},
	{Name: "get_purchase_order", Description: "One order in full."},
	{Name: "forecast", Description: "Wind, waves and tides for the week."},
	{Name: "tideTable", Description: "High and low water."},
	{Name: "book-berth", InputSchema: json.RawMessage(`{"properties": {
		"hullLength": {"description": "In metres."}, "side": {"enum": ["port", "starboard", 3]}}}`)},
	{Name: "get_user", Description: "One of the crew."},
	{Name: "größe", Description: "Größe eines Schiffs."},
	{Name: "odd", InputSchema: json.RawMessage(`{"properties": [true, {"enum": `)},
	{},
}

func TestTheBestToolComesFirst(t *testing.T) {
	index := NewIndex(harbour)
	for _, c := range []struct{ by, query, want string }{
		{"its exact name", "delete_purchase_order", "delete_purchase_order"},
		{"a name before a description", "tides", "tideTable"},
		{"a description", "wind", "forecast"},
		{"a stem", "booking", "book-berth"},
		{"a parameter's name", "hull", "book-berth"},
		{"a parameter's description", "metre", "book-berth"},
		{"a parameter's choice", "starboard", "book-berth"},
		{"a synonym", "remove a purchase", "delete_purchase_order"},
		{"initials", "remove the POs", "delete_purchase_order"},
		{"initials alone", "PO", "create_purchase_order"},
		{"a question", "what is in the purchase?", "get_purchase_order"},
		{"a question about people", "who is aboard?", "get_user"},
		{"letters past ASCII", "Größe", "größe"},
	} {
		if found := index.Find(c.query, 1); len(found) != 1 || harbour[found[0]].Name != c.want {
			t.Errorf("by %s: %q found %v, want %s", c.by, c.query, found, c.want)
		}
	}
}

func TestAWordOutranksItsRarerSynonym(t *testing.T) {
	index := NewIndex([]Document{{Name: "erase_chart"}, {Name: "delete_chart"}, {Name: "delete_buoy"}})
	if got := index.Find("delete chart", 2); !slices.Equal(got, []int{1, 0}) {
		t.Errorf("found %v", got)
	}
}

func TestTheFormOfAQueryChoosesAmongSiblings(t *testing.T) {
	var tools []Document
	for _, name := range strings.Fields("create_issue_link create_issue update_issue get_issue list_issues list_branches list_merge_requests approve_merge_request") {
		tools = append(tools, Document{Name: "tracker__" + name})
	}
	index := NewIndex(tools)
	for query, want := range map[string]string{
		"raise a ticket":            "create_issue",
		"how do I raise a ticket?":  "create_issue",
		"close the ticket":          "update_issue",
		"what is ticket 7 about?":   "get_issue",
		"which tickets are closed?": "list_issues",
		"show the pull requests":    "list_merge_requests",
		"sign off on the PR":        "approve_merge_request",
	} {
		if found := index.Find(query, 1); len(found) != 1 || tools[found[0]].Name != "tracker__"+want {
			t.Errorf("%q found %v, want %s", query, found, want)
		}
	}
}

func TestEveryEntryOfTheThesaurusCanBeUsed(t *testing.T) {
	for key, entry := range thesaurus() {
		if length := len(strings.Fields(key)); length == 0 || length > longestEntry || len(entry.synonyms) == 0 {
			t.Errorf("%q has %d words and %d synonyms", key, length, len(entry.synonyms))
		}
	}
}

func TestNothingIsFoundWithoutAMatch(t *testing.T) {
	for _, query := range []string{"", "the of", "zeppelin", "\xff.*("} {
		if got := NewIndex(harbour).Find(query, 5); len(got) != 0 {
			t.Errorf("%q found %v", query, got)
		}
	}
	if got := NewIndex(nil).Find("tide", 5); len(got) != 0 {
		t.Errorf("an empty index found %v", got)
	}
}

func TestEqualsKeepTheirOrderUpToTheLimit(t *testing.T) {
	index := NewIndex(slices.Repeat(harbour[3:5], 50))
	for limit, want := range map[int][]int{-1: nil, 0: nil, 4: {1, 3, 5, 7}} {
		if got := index.Find("tide", limit); !slices.Equal(got, want) {
			t.Errorf("limit %d found %v, want %v", limit, got, want)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"files__read-text.file": "files read text file",
		"getHTTPHeader":         "get http header",
		"list URLs, userIDs":    "list urls user ids",
		"base64Encode":          "base 64 encode",
	} {
		if got := strings.Join(words(text), " "); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func BenchmarkNewIndex(b *testing.B) {
	for _, size := range []int{100, 1000} {
		documents := make([]Document, size)
		for i := range documents {
			documents[i] = Document{fmt.Sprint("book_berth_", i), strings.Repeat(harbour[3].Description, 20), harbour[5].InputSchema}
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				NewIndex(documents)
			}
		})
	}
}
