package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/ledger"
	"github.com/stackit-machinery/machinery/internal/nlb"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A balancerStore takes labels with their keys as a balancer has them, and names for IDs.
type balancerStore struct {
	api  *nlb.Client
	book ledger.Book
}

func (s balancerStore) get(ctx context.Context, name string) (*LoadBalancer, error) {
	return readOne(s.book, newLoadBalancer, func() (*nlb.Balancer, error) { return s.api.Get(ctx, name) })
}

func (s balancerStore) list(ctx context.Context, q query) ([]*LoadBalancer, error) {
	// This API has no selector.
	return readList(s.book, q.labels, newLoadBalancer, func(string) ([]nlb.Balancer, error) { return s.api.List(ctx) })
}

func (s balancerStore) remove(ctx context.Context, name string) error {
	_, err := s.removeIfLabelled(ctx, name, nil)
	return err
}

// removeIfLabelled starts the deletion of the balancer if it carries the labels, and reports
// whether there was one that does.
func (s balancerStore) removeIfLabelled(ctx context.Context, name string, want Labels) (found bool, err error) {
	err = readModifyWrite(ctx, s.api, s.book, name, func(try *transport.Try) error {
		lb, err := s.get(ctx, name)
		if found = err == nil && labels.Contain(lb.Labels, want); !found || lb.summary().Deleting {
			return err
		}
		return s.api.Delete(ctx, try, name)
	})
	return found, ignoreNotFound(err)
}
