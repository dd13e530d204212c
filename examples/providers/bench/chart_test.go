package bench

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// chartFile is the README's chart, which the report writes.
const chartFile = "../../../docs/benchmark.svg"

// A chartRow is the requests for a machine of the library, STACKIT's provider and, behind a rate limit, the plain loop.
type chartRow struct {
	work     string
	requests []float64
}

var chartSeries = []struct{ name, colour string }{
	{"This library", "#0969da"},
	{"STACKIT's provider (modelled)", "#8c959f"},
	{"Plain retry loop", "#bf8700"},
}

// The chart's measures, in pixels.
const (
	chartWidth = 680
	barsLeft   = 270
	longestBar = 360
	barHeight  = 13
	rowGap     = 10
	rowsTop    = 56
)

// chart draws a group of bars for each row. The rows differ twentyfold, so each has a scale of its own.
func chart(rows []chartRow) string {
	var body strings.Builder
	text := func(x, y int, anchor, words string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(words))
	}
	bar := func(x, y, width int, colour string) {
		fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, width, barHeight-2, colour)
	}
	text(12, 20, "start", "Requests for each machine, on the fake. Fewer is better. Each row has its own scale.")
	x := 12
	for _, series := range chartSeries {
		bar(x, 30, barHeight-2, series.colour)
		text(x+16, 40, "start", series.name)
		x += 44 + 6*len(series.name)
	}
	y := rowsTop
	for _, row := range rows {
		text(barsLeft-8, y+len(row.requests)*barHeight/2+3, "end", row.work)
		for i, requests := range row.requests {
			width := int(longestBar * requests / slices.Max(row.requests))
			bar(barsLeft, y, width, chartSeries[i].colour)
			text(barsLeft+width+5, y+barHeight-3, "start", fmt.Sprintf("%.1f", requests))
			y += barHeight
		}
		y += rowGap
	}
	const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`
	return fmt.Sprintf(frame, chartWidth, y, body.String())
}

func TestTheChartsBarsAreToScale(t *testing.T) {
	svg := chart([]chartRow{{"a < b", []float64{5, 20}}})
	assert.Contains(t, svg, `width="90" height="11" fill="#0969da"`)
	assert.Contains(t, svg, `width="360" height="11" fill="#8c959f"`)
	assert.Contains(t, svg, ">a &lt; b<")
}
