package faketest

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// CheckNoWrites calls repeat, such as a reconcile of what is already right. It returns repeat's
// error, and one for each write that the cloud received meanwhile, even if it refused it.
func CheckNoWrites(cloud *fake.Cloud, repeat func() error) error {
	var mu sync.Mutex
	var writes []error
	defer cloud.AfterCall(func(call fake.Call) {
		mu.Lock()
		defer mu.Unlock()
		if call.Write {
			writes = append(writes, fmt.Errorf("needless write: %s", call))
		}
	})()
	err := repeat()
	mu.Lock()
	defer mu.Unlock()
	return errors.Join(err, errors.Join(writes...))
}

// CheckNothingLeft returns an error for each resource of the project, even one that is being
// deleted or that lists do not show yet. It leaves out those with the given IDs, where that of a load
// balancer or a key pair is its name, and what is attached to them.
func CheckNothingLeft(project *fake.Project, except ...string) error {
	var errs []error
	except = slices.Clone(except)
	// A holder comes before what it holds.
	for _, f := range entriesOf(project) {
		if slices.Contains(except, f.ID) || f.Holder != "" && slices.Contains(except, f.Holder) {
			except = append(except, f.ID)
		} else {
			errs = append(errs, fmt.Errorf("left behind: %s (%s)", title(f.Kind, f.Name, f.Labels), f.ID))
		}
	}
	return errors.Join(errs...)
}

type addressIn struct {
	networkID string
	addr      netip.Addr
}

// CheckNoStaleTargets returns an error for each target whose address no server has in its load
// balancer's network. The cloud keeps such a target, and may give the address to any other server.
// A [stackit.PlaceholderTarget] does not count.
func CheckNoStaleTargets(project *fake.Project) error {
	truth := truthOf(project)
	isHeld := map[addressIn]bool{}
	for _, nic := range project.NICs() {
		server, exists := truth.Find(nic.ServerID)
		if exists && !server.Deleting {
			isHeld[addressIn{nic.NetworkID, nic.IPv4}] = true
			isHeld[addressIn{nic.NetworkID, nic.IPv6}] = true
		}
	}
	var errs []error
	for _, lb := range project.LoadBalancers() {
		for _, pool := range lb.Pools {
			for _, target := range pool.Targets {
				if target.Name != stackit.PlaceholderTarget && !isHeld[addressIn{lb.NetworkID, target.IP}] {
					errs = append(errs, fmt.Errorf("stale target: %s at %s in pool %s/%s", target.Name, target.IP, lb.Name, pool.Name))
				}
			}
		}
	}
	return errors.Join(errs...)
}
