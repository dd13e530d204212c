package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var report = flag.Bool("report", false, "print the tables of docs/performance.md")

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func header(cells ...string) {
	fmt.Println()
	row(cells...)
	row(slices.Repeat([]string{"---"}, len(cells))...)
}

// TestReport asserts nothing about time. It marks a figure that misses its target.
func TestReport(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	header("Work", "Measure", "Result", "At most")
	for _, f := range append(counts(t), timings(t)...) {
		result := fmt.Sprintf("%.3g", f.value)
		if f.value > f.limit {
			result += " (missed)"
		}
		row(f.work, f.unit, result, fmt.Sprint(f.limit))
	}
}

// timings returns the figures that depend on the machine.
func timings(t *testing.T) []figure {
	ms := func(benchmark func(*testing.B)) float64 { return float64(testing.Benchmark(benchmark).NsPerOp()) / 1e6 }
	// The two sides of a ratio are measured back to back, as a shared machine's speed drifts.
	median := func(measure func() float64) float64 {
		runs := make([]float64, 5)
		for i := range runs {
			runs[i] = measure()
		}
		slices.Sort(runs)
		return runs[len(runs)/2]
	}
	return []figure{
		{"ListServers of 1,000 with NICs", "times `json.Valid`", median(func() float64 { return ms(BenchmarkListServers) / ms(BenchmarkJSONValid) }), 8},
		{"the fake: New and Client", "ms", median(func() float64 { return ms(BenchmarkNewFakeAndClient) }), 1},
		{"the fake: one server's life", "ms", median(func() float64 { return ms(BenchmarkServerLife) }), 1},
		{"the fake: filling 10,000 servers", "times filling 1,000", median(func() float64 { return ms(benchmarkFill(10_000)) / ms(benchmarkFill(1000)) }), 15},
		{"the fake: 10,000 servers", "KB a server", heldPerServer(t, 10_000) / 1000, 10},
	}
}
