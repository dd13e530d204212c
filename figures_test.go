package machinery_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tableRows returns the cells of each row of the Markdown tables in text.
func tableRows(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		if row, ok := strings.CutPrefix(strings.TrimSpace(line), "| "); ok {
			rows = append(rows, strings.Split(strings.TrimSuffix(row, " |"), " | "))
		}
	}
	return rows
}

func TestTheREADMEsFiguresAreThoseOfThePerformancePage(t *testing.T) {
	page := tableRows(readFile(t, "docs/performance.md"))
	_, figures, _ := strings.Cut(readFile(t, "README.md"), "## Figures")
	figures, _, _ = strings.Cut(figures, "\n## ")
	rows := tableRows(figures)
	require.Greater(t, len(rows), 1)

	// Each row is named "provider: load", and repeats the first row of that provider's table.
	for _, row := range rows[1:] {
		provider, load, _ := strings.Cut(row[0], ": ")
		load = strings.NewReplacer(" machines", "", " workers", "").Replace(load)
		header := slices.IndexFunc(page, func(r []string) bool { return r[0] == provider+": machines / workers" })
		require.NotEqual(t, -1, header, "the page has no table for %s", provider)
		assert.Equal(t, page[header][1:len(row)], rows[0][1:], "the columns")
		assert.Equal(t, page[header+2][:len(row)], append([]string{load}, row[1:]...)) // After the rule.
	}
}
