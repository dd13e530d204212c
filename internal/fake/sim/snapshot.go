package sim

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Assumed: a volume with snapshots refuses a delete with 409, and outlives its server. With cascade=true
// they are deleted with it. Deleting a snapshot that is being written or read is 400.

// Snapshot is a volume's snapshot on the wire.
type Snapshot struct {
	ID               string    `json:"id"`
	Name             string    `json:"name,omitempty"`
	Description      string    `json:"description,omitempty"`
	Labels           Labels    `json:"labels,omitempty"`
	Status           string    `json:"status"`
	AvailabilityZone string    `json:"availabilityZone"`
	Size             int       `json:"size"`
	VolumeID         string    `json:"volumeId"`
	CreatedAt        time.Time `json:"createdAt"`
	UpdatedAt        time.Time `json:"updatedAt"`
}

type snapshotRequest struct {
	copyRequest
	VolumeID string `json:"volumeId"`
}

// snapshot depends on its volume, which cannot be deleted without it.
type snapshot struct {
	volumeCopy
	volume *volume
}

func (p *Project) createSnapshot(req snapshotRequest) (Snapshot, error) {
	v, err := p.liveVolume(req.VolumeID)
	if err := cmp.Or(req.check(), err); err != nil {
		return Snapshot{}, err
	}
	if err := cmp.Or(v.checkIdle(), p.checkQuota(http.StatusRequestEntityTooLarge, quotaDemand{QuotaSnapshots: 1})); err != nil {
		return Snapshot{}, err
	}
	s := &snapshot{volumeCopy: p.newCopy(req.copyRequest, v.disk, v.id), volume: v}
	v.snapshots = append(v.snapshots, s)
	p.snapshots.add(s)
	p.usage[QuotaSnapshots]++
	p.passCopyThrough(&s.volumeCopy, statusCreating)
	return p.viewSnapshot(s), nil
}

func (p *Project) updateSnapshot(id string, req copyRequest) (Snapshot, error) {
	s, err := p.snapshots.get(id)
	if err := cmp.Or(err, req.check()); err != nil {
		return Snapshot{}, err
	}
	assign(&s.description, req.Description)
	p.snapshots.edit(s, req.Name, req.Labels, p.cloud.now)
	return p.viewSnapshot(s), nil
}

func (p *Project) deleteSnapshot(id string) error {
	s, err := p.snapshots.get(id)
	if err != nil {
		return err
	}
	if s.isBusy() && !p.cloud.direct {
		return invalid("snapshot %s is %s and cannot be deleted", id, s.activity())
	}
	p.startSnapshotDelete(s)
	return nil
}

func (p *Project) startSnapshotDelete(s *snapshot) {
	if p.cloud.beginDelete(&s.resource) {
		s.status = statusDeleting
		p.cloud.scheduleStep(&s.resource, p.cloud.opts.VolumeTime, func() {
			s.volume.snapshots = without(s.volume.snapshots, s)
			p.snapshots.remove(s)
			p.usage[QuotaSnapshots]--
		})
	}
}

// deleteSnapshotsOf prepares a volume's deletion. Without cascade it refuses if there are snapshots.
func (p *Project) deleteSnapshotsOf(v *volume, cascade bool) error {
	if len(v.snapshots) > 0 && !cascade && !v.deleting {
		return p.refuseVolumeDelete("volume %s has snapshots", v.id)
	}
	if slices.ContainsFunc(v.snapshots, (*snapshot).isBusy) && !p.cloud.direct {
		return p.refuseVolumeDelete("volume %s has a snapshot that cannot be deleted yet", v.id)
	}
	for _, s := range v.snapshots {
		// Each delete has a progress of its own, since it can succeed where the volume's fails.
		restore := p.cloud.actFor(&trackedRequest{project: p, progress: &progress{}})
		p.startSnapshotDelete(s)
		restore()
	}
	return nil
}

func (p *Project) viewSnapshot(s *snapshot) Snapshot { return p.viewCopy(&s.volumeCopy) }

func (p *Project) viewCopy(s *volumeCopy) Snapshot {
	return Snapshot{
		ID: s.id, Name: s.name, Description: s.description, Labels: s.labels, Status: s.status,
		AvailabilityZone: s.zone, Size: s.size, VolumeID: s.volumeID,
		CreatedAt: p.cloud.timestamp(s.created), UpdatedAt: p.cloud.timestamp(s.updated),
	}
}

func (s *snapshot) describe(_ *Project, e *Entry) {
	addDetail(e, Compared, "status", s.status)
	addDetail(e, Compared, "gigabytes", s.size)
	addDetail(e, Compared, "volume", s.volumeID)
}

func (s *snapshot) fillFact(f *Fact) bool {
	f.Uses = []string{s.volumeID}
	f.Settings = s.description
	return true
}
