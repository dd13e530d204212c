package stackit

import (
	"iter"
	"slices"

	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/ledger"
)

// Every read of a store goes through readOne or readList, so that the ledger sees the
// resource of a create whose response was lost.

// readOne calls fetch, and converts its result.
func readOne[W any, R resource](book ledger.Book, convert func(*W) R, fetch func() (*W, error)) (none R, _ error) {
	w, err := fetch()
	if err != nil {
		return none, err
	}
	r := convert(w)
	book.ResolveLost(summaries(r))
	return r, nil
}

// readList calls fetch with a selector for the labels, and returns the resources that
// carry them, ordered by ID. It never relies on the API's own filtering.
func readList[W any, R resource](book ledger.Book, want Labels, convert func(*W) R, fetch func(selector string) ([]W, error)) ([]R, error) {
	listed, err := fetch(labels.Selector(want))
	if err != nil {
		return nil, err
	}
	resources := make([]R, 0, len(listed))
	for i := range listed {
		if r := convert(&listed[i]); labels.Contain(r.summary().Labels, want) {
			resources = append(resources, r)
		}
	}
	slices.SortFunc(resources, compareIDs)
	resources = slices.CompactFunc(resources, func(a, b R) bool { return compareIDs(a, b) == 0 })
	book.ResolveLost(summaries(resources...))
	return resources, nil
}

func summaries[R resource](resources ...R) iter.Seq[ledger.Summary] {
	return func(yield func(ledger.Summary) bool) {
		for _, r := range resources {
			if !yield(r.summary()) {
				return
			}
		}
	}
}

// converted converts the result of a write, unless that failed.
func converted[W any, R resource](w *W, err error, convert func(*W) R) (none R, _ error) {
	if err != nil {
		return none, err
	}
	return convert(w), nil
}
