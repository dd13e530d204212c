package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// UpdateLoadBalancer brings an existing balancer's listeners, plan, source ranges,
// observability and labels to the spec, and can make its address static. It needs only
// the Name and the Identity: a field left nil or empty is kept. Listeners are an exact
// set, and Labels are added. Of Pools only those that the balancer lacks are used, to
// create them, unless [LoadBalancerSpec.ExactPools] is set.
// Every other setting is kept, whether this library knows it or not.
//
// It does not wait, and writes nothing if the balancer is as the spec says, unless an
// earlier write whose response was lost could still change it. The write is
// versioned, and starts over if another writer came first. Another
// Identity, network or address is [ErrSpecMismatch]. A balancer with a value
// that would not survive being written back is [errors.ErrUnsupported]. It can
// also return [ErrLoadBalancerNotFound], [ErrNotReady] and [ErrConflict].
func (c *Client) UpdateLoadBalancer(ctx context.Context, spec LoadBalancerSpec) (_ *LoadBalancer, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "UpdateLoadBalancer", describe(kind.LoadBalancer, spec.Name), ErrLoadBalancerNotFound)
	defer end(&err)
	spec, err = spec.checked(false)
	if err != nil {
		return nil, Unchanged, err
	}
	return c.updateBalancer(ctx, spec)
}

func (b *backend) updateBalancer(ctx context.Context, spec LoadBalancerSpec) (*LoadBalancer, Change, error) {
	var w *nlb.Balancer
	wrote := false
	err := b.balancers.Modify(ctx, spec.Name, b.usedByBalancer(spec), func(ctx context.Context, try *transport.Try) (err error) {
		w, err = b.nlb.Get(ctx, spec.Name)
		if err != nil {
			return err
		}
		// The API can still apply a write whose response was lost, until the balancer's version changes. So write
		// even if nothing differs: that changes the version, and the lost write cannot undo this call.
		version := w.GetVersion()
		edited, err := b.applySpec(ctx, w, spec)
		if err != nil || !edited && !b.balancers.Scope.LostWriteMayLand(spec.Name, version) {
			return err
		}
		w, err = b.nlb.Replace(ctx, try, w)
		lost := transport.MayHaveApplied(err)
		if lost {
			b.balancers.Scope.MarkLostWrite(spec.Name, version)
		}
		wrote = wrote || edited && (err == nil || lost)
		if errors.Is(err, ErrConflict) {
			try.Again()
		}
		return err
	})
	change, err := updatedIf(wrote, err)
	lb, err := converted(w, err, newLoadBalancer)
	return lb, change, err
}

// Satisfies reports whether the balancer is [LoadBalancer.Ready] and has all that
// the spec states. [Client.EnsureLoadBalancer] never writes to a balancer that
// exists, so this is how to learn that one differs from its spec.
//
// It compares what Ensure compares; all that [Client.UpdateLoadBalancer] would
// write; and each pool's port, health check and session persistence. Targets are compared
// only with ExactPools. A field that the spec leaves nil or zero is not compared.
// A spec that an update would refuse as invalid is never satisfied.
func (lb *LoadBalancer) Satisfies(spec LoadBalancerSpec) bool {
	want, err := spec.checked(false)
	if err != nil || !lb.Ready() || mismatch(lb, want.compare) != nil || !labels.Contain(lb.Labels, want.Labels) {
		return false
	}
	if want.Plan != "" && want.Plan != lb.Plan ||
		want.SourceRanges != nil && !netaddr.IsSet(netaddr.Format(lb.SourceRanges), want.SourceRanges) {
		return false
	}
	_, listenersDiffer := mergeListeners(listenerPayloads(lb.Listeners), want.Listeners)
	if want.Listeners != nil && listenersDiffer {
		return false
	}
	if want.StaticIP.IsValid() && lb.EphemeralIP || want.Observability != nil && *want.Observability != lb.Observability {
		return false
	}
	if want.ExactPools {
		return len(lb.Pools) == len(want.Pools) && !slices.ContainsFunc(lb.Pools, func(have TargetPool) bool {
			return !slices.ContainsFunc(want.Pools, have.isExactly)
		})
	}
	// Compare with the spec's own pools, since those of want have their defaults filled in.
	return !slices.ContainsFunc(spec.Pools, func(p TargetPool) bool {
		return !slices.ContainsFunc(lb.Pools, func(have TargetPool) bool {
			return have.Name == p.Name && have.Port == p.Port && have.HealthCheck.meets(p.HealthCheck) && (have.SessionPersistence || !p.SessionPersistence)
		})
	})
}

