package capi

import (
	"context"
	"errors"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/stackit-machinery/machinery/stackit"
)

// A process that is killed and restarted, or two replicas, can each create a server for one
// machine. The library withdraws such a twin if its maker is still there. This file does the rest.

// removeAbandonedTwins acts on an error of EnsureServer that reports twins which nobody will
// withdraw. The oldest stays, so that all replicas agree. It returns the error to report.
func (s *machineScope) removeAbandonedTwins(ctx context.Context, at placement, ensureErr error) error {
	failure, ok := errors.AsType[*stackit.Error](ensureErr)
	if !ok || stackit.IsRetryable(ensureErr) || len(failure.AmbiguousIDs()) == 0 {
		return ensureErr
	}
	var latest StackitMachine
	if err := s.uncached.Get(ctx, s.key, &latest); err != nil {
		return err
	}
	// Another replica may have stored the ID of a younger one, which must then stay.
	if latest.Spec.ProviderID == "" {
		if err := s.removeServers(ctx, at, failure.AmbiguousIDs()[1:]); err != nil {
			return err
		}
	}
	return errors.Join(stackit.ErrNotReady, ensureErr)
}

// removeLateTwins removes the servers that the watch shows beside the stored one, while that is
// ready. A failure says nothing about the machine, and so is only logged.
func (s *machineScope) removeLateTwins(ctx context.Context, at placement) {
	view := s.follow(at, at.serverID)
	if len(view.twinIDs) == 0 || view.Deleted || view.Server == nil || !view.Server.Ready() {
		return
	}
	if view.Server.Labels[machineUIDLabel] != s.identity()[machineUIDLabel] {
		return // The identity is not the stored server's, so its bearers may be another machine's.
	}
	if err := s.removeServers(ctx, at, view.twinIDs); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Removing a machine's other servers")
	}
	s.result = &ctrl.Result{RequeueAfter: s.poll}
}

func (s *machineScope) removeServers(ctx context.Context, at placement, ids []string) error {
	var failures []error
	for _, id := range ids {
		_, err := at.cloud.AdvanceServerTeardown(ctx, stackit.Teardown{ServerID: id, Identity: s.identity()})
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// createsEndedAt returns when the last create for a machine that is being deleted can have begun.
// None begins once the deletion has, or once there is a server to find. The time is zero if the
// reconciler has sent none.
func (s *machineScope) createsEndedAt() time.Time {
	deletedAt := s.infra.DeletionTimestamp.Time
	if s.infra.Annotations[uidAnnotation] == "" {
		return time.Time{}
	}
	if s.infra.Spec.ProviderID == "" {
		return deletedAt
	}
	createdAt, _ := time.Parse(time.RFC3339, s.infra.Annotations[createdAtAnnotation]) // Anything else is zero.
	if createdAt.Before(deletedAt) {
		return createdAt
	}
	return deletedAt
}
