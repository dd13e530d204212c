package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/stackit"
)

// A setupError says what to change in the project or the settings. It stops the
// run, because otherwise each case would fail for the same reason.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }

// checkSettings is the part of the preflight that only reads. It reports all
// that it finds together. Its GetQuotas call also lets the routeRecorder record
// the route.
func (s *suite) checkSettings() error {
	quotas, err := s.client.GetQuotas(s.ctx)
	if err != nil {
		return err
	}
	zones, err := s.client.ListZones(s.ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, zone := range zones {
		names = append(names, zone.Name)
	}
	if !slices.Contains(names, s.Zone) {
		err = fmt.Errorf("region %s has no zone %q; set -zone to one of %s", s.client.Region(), s.Zone, strings.Join(names, ", "))
	}
	if s.full {
		err = errors.Join(err, checkRoom(fullRunNeeds(quotas)))
	}
	return err
}

// tryCreates is the part of the preflight that writes, since only a create shows
// whether the cloud accepts the image, the machine type and a load balancer. In
// particular, "Service not enabled" on a read may only mean that the project has
// no load balancer yet. What it creates are the shared fixtures, so it costs
// nothing more, and it does not wait for them to be ready.
//
// A run of selected cases may need neither. It tries each when a case first
// reserves one.
func (s *suite) tryCreates() {
	s.try(func(t *scope) {
		before := must(t.client.GetQuotas(t.ctx))
		t.createSharedServer()
		if err := checkRoom(serverNeeds(before, must(t.client.GetQuotas(t.ctx)))); err != nil {
			s.stop(setupError{err})
		}
	})
	s.tryBalancer()
}

func (s *suite) tryServer()   { s.try(func(t *scope) { t.createSharedServer() }) }
func (s *suite) tryBalancer() { s.try(func(t *scope) { t.createSharedBalancer() }) }

// try drops the failures of f. One that is due to the setup has stopped the run,
// and any other is reported by the cases that use the fixture.
func (s *suite) try(f func(*scope)) { s.newScope("preflight").runRecovering(f) }

// stopIfRefused stops the run if err, from creating a shared fixture or waiting
// for it, is due to the setup.
func (s *suite) stopIfRefused(what stackit.ResourceKind, err error) {
	advice := s.adviceFor(what, err)
	if advice != "" {
		s.stop(setupError{fmt.Errorf("the cloud refused a %s: %s\n  %w", what, advice, err)})
	}
}

// adviceFor returns what to change after an error in creating a resource, or ""
// if the error is not due to the setup.
func (s *suite) adviceFor(what stackit.ResourceKind, err error) string {
	refused := errors.Is(err, stackit.ErrInvalid) || errors.Is(err, stackit.ErrMissingReference) || errors.Is(err, stackit.ErrFailed)
	switch {
	case errors.Is(err, stackit.ErrNoCapacity):
		return fmt.Sprintf("zone %s has no room for a %s; choose another -zone or -machine-type", s.Zone, s.MachineType)
	case what == stackit.KindLoadBalancer && (errors.Is(err, stackit.ErrProjectUnavailable) || errors.Is(err, stackit.ErrForbidden)):
		return "enable the load balancer service in the project, and let the service account create load balancers"
	case errors.Is(err, stackit.ErrForbidden):
		return fmt.Sprintf("give the service account a role that may create and delete %ss", what)
	case refused && what == stackit.KindServer:
		return s.serverAdvice(strings.ToLower(err.Error()))
	}
	return ""
}

// serverAdvice names the setting that the cloud's message is about, or both.
func (s *suite) serverAdvice(message string) string {
	image := fmt.Sprintf("-image (now %s) to an image of region %s that fits %d GB", s.ImageID, s.client.Region(), bootGB)
	machineType := fmt.Sprintf("-machine-type (now %s) to a type that zone %s offers", s.MachineType, s.Zone)
	aboutImage := strings.Contains(message, "image")
	aboutType := strings.Contains(message, "machine") || strings.Contains(message, "flavor")
	switch {
	case aboutImage == aboutType:
		return "set " + image + ", and " + machineType
	case aboutImage:
		return "set " + image
	}
	return "set " + machineType
}

// ensureEssential creates a shared fixture, as ensure does, and stops the run if
// the cloud refuses it.
func ensureEssential[S, R any](t *scope, what stackit.ResourceKind, method func(context.Context, S) (*R, stackit.Change, error), spec S) *R {
	return ensure(t, func(ctx context.Context, spec S) (*R, stackit.Change, error) {
		r, change, err := method(ctx, spec)
		t.stopIfRefused(what, err)
		return r, change, err
	}, spec, stackit.Created)
}
