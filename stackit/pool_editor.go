package stackit

import (
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// gatherEdits is how long a round of pool edits waits for more. Each write sends
// the balancer back to PENDING, so a moment is well spent to save one.
const gatherEdits = 5 * time.Millisecond

// A poolEditor merges concurrent edits of one pool into one write.
type poolEditor struct {
	client *Client
	group  batch.Group[PoolRef, poolEdit, poolOutcome]
}

type poolCall = batch.Call[poolEdit, poolOutcome]

func newPoolEditor(c *Client) *poolEditor {
	e := &poolEditor{client: c}
	e.group.Run = e.run
	return e
}

func (e *poolEditor) edit(ctx context.Context, ref PoolRef, edit poolEdit) (poolOutcome, error) {
	return e.group.Do(ctx, ref, edit, func(ctx context.Context) (func(), error) {
		if err := transport.Sleep(ctx, gatherEdits); err != nil {
			return nil, err
		}
		return e.client.lock(ctx, KindLoadBalancer, ref.LoadBalancer)
	})
}

func (e *poolEditor) run(ctx context.Context, ref PoolRef, calls []*poolCall) {
	splits := maxSplits
	e.write(ctx, ref, calls, &splits)
}

// maxSplits lets a round single out a bad edit or two among hundreds, without a
// request for each caller if the API refuses them all.
const maxSplits = 16

func (e *poolEditor) write(ctx context.Context, ref PoolRef, calls []*poolCall, splits *int) {
	r := poolRound{client: e.client, ref: ref, results: map[*poolCall]poolResult{}}
	err := e.client.pipeline.Retry(onBehalfOf(ctx, calls), func(ctx context.Context) error { return r.try(ctx, calls) })
	if errors.Is(err, ErrInvalid) && len(calls) > 1 && *splits > 0 {
		// One caller's edit, or their sum, is more than the API takes. That must
		// not fail the others.
		*splits--
		e.write(ctx, ref, calls[:len(calls)/2], splits)
		e.write(ctx, ref, calls[len(calls)/2:], splits)
		return
	}
	if err != nil {
		batch.Fail(calls, err)
		return
	}
	for _, call := range batch.Present(calls) {
		call.Reply(r.results[call].poolOutcome, r.results[call].err)
	}
}
