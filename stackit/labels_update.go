package stackit

import (
	"context"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A LabelEdit changes some of a resource's labels, and keeps the others.
type LabelEdit struct {
	// Set holds the labels to add, or to give another value.
	Set Labels
	// Remove holds the keys to remove, if they are there. None may be in Set.
	Remove []string
}

func (e LabelEdit) check(in *check.Input) {
	labels.CheckEdit(in, e.Set, e.Remove)
}

// neededFor returns the part of the edit that would change the given labels.
func (e LabelEdit) neededFor(have Labels) LabelEdit {
	isAbsent := func(key string) bool {
		_, ok := have[key]
		return !ok
	}
	return LabelEdit{Set: labels.Missing(have, e.Set), Remove: slices.DeleteFunc(slices.Clone(e.Remove), isAbsent)}
}

func (e LabelEdit) isEmpty() bool { return len(e.Set) == 0 && len(e.Remove) == 0 }

func (e LabelEdit) appliedTo(have Labels) Labels {
	edited := labels.Merge(have, e.Set)
	for _, key := range e.Remove {
		delete(edited, key)
	}
	return edited
}

// UpdateLabels sets and removes labels of a resource. The id of a load balancer or a key pair is its
// name, and a balancer's keys may have "/" as a spec's may. If the labels already are as the edit
// says, it costs one read. It can return the kind's own "not found", and [ErrNotReady] while the cloud
// is changing or deleting the resource. A load balancer credential has no labels, and is [ErrInvalid].
//
// Do not change a label of a resource's Identity: Ensure would no longer find it, and would make another.
func (c *Client) UpdateLabels(ctx context.Context, resourceKind ResourceKind, id string, edit LabelEdit) (_ Change, err error) {
	arg, update := c.labelUpdater(resourceKind, id)
	ctx, end := c.observers.begin(ctx, "UpdateLabels", arg.subject, arg.absences()...)
	defer end(&err)
	if arg.err != nil {
		return Unchanged, arg.err
	}
	var in check.Input
	edit.check(&in)
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	return updatedIf(update(ctx, arg.id, edit))
}

type labelUpdateFunc func(ctx context.Context, id string, edit LabelEdit) (wrote bool, err error)

func (b *backend) labelUpdater(resourceKind ResourceKind, id string) (idArgument, labelUpdateFunc) {
	switch resourceKind {
	case KindServer:
		return uuidOf(kind.Server, id), updateLabelsWith(b.servers, b.updateServer)
	case KindNIC:
		return uuidOf(kind.NIC, id), updateLabelsWith(b.nics, b.updateNIC)
	case KindNetwork:
		return uuidOf(kind.Network, id), updateLabelsWith(b.networks, b.updateNetwork)
	case KindVolume:
		return uuidOf(kind.Volume, id), updateLabelsWith(b.volumes, b.updateVolume)
	case KindSecurityGroup:
		return uuidOf(kind.SecurityGroup, id), updateLabelsWith(b.groups, b.updateGroup)
	case KindPublicIP:
		return uuidOf(kind.PublicIP, id), updateLabelsWith(b.publicIPs, b.updatePublicIP)
	case KindKeyPair:
		return keyPairNamed(id), updateLabelsWith(b.keyPairs, b.updateKeyPair)
	case KindLoadBalancer:
		return balancerNamed(id), b.updateBalancerLabels
	default:
		var in check.Input
		in.Fail("kind", "%s is no kind of resource that has labels", check.Quote(string(resourceKind)))
		return idArgument{err: in.Err()}, nil
	}
}

func updateLabelsWith[R resource](c *engine.Collection[R], send updateFunc[R]) labelUpdateFunc {
	return func(ctx context.Context, id string, edit LabelEdit) (wrote bool, err error) {
		err = c.Modify(ctx, id, nil, func(ctx context.Context, _ *transport.Try) error {
			r, err := c.Get(ctx, id)
			if err != nil {
				return err
			}
			if err := requireSettled(r); err != nil {
				return err
			}
			summary := r.summary()
			needed := edit.neededFor(summary.Labels)
			if needed.isEmpty() {
				return nil
			}
			if err := send(ctx, r, iaas.Update{Labels: iaas.NewLabelPatch(needed.Set, needed.Remove)}); err != nil {
				return err
			}
			wrote = true
			summary.Labels = needed.appliedTo(summary.Labels)
			c.RecordUpdate(summary)
			return nil
		})
		return wrote, err
	}
}

func (b *backend) updateBalancerLabels(ctx context.Context, name string, edit LabelEdit) (wrote bool, err error) {
	var in check.Input
	edit.Set = labels.CheckForBalancer(&in, "Set", edit.Set)
	edit.Remove = labels.KeysForBalancer(edit.Remove)
	edit.check(&in)
	if err := in.Err(); err != nil {
		return false, err
	}
	_, wrote, err = b.editBalancer(ctx, name, nil, func(_ context.Context, w *nlb.Balancer) (edited bool, _ error) {
		if edit.neededFor(w.GetLabels()).isEmpty() {
			return false, nil
		}
		w.SetLabels(edit.appliedTo(w.GetLabels()))
		return true, checkBalancerLabelCount(w.GetLabels())
	})
	return wrote, err
}
