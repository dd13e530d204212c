package stackit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// compareServer returns the table for a server that was read with its details, after the further
// reads that this needs. It may replace the server with a newer read.
func (b *backend) compareServer(ctx context.Context, server *Server, spec ServerSpec, readDisk bootDiskReader, edit *serverEdit) (fieldTable, error) {
	table, err := b.serverTable(ctx, server, spec, readDisk, edit)
	if err != nil || table.mismatch(server) == nil {
		return table, err
	}
	// A list may lag, or say less than a read by ID. Callers replace machines on this answer.
	err = b.addDetails(ctx, server)
	if errors.Is(err, ErrServerNotFound) {
		return nil, fmt.Errorf("%w: server %s has just gone", ErrNotReady, server.summary())
	}
	if err != nil {
		return nil, err
	}
	return b.serverTable(ctx, server, spec, b.recallBootDisk, edit)
}

func (b *backend) serverTable(ctx context.Context, server *Server, spec ServerSpec, readDisk bootDiskReader, edit *serverEdit) (fieldTable, error) {
	disk, err := readDisk(ctx, server, spec)
	if err != nil {
		return nil, err
	}
	names, err := b.readGroupNames(ctx, server, spec)
	if err != nil {
		return nil, err
	}
	return spec.fields(server, serverFacts{hasDetails: true, bootDisk: disk, groupNames: names}, edit), nil
}

// reconcileServer brings a server that was read with its details to the spec, and updates it. It
// shows only the writes that have succeeded, so after an error the call can be repeated with it.
func (b *backend) reconcileServer(ctx context.Context, server *Server, spec ServerSpec) (wrote bool, err error) {
	var edit serverEdit
	table, err := b.compareServer(ctx, server, spec, b.recallBootDisk, &edit)
	if err != nil {
		return false, err
	}
	asRead := server.clone()
	needsWrite, err := table.apply(server)
	if !needsWrite {
		return false, err
	}
	if !edit.update.IsZero() {
		if err := b.updateServer(ctx, server, edit.update); err != nil {
			*server = *asRead
			return false, err
		}
		wrote = true
	}
	if len(edit.addGroups) == 0 && !edit.addsAddresses {
		return wrote, nil
	}
	wroteNICs, err := b.completeNICs(ctx, server, spec, edit.addGroups, b.nicReaderOf)
	return wrote || wroteNICs, err
}

// completeNICs adds the spec's allowed addresses, and the given groups, to those of the server's
// NICs that the spec names. It updates the server.
func (b *backend) completeNICs(ctx context.Context, server *Server, spec ServerSpec, groups []string, readerOf func(NIC) nicReader) (wrote bool, err error) {
	groupIDs, _, err := b.resolveGroups(ctx, groups)
	if err != nil {
		return false, err
	}
	// Attaching a group to a server puts it on every NIC.
	mayAttach := !slices.ContainsFunc(server.NICs, func(nic NIC) bool { return !spec.usesNIC(nic) })
	for i, nic := range server.NICs {
		edit := nicEdit{
			read:         readerOf(nic),
			addAddresses: missing(nic.AllowedAddresses, spec.AllowedAddresses),
			addGroups:    missing(nic.SecurityGroupIDs, groupIDs),
		}
		if !spec.canComplete(nic) || len(edit.addAddresses)+len(edit.addGroups) == 0 {
			continue
		}
		edited, err := b.editServerNIC(ctx, nic, edit, mayAttach && len(edit.addAddresses) == 0)
		if errors.Is(err, ErrNicNotFound) || errors.Is(err, ErrServerNotFound) {
			return false, fmt.Errorf("%w: NIC %s has just gone", ErrNotReady, nic.ID)
		}
		if err != nil {
			return false, err
		}
		server.NICs[i].AllowedAddresses = slices.SortedFunc(slices.Values(slices.Concat(nic.AllowedAddresses, edit.addAddresses)), netip.Prefix.Compare)
		server.NICs[i].SecurityGroupIDs = sorted(slices.Concat(nic.SecurityGroupIDs, edit.addGroups))
		wrote = wrote || edited
	}
	return wrote, nil
}

// editServerNIC updates a NIC. One provider's role allows only that, and the other's only
// attaching a group to the server, so it does that instead if it must and may.
func (b *backend) editServerNIC(ctx context.Context, nic NIC, edit nicEdit, mayAttach bool) (wrote bool, err error) {
	update := func(ctx context.Context) (bool, error) {
		_, wrote, err := b.editAttachedNIC(ctx, &nic, edit)
		return wrote, err
	}
	if !mayAttach {
		return update(ctx)
	}
	wrote, isAllowed, err := engine.IfAllowed(ctx, update)
	if isAllowed {
		return wrote, err
	}
	for _, id := range edit.addGroups {
		attached, err := b.attachGroup(ctx, nic.ServerID, id)
		if err != nil {
			return false, err
		}
		wrote = wrote || attached
	}
	return wrote, nil
}

// readGroupNames returns the names of the server's groups by their IDs, or nil if the role does
// not allow listing them. It lists only if the names that it remembers do not satisfy the spec.
func (b *backend) readGroupNames(ctx context.Context, server *Server, spec ServerSpec) (map[string]string, error) {
	names := map[string]string{}
	for _, nic := range server.NICs {
		for _, id := range nic.SecurityGroupIDs {
			names[id] = b.rememberedGroupName(id)
		}
	}
	lacksNoName := len(spec.groupsLackingOn(server, names)) == len(spec.groupsLackingOn(server, nil))
	if lacksNoName {
		return names, nil
	}
	groups, isAllowed, err := b.listGroupsIfAllowed(ctx)
	if !isAllowed || err != nil {
		return nil, err
	}
	for _, group := range groups {
		names[group.ID] = group.Name
	}
	return names, nil
}
