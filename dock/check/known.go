package check

import (
	_ "embed"
	"strings"
)

const browser = "a browser"

// needsProgram lists packages that drive a program which no sandbox has, unless its image brings it.
var needsProgram = map[string]string{
	"npm:puppeteer": browser, "npm:puppeteer-core": browser, "npm:playwright-core": browser, "npm:selenium-webdriver": browser,
	"npm:chrome-launcher": browser, "npm:electron": "a display", "npm:dockerode": "a Docker daemon",
	"npm:fluent-ffmpeg": "ffmpeg", "npm:node-pandoc": "pandoc", "npm:gm": "GraphicsMagick",
	"pypi:playwright": browser, "pypi:patchright": browser, "pypi:selenium": browser, "pypi:pyppeteer": browser,
	"pypi:pyautogui": "a display", "pypi:docker": "a Docker daemon", "pypi:ffmpeg-python": "ffmpeg", "pypi:pypandoc": "pandoc",
	"pypi:pytesseract": "tesseract", "pypi:pdf2image": "poppler",
}

//go:embed notrunning.tsv
var notRunning string

// checkKnown looks a release up in our own lists.
func (s *server) checkKnown(r *release) {
	id := r.Ecosystem + ":" + r.Name
	if program := needsProgram[id]; program != "" {
		s.add("needs-program", Warning, "point the server at one elsewhere, or run it from an `image` that has it",
			"%s needs %s, which the sandbox does not have", r, program)
	}
	if r.by != nil {
		return
	}
	for line := range strings.Lines(notRunning) {
		if row := strings.Split(strings.TrimSpace(line), "\t"); row[0] == id {
			tried, level, reason, remedy := row[1], Level(row[2]), row[3], row[4]
			if tried != r.version {
				level = Warning
			}
			s.add("known", level, remedy, "%s %s was tried in a sandbox: %s", r.Name, tried, reason)
		}
	}
}
