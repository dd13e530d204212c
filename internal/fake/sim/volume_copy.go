package sim

import (
	"cmp"
	"slices"
)

// Relied on: a clone without a size has its source's. A volume from a snapshot or a volume inherits its
// class and encryption. One from a backup may have another class and key, and inherits no key.
//
// Observed: a volume from a backup gets the label src_backup_id.
//
// Specified: a volume reports that it is encrypted, and never its key.
//
// Assumed: a snapshot or a backup must be AVAILABLE, and the volume no smaller. From a snapshot, it is in
// the same zone, and another class or any encryptionParameters is 400. From an encrypted backup, absent
// encryptionParameters are 400, and from any backup incomplete ones.
//
// Left out: a clone may have any zone, size and class, and its source any state. Its encryptionParameters
// are ignored.

// The states that a backup causes.
const (
	statusBackingUp = "BACKING-UP"
	backupRestoring = "RESTORING"
	volumeRestoring = "RESTORING-BACKUP"
)

// volumeCopy is what snapshots and backups have in common.
type volumeCopy struct {
	resource
	// disk is the volume as it was when it was copied.
	disk
	description, status string
	volumeID            string
	// readers holds the volumes that were made from the copy. Some may have finished.
	readers []*volume
}

// copyRequest is the update of a snapshot or backup, and a part of its create.
type copyRequest struct {
	Name        *string    `json:"name"`
	Description *string    `json:"description"`
	Labels      LabelPatch `json:"labels"`
}

func (r copyRequest) check() error {
	return cmp.Or(checkName("name", r.Name), checkDescription(r.Description), r.Labels.check())
}

func (p *Project) newCopy(req copyRequest, of disk, volumeID string) volumeCopy {
	r := p.newRequestedResource(valueOr(req.Name, ""), req.Labels.apply(nil))
	p.copyIDs[r.id] = true
	return volumeCopy{resource: r, disk: of, description: valueOr(req.Description, ""), volumeID: volumeID}
}

// activity describes how the copy is being written or read, or returns "" if it is idle.
func (c *volumeCopy) activity() string {
	if c.status == statusCreating || c.status == statusBackingUp || c.status == backupRestoring {
		return c.status
	}
	i := slices.IndexFunc(c.readers, (*volume).isBeingCreated)
	if i >= 0 && !c.deleting {
		return "being read by volume " + c.readers[i].id
	}
	return ""
}

// isBusy reports whether the copy is being written or read.
func (c *volumeCopy) isBusy() bool { return c.activity() != "" }

// addReader records that v is being made from the copy. The copy stays AVAILABLE, so
// that other volumes can be made from it meanwhile.
func (c *volumeCopy) addReader(v *volume) {
	c.readers = append(slices.DeleteFunc(c.readers, func(r *volume) bool { return !r.isBeingCreated() }), v)
}

// checkAvailable refuses with 400, as most operations on copies declare no 409.
func (c *volumeCopy) checkAvailable(kind string) error {
	if c.status != statusAvailable {
		return invalid("%s %s is %s, and must be AVAILABLE", kind, c.id, c.status)
	}
	return nil
}

// passCopyThrough puts a snapshot or backup into a state for VolumeTime.
func (p *Project) passCopyThrough(c *volumeCopy, status string) {
	c.status = status
	c.updated = p.cloud.now
	p.cloud.scheduleStep(&c.resource, p.cloud.opts.VolumeTime, func() { c.status = statusAvailable })
}

// sourceDisk returns what a new volume inherits, and the defaults if it has no source
// in the model. The source has passed checkSource.
func (p *Project) sourceDisk(req VolumeRequest) (disk, error) {
	source := valueOr(req.Source, Source{})
	hasKey := req.Encryption != nil
	switch {
	case source.Type == SourceVolume:
		return p.volumes.byID[source.ID].disk, nil
	case source.Type == "", source.Type == SourceImage, !p.copyIDs[source.ID]:
		// Like an image, a snapshot or backup that this project never made is taken to exist.
		return disk{size: defaultVolumeSize, class: defaultPerformanceClass, bootable: source.Type == SourceImage, encrypted: hasKey}, nil
	}
	c, err := p.findCopy(source)
	if err != nil {
		return disk{}, err
	}
	if valueOr(req.Size, c.size) < c.size {
		return disk{}, invalid("size must be at least that of the %s, %d", source.Type, c.size)
	}
	d := c.disk
	if source.Type == sourceSnapshot {
		err = req.checkFromSnapshot(d)
	} else {
		err = req.checkFromBackup(d)
		d.encrypted = hasKey
	}
	return d, cmp.Or(err, c.checkAvailable(source.Type))
}

// checkFromSnapshot refuses a volume that would not have its snapshot's zone, class and key.
func (r VolumeRequest) checkFromSnapshot(from disk) error {
	switch {
	case r.AvailabilityZone != from.zone:
		return invalid("availabilityZone must be that of the snapshot, %s", from.zone)
	case valueOr(r.PerformanceClass, from.class) != from.class:
		return invalid("performanceClass must be that of the snapshot, %s", from.class)
	case r.Encryption != nil:
		return invalid("encryptionParameters cannot be set for a volume from a snapshot")
	}
	return nil
}

// checkFromBackup requires a key if the backup is encrypted, since a backup does not pass its own on.
func (r VolumeRequest) checkFromBackup(from disk) error {
	if r.Encryption == nil && !from.encrypted {
		return nil
	}
	for _, field := range []string{"kekKeyId", "kekKeyringId", "kekKeyVersion", "serviceAccount"} {
		if r.Encryption[field] == nil {
			return invalid("encryptionParameters.%s is required to restore this backup", field)
		}
	}
	return nil
}

func (p *Project) findCopy(source Source) (*volumeCopy, error) {
	if source.Type == sourceSnapshot {
		return viewOne(&p.snapshots, source.ID, func(s *snapshot) *volumeCopy { return &s.volumeCopy })
	}
	return viewOne(&p.backups, source.ID, func(b *backup) *volumeCopy { return &b.volumeCopy })
}
