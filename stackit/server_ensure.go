package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// EnsureServer returns the server with the spec's Identity, creating it if there
// is none. It does not wait: a new server is still booting. Concurrent and
// repeated calls on one Client make one server, and a repeat that finds it as it
// should be costs one read.
//
// A server that has failed is returned with a nil error, and is not replaced:
// see [Server.Err]. One that differs in machine type, zone, image or network is
// [ErrSpecMismatch], several are [ErrAmbiguous], and one that is being deleted
// is [ErrNotReady]. A create can give [ErrMissingReference],
// [ErrQuotaExceeded], [ErrInUse] and [ErrOutcomeUnknown].
func (c *Client) EnsureServer(ctx context.Context, spec ServerSpec) (_ *Server, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureServer", KindServer.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.servers().ensure(ctx, wish[*Server]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		prepare: func(ctx context.Context) error { return c.secureSuppliedNICs(ctx, spec) },
		create: func(ctx context.Context, labels Labels) (*Server, error) {
			w, err := c.iaas.CreateServer(ctx, spec.payload(labels))
			return converted(w, err, newServer)
		},
		compare:  spec.compare,
		complete: func(ctx context.Context, s *Server) (bool, error) { return c.allowAddresses(ctx, s, spec) },
	})
}

// Satisfies reports whether nothing of the spec is still to come: the server is
// active, has a NIC, and has the spec's AllowedAddresses. If not, waiting and
// ensuring it again see to that. The fields that cannot change are Ensure's to
// compare.
func (s *Server) Satisfies(spec ServerSpec) bool {
	return s.Ready() && len(s.NICs) > 0 && !slices.ContainsFunc(s.NICs, spec.lacksAddresses)
}

func (c *Client) allowAddresses(ctx context.Context, s *Server, spec ServerSpec) (wrote bool, err error) {
	if s.Status == ServerStatusError {
		return false, nil
	}
	for i, nic := range s.NICs {
		if !spec.lacksAddresses(nic) {
			continue
		}
		updated, edited, err := c.editNIC(ctx, nic.ID, addAddresses(spec.AllowedAddresses))
		if errors.Is(err, ErrNotFound) {
			// The caller would take ErrNotFound to be about the server.
			return false, fmt.Errorf("%w: NIC %s has just gone", ErrNotReady, nic.ID)
		}
		if err != nil {
			return false, err
		}
		s.NICs[i].AllowedAddresses, wrote = updated.AllowedAddresses, wrote || edited
	}
	return wrote, nil
}

// secureSuppliedNICs puts the spec's security groups on the NICs that it
// supplies, because the API may ignore groups that come with them.
func (c *Client) secureSuppliedNICs(ctx context.Context, spec ServerSpec) error {
	if len(spec.NICIDs) == 0 || len(spec.SecurityGroups) == 0 {
		return nil
	}
	groups, err := c.securityGroupIDs(ctx, spec.SecurityGroups)
	if err != nil {
		return err
	}
	for _, id := range spec.NICIDs {
		_, _, err := c.editNIC(ctx, id, func(nic *iaas.NIC) (iaas.NICLists, error) {
			if nic.Device != "" {
				return iaas.NICLists{}, attachedTo(KindNIC, id, nic.Device)
			}
			return addGroups(groups)(nic)
		})
		if err != nil {
			return asReference(err, KindNIC, id)
		}
	}
	return nil
}
