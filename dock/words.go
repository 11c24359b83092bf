package dock

import "strings"

func join[S ~string](items []S) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = string(item)
	}
	return strings.Join(words, ", ")
}

// choices is the remedy for a name that matches nothing.
func choices(names []string, otherwise string) string {
	if len(names) == 0 {
		return otherwise
	}
	return "choose from: " + join(names)
}
