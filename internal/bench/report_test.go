package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stackit-machinery/machinery/fake"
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
	header("Work", "Machines", "Requests a machine", "Baseline", "KB received a machine", "Baseline")
	for _, work := range []struct {
		name string
		opts fake.Options
		of   func(fleetCost) cost
	}{
		{"create, boot 110 s", evenBoots, func(c fleetCost) cost { return c.create }},
		{"create, boot 75 to 145 s", spreadBoots, func(c fleetCost) cost { return c.create }},
		{"delete", evenBoots, func(c fleetCost) cost { return c.delete }},
	} {
		for _, n := range []int{1, 50, 500, 5000} {
			ours, plain := work.of(fleet{opts: work.opts, machines: n}.run(t)), work.of(fleet{opts: work.opts, machines: n, baseline: true}.run(t))
			each := func(total int, scale float64) string { return fmt.Sprintf("%.2f", float64(total)/float64(n)/scale) }
			row(work.name, fmt.Sprint(n), each(len(ours), 1), each(len(plain), 1), each(ours.bytes(), 1000), each(plain.bytes(), 1000))
		}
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
