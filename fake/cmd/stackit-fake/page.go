package main

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"unicode"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// These limits keep the page small, however large the cloud is.
const (
	maxPageProjects = 10
	maxPageRows     = 100
	maxCellRunes    = 300
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"clip": clip}).Parse(pageHTML))
	// A browser hashes a style with its line ends as LF, whatever a checkout made of them.
	pageStyle     = strings.ReplaceAll(pageCSS, "\r\n", "\n")
	pageStyleHash = sha256.Sum256([]byte(pageStyle))
	// The one image is an empty icon. Without it a browser asks the cloud for /favicon.ico,
	// which would be recorded as a call and could use up a fault.
	pagePolicy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(pageStyleHash[:]) +
		"'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// page is what page.html shows.
type page struct {
	Style           template.CSS
	Faults, Calls   table
	Projects        []projectSection
	OmittedProjects int
}

type projectSection struct {
	ID, Region string
	Tables     []table
}

func (w *world) servePage(rw http.ResponseWriter, _ *http.Request) {
	w.resetting.RLock()
	shown := w.projects[:min(len(w.projects), maxPageProjects)]
	content := page{
		Style:           template.CSS(pageStyle),
		Faults:          faultTable(w.faults()),
		Calls:           callTable(w.calls.list()),
		Projects:        mapSlice(shown, sectionOf),
		OmittedProjects: len(w.projects) - len(shown),
	}
	w.resetting.RUnlock()
	rw.Header().Set("Content-Type", "text/html; charset=utf-8")
	rw.Header().Set("Content-Security-Policy", pagePolicy)
	// This fails only if the browser has gone.
	_ = pageTemplate.Execute(rw, content)
}

func sectionOf(project *fake.Project) projectSection {
	model := sim.ProjectOf(project)
	return projectSection{ID: model.ID, Region: model.Region, Tables: resourceTables(project)}
}

// clip shortens a text, and replaces characters that are invisible or reorder their neighbours.
func clip(text string) string {
	var runes []rune
	for _, r := range text {
		if len(runes) == maxCellRunes {
			return string(runes) + "…"
		}
		if r != '\n' && !unicode.IsGraphic(r) {
			r = unicode.ReplacementChar
		}
		runes = append(runes, r)
	}
	return string(runes)
}