// applySpec edits w, a balancer as it was read, to be as the spec says.
func (b *backend) applySpec(ctx context.Context, w *nlb.Balancer, spec LoadBalancerSpec) (edited bool, err error) {
	lb := newLoadBalancer(w)
	if err := mismatch(lb, spec.compare); err != nil {
		return false, err
	}
	if lb.summary().Deleting {
		return false, nlb.ErrTerminating
	}
	var in check.Input
	merged := labels.Merge(lb.Labels, spec.Labels)
	if len(merged) > maxBalancerLabels {
		in.Fail("Labels", "would give the load balancer more than %d", maxBalancerLabels)
	}
	for i, l := range spec.Listeners {
		if !hasPool(lb.Pools, l.Pool) && !hasPool(spec.Pools, l.Pool) {
			in.Fail(check.Item("Listeners", i)+".Pool", "%s is neither on the load balancer nor among Pools", check.Quote(l.Pool))
		}
	}
	for _, l := range lb.Listeners {
		if spec.ExactPools && spec.Listeners == nil && !hasPool(spec.Pools, l.Pool) {
			in.Fail("Pools", "must have %s, which the listener on port %d uses", check.Quote(l.Pool), l.Port)
		}
	}
	if err := in.Err(); err != nil {
		return false, err
	}

	if spec.ExactPools {
		w.TargetPools, edited = keepExactly(w.TargetPools, spec.Pools)
	}
	added, err := b.newPools(ctx, lb.NetworkID, slices.DeleteFunc(slices.Clone(spec.Pools), func(p TargetPool) bool {
		return hasPool(lb.Pools, p.Name)
	}))
	if err != nil {
		return false, err
	}
	if len(added) > 0 {
		w.TargetPools = append(w.TargetPools, added...)
		edited = true
	}
	if !labels.Contain(lb.Labels, spec.Labels) {
		w.SetLabels(merged)
		edited = true
	}
	if spec.Plan != "" && spec.Plan != lb.Plan {
		w.SetPlanId(spec.Plan)
		edited = true
	}
	listeners, listenersDiffer := mergeListeners(w.Listeners, spec.Listeners)
	if spec.Listeners != nil && listenersDiffer {
		w.Listeners = listeners
		edited = true
	}
	optionsEdited, err := applyOptions(w, lb, spec)
	return edited || optionsEdited, err
}

// applyOptions is the part of applySpec for a balancer's options. lb is w as it was read.
func applyOptions(w *nlb.Balancer, lb *LoadBalancer, spec LoadBalancerSpec) (edited bool, _ error) {
	options := w.GetOptions()
	access := options.GetAccessControl()
	if spec.SourceRanges != nil && !netaddr.IsSet(access.AllowedSourceRanges, spec.SourceRanges) {
		access.AllowedSourceRanges = netaddr.Format(spec.SourceRanges)
		options.SetAccessControl(access)
		edited = true
	}
	if spec.Observability != nil && *spec.Observability != lb.Observability {
		spec.Observability.applyTo(&options)
		edited = true
	}
	if spec.StaticIP.IsValid() && lb.EphemeralIP {
		if !lb.ExternalIP.IsValid() {
			return false, fmt.Errorf("%w: it has no address yet that could be made static", ErrNotReady)
		}
		// Without the flag, the address is sent too.
		options.SetEphemeralAddress(false)
		edited = true
	}
	if edited {
		w.SetOptions(options)
	}
	return edited, nil
}

// mergeListeners returns the wanted listeners, each with the other settings of
// the existing one that it replaces, and whether they differ from the existing ones.
func mergeListeners(have []nlb.Listener, want []Listener) (merged []nlb.Listener, differ bool) {
	unused := slices.Clone(have)
	take := func(match func(Listener) bool) (nlb.Listener, bool) {
		i := slices.IndexFunc(unused, func(w nlb.Listener) bool { return match(newListener(w)) })
		if i < 0 {
			return nlb.Listener{}, false
		}
		taken := unused[i]
		unused = slices.Delete(unused, i, i+1)
		return taken, true
	}
	var changed []Listener
	for _, l := range want {
		same, ok := take(func(h Listener) bool {
			return h.Port == l.Port && h.Protocol == l.Protocol && h.Pool == l.Pool && (l.Name == "" || h.Name == l.Name) &&
				(l.IdleTimeout == 0 || h.IdleTimeout == l.IdleTimeout)
		})
		if ok {
			merged = append(merged, same)
		} else {
			changed = append(changed, l)
		}
	}
	for _, l := range changed {
		base, _ := take(l.sharesSocket)
		merged = append(merged, l.applyTo(base))
	}
	return merged, len(changed)+len(unused) > 0
}
