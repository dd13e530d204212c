package stackit

import (
	"context"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// An updateFunc sends one update of a resource of the IaaS API.
type updateFunc[R any] func(context.Context, R, iaas.Update) error

// reconcileWith returns an [engine.Spec]'s Reconcile for a kind that takes one update.
func reconcileWith[R resource](fields func(R, *iaas.Update) fieldTable, send updateFunc[R]) func(context.Context, R) (bool, error) {
	return func(ctx context.Context, r R) (wrote bool, err error) {
		var update iaas.Update
		needsWrite, err := fields(r, &update).apply(r)
		if !needsWrite {
			return false, err
		}
		return true, send(ctx, r, update)
	}
}

// requireSettled returns ErrNotReady for a resource that may show values that will not last.
func requireSettled(r resource) error {
	summary := r.summary()
	if summary.Changing || summary.Deleting {
		return fmt.Errorf("%w: it is %s", ErrNotReady, summary.Status)
	}
	return nil
}

// A resource that is given by ID may lack the spec's identity: it predates labels, or is someone
// else's. A name or labels would hand it to whoever deletes by those, so it gets neither.
// Nor does it lose a value that its owner has set.

// replacedField is the row for a field whose new value takes the place of the old one.
func replacedField(hasIdentity bool, name string, c comparison, apply func()) field {
	if !hasIdentity {
		return mustMatch(name, c)
	}
	return applied(name, c, apply)
}

// nameField is the row for a spec's Name. Applying it also changes have.
func nameField(hasIdentity bool, have *string, want string, update *iaas.Update) field {
	return applied("Name", compareValue(*have, want).onlyIf(hasIdentity), func() {
		update.Name = want
		*have = want
	})
}

// labelsField is the row for a spec's Labels. Applying it also changes have.
func labelsField(hasIdentity bool, have *Labels, want Labels, update *iaas.Update) field {
	return applied("Labels", compareLabels(*have, want).onlyIf(hasIdentity), func() {
		update.Labels = iaas.NewLabelPatch(labels.Missing(*have, want), nil)
		*have = labels.Merge(*have, want)
	})
}
