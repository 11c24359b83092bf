package web

import (
	"fmt"
	"html/template"
)

const ring = "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0"

// icons are outlines on a 24 by 24 grid.
var icons = map[string]string{
	"alert":    "M12 4 21.5 20h-19zM12 10v4.5M12 17.3v.1",
	"arrow":    "M5 12h14M13 6l6 6-6 6",
	"audit":    "M5 4h14v16H5zM9 9h6M9 12.5h6M9 16h3",
	"box":      "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
	"check":    "M5 12.5l4.5 4.5L19 7.5",
	"clock":    ring + "M12 7v5l3.5 2",
	"copy":     "M9 9h11v11H9zM5 15H4V4h11v1",
	"dock":     "M4 4.5h16v6H4zM4 13.5h16v6H4zM7.5 7.5h.1M7.5 16.5h.1",
	"edit":     "M4 20l1-4.5L16 4.5 19.5 8l-11 11zM14 6.5l3.5 3.5",
	"external": "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
	"home":     "M4 10.5 12 4l8 6.5V20h-5.5v-6h-5v6H4z",
	"info":     ring + "M12 11v5.5M12 7.7v.1",
	"key":      "M3.5 15.5a4.5 4.5 0 1 0 9 0 4.5 4.5 0 1 0-9 0M11.3 12.3 19.5 4M16.5 7l3 3",
	"members":  "M5.5 8a3.5 3.5 0 1 0 7 0 3.5 3.5 0 1 0-7 0M2.5 20c.5-7 12.5-7 13 0M16 4.8c3 1 3 5.4 0 6.4M18 15c2 .8 3.3 2.5 3.5 5",
	"menu":     "M4 7h16M4 12h16M4 17h16",
	"observe":  "M3 12h4l3-7.5 4 15 3-7.5h4",
	"plus":     "M12 5v14M5 12h14",
	"refresh":  "M19.5 14.5A8 8 0 1 1 19 8M20 3.5v5h-5",
	"run":      "M7 4.5v15L19.5 12z",
	"search":   "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.3 15.3 20 20",
	"server":   "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
	"shield":   "M12 3l7.5 3v6c0 4.5-3.5 7.5-7.5 9-4-1.5-7.5-4.5-7.5-9V6zM9 12l2 2 4-4",
	"signout":  "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
	"spec":     "M5.5 3H14l4.5 4.5V21h-13zM13.5 3v5h5M9 13h6M9 16.5h6",
	"trash":    "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
	"x":        "M6 6l12 12M18 6 6 18",
}

func icon(name string) (template.HTML, error) {
	path, ok := icons[name]
	if !ok {
		return "", fmt.Errorf("no icon is named %q", name)
	}
	return markup(`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d="%s"/></svg>`, path), nil
}
