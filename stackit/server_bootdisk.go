package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// A bootDisk is what only a server's boot volume reports. Its zero fields are not known.
type bootDisk struct {
	// source is the ID of the image, or of what else the volume was made from.
	source string
	// sizeGB is a lower bound once it is remembered, as a volume can only grow.
	sizeGB int
	class  string
}

// bootDiskOf returns the boot volume that a create with this spec makes.
func bootDiskOf(spec ServerSpec) bootDisk {
	return bootDisk{
		source: spec.ImageID,
		sizeGB: cmp.Or(spec.BootVolume.SizeGB, defaultBootVolumeGB),
		class:  spec.BootVolume.PerformanceClass,
	}
}

func bootDiskIn(volume *Volume) bootDisk {
	disk := bootDisk{source: volume.SourceID, sizeGB: volume.SizeGB, class: volume.PerformanceClass}
	if volume.summary().Changing {
		disk.sizeGB = 0 // It may be growing.
	}
	return disk
}

func (b BootVolume) hasSizeOrClass() bool { return b.SizeGB != 0 || b.PerformanceClass != "" }

func (s ServerSpec) makesBootVolume() bool { return s.ImageID != "" && !s.BootVolume.Ephemeral }

func (d bootDisk) compareImage(server *Server, spec ServerSpec) comparison {
	return compareReported(cmp.Or(server.ImageID, d.source), spec.ImageID)
}

func (d bootDisk) compareSize(server *Server, spec ServerSpec) comparison {
	isComparable := d.sizeGB != 0 || server.hasEphemeralDisk()
	return compareValue(d.sizeGB, spec.BootVolume.SizeGB).onlyIf(isComparable)
}

func (d bootDisk) compareClass(server *Server, spec ServerSpec) comparison {
	isComparable := d.class != "" || server.hasEphemeralDisk()
	return compareValue(d.class, spec.BootVolume.PerformanceClass).onlyIf(isComparable)
}

// fields compares the parts of a spec that only the boot volume reports.
func (d bootDisk) fields(server *Server, spec ServerSpec) fieldTable {
	return fieldTable{
		mustMatch("ImageID", d.compareImage(server, spec)),
		mustMatch("BootVolume.SizeGB", d.compareSize(server, spec)),
		mustMatch("BootVolume.PerformanceClass", d.compareClass(server, spec)),
	}
}

func (s *Server) hasEphemeralDisk() bool {
	return s.hasRun() && s.BootVolumeID == "" && s.ImageID != ""
}

// A bootDiskReader returns what is needed to compare a server's boot volume with the spec, as far as
// the role allows.
type bootDiskReader func(context.Context, *Server, ServerSpec) (bootDisk, error)

// recallBootDisk is a bootDiskReader that reads the volume only for what is not remembered, and to
// confirm another size.
func (b *backend) recallBootDisk(ctx context.Context, server *Server, spec ServerSpec) (bootDisk, error) {
	disk, isRemembered := b.shared.bootDisks.Get(b.servers.Scope.Ref(server.ID))
	needsImage := spec.ImageID != "" && server.ImageID == "" && !isRemembered
	needsSize := spec.BootVolume.SizeGB != 0 && spec.BootVolume.SizeGB != disk.sizeGB
	needsClass := spec.BootVolume.PerformanceClass != "" && disk.class == ""
	if needsImage || needsSize || needsClass {
		return b.readBootDisk(ctx, server, spec)
	}
	return disk, nil
}

// readBootDisk is a bootDiskReader that reads the volume whenever the spec says something about it.
func (b *backend) readBootDisk(ctx context.Context, server *Server, spec ServerSpec) (bootDisk, error) {
	if server.BootVolumeID == "" || spec.ImageID == "" && !spec.BootVolume.hasSizeOrClass() {
		return bootDisk{}, nil
	}
	key := b.servers.Scope.Ref(server.ID)
	volume, err := b.readVolumeIfAllowed(ctx, server.BootVolumeID)
	if volume != nil {
		disk := bootDiskIn(volume)
		b.shared.bootDisks.Set(key, disk)
		return disk, nil
	}
	remembered, _ := b.shared.bootDisks.Get(key)
	if remembered.sizeGB < spec.BootVolume.SizeGB {
		remembered.sizeGB = 0 // It may have grown since.
	}
	return remembered, err
}

// checkGivenBootVolume returns ErrInvalid if the volume that a new server is to boot from is not
// as the spec says. Otherwise the create would succeed, and only the next Ensure would tell.
// It is no ErrSpecMismatch, whose callers count on getting a server.
func (b *backend) checkGivenBootVolume(ctx context.Context, spec ServerSpec) error {
	if spec.BootVolume.VolumeID == "" || !spec.BootVolume.hasSizeOrClass() {
		return nil
	}
	volume, err := b.readVolumeIfAllowed(ctx, spec.BootVolume.VolumeID)
	if volume == nil {
		return err
	}
	err = bootDiskIn(volume).fields(&Server{}, spec).mismatch(volume)
	if errors.Is(err, ErrSpecMismatch) {
		return fmt.Errorf("%w: %s", ErrInvalid, err.Error())
	}
	return err
}

// readVolumeIfAllowed returns nil if the role forbids the read, or if the volume is too new to be read.
func (b *backend) readVolumeIfAllowed(ctx context.Context, id string) (*Volume, error) {
	volume, _, err := engine.IfStillAllowed(ctx, &b.mayReadVolumes, func(ctx context.Context) (*Volume, error) {
		return b.volumes.Get(ctx, id)
	})
	return volume, b.volumes.IgnoreNotFound(err)
}
