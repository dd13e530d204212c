package stackit

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// balancerStore takes labels with their keys as a balancer has them, and names for IDs.
func (b *backend) balancerStore() engine.Store[*LoadBalancer] {
	return engine.Store[*LoadBalancer]{
		Kind:      kind.LoadBalancer,
		Summarize: (*LoadBalancer).summary,
		Failure:   (*LoadBalancer).failure,
		Get:       getter(b.nlb.Get, newLoadBalancer),
		List: func(ctx context.Context, _ engine.Query) ([]*LoadBalancer, error) {
			listed, err := b.nlb.List(ctx)
			return convertAll(listed, newLoadBalancer), err
		},
		Delete: func(ctx context.Context, try *transport.Try, name string, read func() (*LoadBalancer, error)) error {
			lb, err := read()
			if err != nil || lb.summary().Deleting {
				return err
			}
			return b.nlb.Delete(ctx, try, name)
		},
	}
}

func (b *backend) balancerSpec(spec LoadBalancerSpec) engine.Spec[*LoadBalancer] {
	var id string
	if spec.MustExist {
		id = spec.Name
	}
	var targetPools []nlb.Pool
	return engine.Spec[*LoadBalancer]{
		ID:       id,
		Name:     spec.Name,
		Identity: spec.Identity,
		Labels:   spec.Labels,
		Uses:     b.usedByBalancer(spec),
		LookUp: func(ctx context.Context, q engine.Query) ([]*LoadBalancer, error) {
			return b.lookUpBalancer(ctx, spec, q)
		},
		Prepare: func(ctx context.Context) error {
			targetPools = spec.mergePools(&LoadBalancer{}, nil)
			return b.fillEmptyPools(ctx, spec.NetworkID, targetPools)
		},
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*LoadBalancer, error) {
			w, err := b.nlb.Create(ctx, try, spec.payload(set, targetPools))
			return converted(w, err, newLoadBalancer)
		},
		Reconcile: func(ctx context.Context, lb *LoadBalancer) (bool, error) { return b.reconcileBalancer(ctx, lb, spec) },
	}
}

func (b *backend) usedByBalancer(spec LoadBalancerSpec) []ledger.Ref {
	uses := b.networks.Scope.ByID(spec.NetworkID)
	if spec.StaticIP.IsValid() {
		uses = append(uses, b.publicIPs.Scope.ByAlias(spec.StaticIP.String()))
	}
	if spec.Observability != nil {
		uses = append(uses, b.credentials.Scope.ByID(spec.Observability.Metrics.CredentialID, spec.Observability.Logs.CredentialID)...)
	}
	return uses
}

// lookUpBalancer finds a balancer by its name, in one read that cannot lag. If there is none, it
// lists those with the identity, so that a spec with a new name makes no second balancer.
func (b *backend) lookUpBalancer(ctx context.Context, spec LoadBalancerSpec, q engine.Query) ([]*LoadBalancer, error) {
	lb, err := b.balancers.Get(ctx, spec.Name)
	if errors.Is(err, ErrLoadBalancerNotFound) && !spec.IdentityByName {
		return b.balancers.List(ctx, q)
	}
	if err != nil {
		return nil, b.balancers.IgnoreNotFound(err)
	}
	return []*LoadBalancer{lb}, nil
}
