package mcm

import (
	"context"
	"errors"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"

	"github.com/stackit-machinery/machinery/stackit"
)

// provisionOne is ProvisionServer, but also removes the twins that their makers have not withdrawn.
// MCM's orphan collector would not: it spares the servers of a Machine that is being created.
//
// The oldest stays. Every replica chooses that one, and a younger one was never alone, so no
// replica has handed it out.
func (m machine) provisionOne(ctx context.Context, spec stackit.ServerSpec) (*stackit.Server, error) {
	server, _, err := m.client.ProvisionServer(ctx, spec)
	twins := abandonedTwins(err)
	// A twin may hold the class's existing volume. With an ID, twins are the collector's.
	if len(twins) == 0 || spec.BootVolume.VolumeID != "" || spec.ID != "" {
		return server, err
	}
	for _, id := range twins[1:] {
		if err := m.client.TeardownServer(ctx, stackit.Teardown{ServerID: id, Identity: m.identity()}); err != nil {
			return nil, err
		}
	}
	server, _, err = m.client.ProvisionServer(ctx, spec)
	return server, err
}

// abandonedTwins returns the IDs, oldest first, if err reports twins that nobody will withdraw.
func abandonedTwins(err error) []string {
	failure, ok := errors.AsType[*stackit.Error](err)
	if !ok || stackit.IsRetryable(err) {
		return nil
	}
	return failure.AmbiguousIDs()
}

// createLag is how long after a Machine's deletion began a server may still appear in lists,
// because a process that has been killed since, or another replica, had just created it.
const createLag = 15 * time.Second

// awaitLastCreate comes before a deletion by label. MCM's own steps usually take as long, so it
// seldom waits. The orphan collector is no substitute, as the class may go with its last Machine.
func awaitLastCreate(ctx context.Context, obj *v1alpha1.Machine) error {
	if obj.Spec.ProviderID != "" || obj.DeletionTimestamp == nil {
		return nil
	}
	select {
	case <-time.After(min(createLag, time.Until(obj.DeletionTimestamp.Add(createLag)))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
