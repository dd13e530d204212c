package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A balancerStore takes labels with their keys as a balancer has them, and names for IDs.
type balancerStore struct {
	api  *nlb.Client
	book ledger.Book
}

func (s balancerStore) get(ctx context.Context, name string) (*LoadBalancer, error) {
	return readOne(ctx, s.book, name, newLoadBalancer, func() (*nlb.Balancer, error) { return s.api.Get(ctx, name) })
}

func (s balancerStore) list(ctx context.Context, q query) ([]*LoadBalancer, error) {
	// This API has no selector.
	return readList(s.book, q.labels, newLoadBalancer, func(string) ([]nlb.Balancer, error) { return s.api.List(ctx) })
}

func (s balancerStore) remove(ctx context.Context, try *transport.Try, name string, read func() (*LoadBalancer, error)) error {
	lb, err := read()
	if err != nil || lb.summary().Deleting {
		return err
	}
	return s.api.Delete(ctx, try, name)
}
