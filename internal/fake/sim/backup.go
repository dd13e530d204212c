package sim

import (
	"cmp"
	"net/http"
)

// Specified: a backup's source is BACKING-UP meanwhile. A backup is restored only to its own volume, which
// must be detached.
//
// Relied on: a backup outlives its source.
//
// Assumed: deleting one that is being written or read is 400, except with force=true.

// Backup is a volume's backup on the wire. It has every field of a snapshot.
type Backup struct {
	Snapshot
	SnapshotID string `json:"snapshotId,omitempty"`
	Encrypted  bool   `json:"encrypted"`
}

type backupRequest struct {
	copyRequest
	Source Source `json:"source"`
}

// backup outlives the volume and the snapshot that it was made from.
type backup struct {
	volumeCopy
	snapshotID string
}

func (p *Project) createBackup(req backupRequest) (Backup, error) {
	if err := req.check(); err != nil {
		return Backup{}, err
	}
	switch req.Source.Type {
	case SourceVolume:
		return p.backUpVolume(req)
	case sourceSnapshot:
		return p.backUpSnapshot(req)
	}
	return Backup{}, invalid("source.type %q is not valid", req.Source.Type)
}

func (p *Project) backUpVolume(req backupRequest) (Backup, error) {
	v, err := p.liveVolume(req.Source.ID)
	if err != nil {
		return Backup{}, err
	}
	if err := v.checkIdle(); err != nil {
		return Backup{}, invalid("%v", err) // the operation declares no 409
	}
	if err := p.checkBackupQuota(v.size); err != nil {
		return Backup{}, err
	}
	p.passThrough(v, statusBackingUp, func() {})
	return p.addBackup(&backup{volumeCopy: p.newCopy(req.copyRequest, v.disk, v.id)}), nil
}

func (p *Project) backUpSnapshot(req backupRequest) (Backup, error) {
	s, err := p.snapshots.get(req.Source.ID)
	if err != nil {
		return Backup{}, err
	}
	if err := cmp.Or(s.checkAvailable(sourceSnapshot), p.checkBackupQuota(s.size)); err != nil {
		return Backup{}, err
	}
	p.passCopyThrough(&s.volumeCopy, statusBackingUp)
	return p.addBackup(&backup{volumeCopy: p.newCopy(req.copyRequest, s.disk, s.volumeID), snapshotID: s.id}), nil
}

func (p *Project) checkBackupQuota(size int) error {
	return p.checkQuota(http.StatusRequestEntityTooLarge, quotaDemand{QuotaBackups: 1, QuotaBackupGigabytes: size})
}

func (p *Project) addBackup(b *backup) Backup {
	p.backups.add(b)
	p.usage[QuotaBackups]++
	p.usage[QuotaBackupGigabytes] += b.size
	p.passCopyThrough(&b.volumeCopy, statusCreating)
	return p.viewBackup(b)
}

func (p *Project) updateBackup(id string, req copyRequest) (Backup, error) {
	b, err := p.backups.get(id)
	if err := cmp.Or(err, req.check()); err != nil {
		return Backup{}, err
	}
	assign(&b.description, req.Description)
	p.backups.edit(b, req.Name, req.Labels, p.cloud.now)
	return p.viewBackup(b), nil
}

// restoreBackup writes a backup over the volume that it was made from.
func (p *Project) restoreBackup(id string) error {
	b, err := p.backups.get(id)
	if err != nil {
		return err
	}
	v, err := p.liveVolume(b.volumeID)
	if err := cmp.Or(b.checkAvailable(sourceBackup), err); err != nil {
		return err
	}
	if v.server != nil || v.status != statusAvailable {
		return invalid("volume %s must be detached and AVAILABLE", v.id)
	}
	p.passCopyThrough(&b.volumeCopy, backupRestoring)
	p.passThrough(v, volumeRestoring, func() {})
	return nil
}

func (p *Project) deleteBackup(id string, force bool) error {
	b, err := p.backups.get(id)
	if err != nil {
		return err
	}
	if b.isBusy() && !force {
		return invalid("backup %s is %s and cannot be deleted without force", id, b.activity())
	}
	if p.cloud.beginDelete(&b.resource) {
		b.status = statusDeleting
		p.cloud.scheduleStep(&b.resource, p.cloud.opts.VolumeTime, func() {
			p.backups.remove(b)
			p.usage[QuotaBackups]--
			p.usage[QuotaBackupGigabytes] -= b.size
		})
	}
	return nil
}

func (p *Project) viewBackup(b *backup) Backup {
	return Backup{Snapshot: p.viewCopy(&b.volumeCopy), SnapshotID: b.snapshotID, Encrypted: b.encrypted}
}

func (b *backup) describe(_ *Project, e *Entry) {
	addDetail(e, Compared, "status", b.status)
	addDetail(e, Compared, "gigabytes", b.size)
	addDetail(e, Compared, "volume", b.volumeID)
	addDetail(e, Compared, "snapshot", b.snapshotID)
}

func (b *backup) fillFact(f *Fact) bool {
	f.Settings = b.description
	return true
}
