package stackit

import (
	"cmp"
	"context"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// A bootDisk is what only a server's boot volume reports. Its zero fields are not known.
type bootDisk struct {
	// source is the ID of the image, or of what else the volume was made from.
	source string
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

func (s ServerSpec) makesBootVolume() bool { return s.ImageID != "" && !s.BootVolume.Ephemeral }

func (d bootDisk) compareImage(server *Server, spec ServerSpec) comparison {
	return compareReported(cmp.Or(server.ImageID, d.source), spec.ImageID)
}

func (d bootDisk) compareSize(server *Server, spec ServerSpec) comparison {
	isComparable := d.sizeGB != 0 || server.hasEphemeralDisk()
	return compareValue(d.sizeGB, spec.BootVolume.SizeGB).onlyIf(isComparable && spec.makesBootVolume())
}

func (d bootDisk) compareClass(server *Server, spec ServerSpec) comparison {
	isComparable := d.class != "" || server.hasEphemeralDisk()
	return compareValue(d.class, spec.BootVolume.PerformanceClass).onlyIf(isComparable && spec.makesBootVolume())
}

func (s *Server) hasEphemeralDisk() bool {
	return s.hasRun() && s.BootVolumeID == "" && s.ImageID != ""
}

// readBootDisk returns what is needed to compare the server's boot volume with the spec, as far as
// the role allows. It reads the volume once, and again only to confirm another size, as that can grow.
func (b *backend) readBootDisk(ctx context.Context, server *Server, spec ServerSpec) (bootDisk, error) {
	if server.BootVolumeID == "" || !spec.makesBootVolume() {
		return bootDisk{}, nil
	}
	key := b.servers.Scope.Ref(server.ID)
	disk, isRemembered := b.shared.bootDisks.Get(key)
	needsImage := !isRemembered && server.ImageID == ""
	needsSize := spec.BootVolume.SizeGB != 0 && spec.BootVolume.SizeGB != disk.sizeGB
	needsClass := spec.BootVolume.PerformanceClass != "" && disk.class == ""
	if !needsImage && !needsSize && !needsClass {
		return disk, nil
	}

	volume, isAllowed, err := engine.IfStillAllowed(ctx, &b.mayReadVolumes, func(ctx context.Context) (*Volume, error) {
		return b.volumes.Get(ctx, server.BootVolumeID)
	})
	if !isAllowed || err != nil {
		// A volume may be too new to be read. Its size may have changed since it last was.
		disk.sizeGB = 0
		return disk, b.volumes.IgnoreNotFound(err)
	}
	disk = bootDisk{source: volume.SourceID, sizeGB: volume.SizeGB, class: volume.PerformanceClass}
	if volume.summary().Changing {
		disk.sizeGB = 0 // It may be growing.
	}
	b.shared.bootDisks.Set(key, disk)
	return disk, nil
}
