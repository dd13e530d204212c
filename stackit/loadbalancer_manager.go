package stackit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A balancerManager creates, updates and tears down load balancers.
type balancerManager struct {
	balancers balancerStore
	networks  networkStore
	// publicIPs and credentials are the Books in which those are claimed.
	publicIPs, credentials ledger.Book
	deletions              *ledger.Records[deletion]
	waiter                 waiter
}

// ensureRequest has no addLabels, because Ensure never writes to a balancer that exists.
func (m balancerManager) ensureRequest(spec LoadBalancerSpec) ensureRequest[*LoadBalancer] {
	var id string
	if spec.MustExist {
		id = spec.Name
	}
	uses := m.networks.book.Keys(spec.NetworkID)
	if spec.StaticIP.IsValid() {
		uses = append(uses, m.publicIPs.Key(spec.StaticIP.String()))
	}
	if o := spec.Observability; o != nil {
		uses = append(uses, m.credentials.Keys(o.Metrics.CredentialID, o.Logs.CredentialID)...)
	}
	var targetPools []nlb.Pool
	return ensureRequest[*LoadBalancer]{
		id: id, name: spec.Name, identity: spec.Identity, labels: spec.Labels, uses: uses, compare: spec.compare,
		lookUp: func(ctx context.Context, q query) ([]*LoadBalancer, error) { return m.lookUp(ctx, spec, q) },
		prepare: func(ctx context.Context) (err error) {
			targetPools, err = m.newPools(ctx, spec.NetworkID, spec.Pools)
			return err
		},
		create: func(ctx context.Context, try *transport.Try, set Labels) (*LoadBalancer, error) {
			w, err := m.balancers.api.Create(ctx, try, spec.payload(set, targetPools))
			return converted(w, err, newLoadBalancer)
		},
	}
}

// lookUp finds a balancer by its name, in one read that cannot lag. If there is none, it
// lists those with the identity, so that a spec with a new name makes no second balancer.
func (m balancerManager) lookUp(ctx context.Context, spec LoadBalancerSpec, q query) ([]*LoadBalancer, error) {
	lb, err := m.balancers.get(ctx, spec.Name)
	if spec.IdentityByName {
		return listOfOne(lb, err)
	}
	if errors.Is(err, ErrNotFound) {
		return m.balancers.list(ctx, q)
	}
	if err == nil && !labels.Contain(lb.Labels, q.labels) && !lb.summary().Deleting {
		err = mismatch(lb, spec.compare)
	}
	if err != nil {
		return nil, err
	}
	return []*LoadBalancer{lb}, nil
}

// newPools returns the pools to create, with a placeholder in each empty one.
func (m balancerManager) newPools(ctx context.Context, networkID string, specs []TargetPool) (payloads []nlb.Pool, err error) {
	var placeholder netip.Addr
	for _, spec := range specs {
		if len(spec.Targets) == 0 {
			if !placeholder.IsValid() {
				if placeholder, err = m.placeholderIP(ctx, networkID); err != nil {
					return nil, err
				}
			}
			spec.Targets = []Target{{PlaceholderTarget, placeholder}}
		}
		payloads = append(payloads, spec.applyTo(nlb.Pool{}))
	}
	return payloads, nil
}

// placeholderOffset is how far into its network the placeholder's address is.
const placeholderOffset = 10

func (m balancerManager) placeholderIP(ctx context.Context, networkID string) (netip.Addr, error) {
	network, err := m.networks.get(ctx, networkID)
	if err != nil {
		return netip.Addr{}, asMissingReference(err, KindNetwork, networkID)
	}
	if len(network.Prefixes) == 0 {
		return netip.Addr{}, fmt.Errorf("%w: network %s has no address range yet", ErrNotReady, networkID)
	}
	// In a tiny network, it stops before the broadcast address.
	prefix := network.Prefixes[0]
	addr := prefix.Addr()
	for i := 0; i < placeholderOffset && prefix.Contains(addr.Next().Next()); i++ {
		addr = addr.Next()
	}
	return addr, nil
}
