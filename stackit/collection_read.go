package stackit

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// Every read of a store goes through readOne or readList, so that the ledger sees the
// resource of a create whose response was lost.

// readLagPolls is for how many poll intervals a read by ID may deny a new resource.
const readLagPolls = 3

// readOne calls fetch, and converts its result. If this process has just created the
// resource, it asks again for a short time before it believes "not found".
func readOne[W any, R resource](ctx context.Context, book ledger.Book, id string, convert func(*W) R, fetch func() (*W, error)) (none R, _ error) {
	var pause time.Duration
	for {
		sent, lagLeft := book.Mark(), book.ReadLagLeft(id)
		w, err := fetch()
		if err == nil {
			r := convert(w)
			book.Observe(sent, summaries(r))
			book.MarkReadable(sent, id)
			return r, nil
		}
		if !errors.Is(err, ErrNotFound) || lagLeft == 0 {
			return none, err
		}
		// The pauses double, and the last one ends with the lag.
		pause = cmp.Or(2*pause, lagLeft/15+1)
		if err := batch.Sleep(ctx, min(pause, book.ReadLagLeft(id))); err != nil {
			return none, err
		}
	}
}

// readList calls fetch with a selector for the labels, and returns the resources that
// carry them, ordered by ID. It never relies on the API's own filtering.
func readList[W any, R resource](book ledger.Book, want Labels, convert func(*W) R, fetch func(selector string) ([]W, error)) ([]R, error) {
	sent := book.Mark()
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
	book.Observe(sent, summaries(resources...))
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
