package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// A sweeper plans and runs sweeps.
type sweeper struct {
	collections
	inspector inspector
	poller    *serverPoller
	balancer  balancerManager
	waiter    waiter
}

// A sweepStage finds the resources of one kind.
type sweepStage struct {
	kind ResourceKind
	find func(context.Context) (found []*selected, pending bool, err error)
}

// A selected resource is one that carries a sweep's labels.
type selected struct {
	resource
	SweepItem
	book ledger.Book
	// delete returns once the resource is gone.
	delete func(context.Context, confirmFunc) error
}

// A confirmFunc returns an error if a resource, as it has just been read, must stay after all.
type confirmFunc func(ctx context.Context, now resource) error

// sweepStages puts each kind before those that it can use.
func (s sweeper) sweepStages(want Labels) []sweepStage {
	dotted := labels.ForBalancer(want)
	return []sweepStage{
		// Unlike an ID, a name can pass to another's balancer after the plan is made.
		stageOf(s.balancers, dotted, func(ctx context.Context, lb *LoadBalancer, _ confirmFunc) error {
			return s.balancer.teardown(ctx, lb.Name, dotted)
		}),
		stageOf(s.servers, want, sweepDelete(s.servers, s.poller.pollUntil)),
		stageOf(s.nics, want, sweepDelete(s.nics, s.nics.pollUntil)),
		stageOf(s.publicIPs, want, sweepDelete(s.publicIPs, s.publicIPs.pollUntil)),
		stageOf(s.volumes, want, sweepDelete(s.volumes, s.volumes.pollUntil)),
		stageOf(s.groups, want, sweepDelete(s.groups, s.groups.pollUntil)),
		stageOf(s.networks, want, sweepDelete(s.networks, s.networks.pollUntil)),
	}
}

func stageOf[R resource](c collection[R], want Labels, remove func(context.Context, R, confirmFunc) error) sweepStage {
	return sweepStage{c.kind, func(ctx context.Context) (all []*selected, pending bool, err error) {
		found, pending, err := c.find(ctx, query{labels: want})
		for _, r := range found {
			item := SweepItem{Kind: c.kind, ID: r.summary().ID, Name: aliasOrName(r)}
			all = append(all, &selected{r, item, c.book, func(ctx context.Context, confirm confirmFunc) error { return remove(ctx, r, confirm) }})
		}
		return all, pending, err
	}}
}

// releaseTimeout is how long a sweep waits for what it has just deleted to let go of a resource.
const releaseTimeout = time.Minute

// sweepDelete returns a function that deletes a resource and waits until it is gone.
func sweepDelete[R resource](c collection[R], pollUntil pollFunc[R]) func(context.Context, R, confirmFunc) error {
	return func(ctx context.Context, r R, confirm confirmFunc) error {
		giveUp := time.Now().Add(c.waiter.speed.Real(releaseTimeout))
		return deleteAndWait(ctx, deletion{speed: c.waiter.speed}, r, func() error {
			for {
				err := c.deleteIf(ctx, r.summary(), func(now R) error { return confirm(ctx, now) })
				if !errors.Is(err, ErrInUse) || time.Now().After(giveUp) {
					return err
				}
				if ended := batch.Sleep(ctx, c.waiter.interval); ended != nil {
					return errors.Join(ended, err)
				}
			}
		}, pollUntil)
	}
}

func (s sweeper) sweep(ctx context.Context, spec SweepSpec) (*SweepPlan, error) {
	ctx, cancel := context.WithTimeout(ctx, s.waiter.timeout)
	defer cancel()
	plan, p, err := s.plan(ctx, spec)
	if err != nil {
		return plan, err
	}
	for _, stage := range s.sweepStages(spec.Labels) {
		var wg batch.WaitGroup
		failures := make([]error, len(p.selection))
		for i, r := range p.selection {
			if r.Kind == stage.kind && r.Reason == "" {
				wg.Go(func() { failures[i] = withResource(r.Kind, r.ID, s.nameUsers(ctx, r.ID, r.delete(ctx, p.confirm))) })
			}
		}
		wg.Wait()
		if err := errors.Join(failures...); err != nil {
			return plan, err
		}
	}
	return plan, p.incomplete
}

// maxNamedUsers limits the length of a message.
const maxNamedUsers = 5

// nameUsers adds to ErrInUse what is in a network or has a group, which the API does not say.
// It names what the role can list.
func (s sweeper) nameUsers(ctx context.Context, id string, err error) error {
	if !errors.Is(err, ErrInUse) {
		return err
	}
	var users []string
	balancers, _ := s.balancers.list(ctx, query{})
	for _, lb := range balancers {
		if lb.NetworkID == id {
			users = append(users, KindLoadBalancer.describe(lb.Name))
		}
	}
	uses := func(nic NIC) bool {
		return !nic.belongsToNetwork() && (nic.NetworkID == id || slices.Contains(nic.SecurityGroupIDs, id))
	}
	servers, _ := s.servers.list(ctx, query{})
	for _, server := range servers {
		if slices.ContainsFunc(server.NICs, uses) {
			users = append(users, "server "+server.summary().String())
		}
	}
	nics, _ := s.nics.list(ctx, query{})
	for _, nic := range nics {
		if uses(*nic) && !slices.ContainsFunc(servers, func(server *Server) bool { return server.ID == nic.ServerID && len(server.NICs) > 0 }) {
			users = append(users, "NIC "+nic.summary().String())
		}
	}
	if len(users) == 0 {
		return err
	}
	if len(users) > maxNamedUsers {
		users = append(users[:maxNamedUsers], fmt.Sprint(len(users)-maxNamedUsers, " more"))
	}
	return fmt.Errorf("used by %s: %w", strings.Join(users, ", "), err)
}
