package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Sizes are in gigabytes.
const (
	maxVolumeSize     = 16000
	defaultVolumeSize = 20

	defaultPerformanceClass = "storage_premium_perf1"
)

// The states that only volumes have.
const (
	statusAttached  = "ATTACHED"
	statusAttaching = "ATTACHING"
	statusReserved  = "RESERVED"
	statusDetaching = "DETACHING"
	volumeResizing  = "RESIZING"
)

// Volume is a volume on the wire.
type Volume struct {
	ID               string    `json:"id"`
	Name             string    `json:"name,omitempty"`
	Description      string    `json:"description,omitempty"`
	Labels           Labels    `json:"labels,omitempty"`
	Status           string    `json:"status"`
	AvailabilityZone string    `json:"availabilityZone"`
	Size             int       `json:"size"`
	PerformanceClass string    `json:"performanceClass"`
	Bootable         bool      `json:"bootable"`
	Encrypted        bool      `json:"encrypted"`
	Source           *Source   `json:"source,omitempty"`
	ServerID         string    `json:"serverId,omitempty"`
	CreatedAt        time.Time `json:"createdAt"`
	UpdatedAt        time.Time `json:"updatedAt"`

	ImageConfig map[string]json.RawMessage `json:"imageConfig,omitempty"`
}

// Source is what a volume is made from.
type Source struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// The types of [Source].
const (
	SourceImage    = "image"
	SourceVolume   = "volume"
	sourceSnapshot = "snapshot"
	sourceBackup   = "backup"
)

// VolumeRequest is the body of a volume's create or update. An update changes
// only the name, description, labels, image settings and whether the volume is bootable.
type VolumeRequest struct {
	Name             *string    `json:"name"`
	Description      *string    `json:"description"`
	Labels           LabelPatch `json:"labels"`
	Bootable         *bool      `json:"bootable"`
	AvailabilityZone string     `json:"availabilityZone"`
	Size             *int       `json:"size"`
	PerformanceClass *string    `json:"performanceClass"`
	Source           *Source    `json:"source"`
	// ImageConfig is for an update only, which merges it. Null removes a setting.
	ImageConfig map[string]*json.RawMessage `json:"imageConfig"`
	// Encryption names a key, which is not looked up and never comes back.
	Encryption map[string]*json.RawMessage `json:"encryptionParameters"`
}

func (r VolumeRequest) check() error {
	return cmp.Or(checkName("name", r.Name), checkDescription(r.Description), r.Labels.check(),
		checkName("performanceClass", r.PerformanceClass), checkSize("size", r.Size))
}

func checkSize(field string, size *int) error {
	if size != nil && (*size < 1 || *size > maxVolumeSize) {
		return invalid("%s must be from 1 to %d", field, maxVolumeSize)
	}
	return nil
}

// disk is what a volume passes on to its snapshots, backups and clones.
type disk struct {
	zone, class         string
	size                int
	bootable, encrypted bool
}

type volume struct {
	resource
	disk
	description, status string
	snapshots           []*snapshot
	source              *Source
	imageConfig         map[string]json.RawMessage
	// server is the server that the volume is attached to. It may be a deleted
	// server, until ReleaseLag has passed.
	server *server
	// deleteWithServer is for a data volume. A boot volume's setting is kept by its server.
	deleteWithServer bool
	// reservedUntil is the middle of its latest attach.
	reservedUntil time.Time
	// quotaSize is what counts against the quota. A resize raises it before the size.
	quotaSize int
	// busy is set during an operation. That was cancelled if the epoch is no longer busyEpoch.
	busy      bool
	busyEpoch uint64
}

// CreateVolume makes an unattached volume.
func (p *Project) CreateVolume(req VolumeRequest) (Volume, error) {
	if err := cmp.Or(req.check(), p.checkZone(req.AvailabilityZone), p.checkSource(req.Source)); err != nil {
		return Volume{}, err
	}
	d, err := p.sourceDisk(req)
	if err != nil {
		return Volume{}, err
	}
	d.zone = req.AvailabilityZone
	assign(&d.size, req.Size)
	assign(&d.class, req.PerformanceClass)
	assign(&d.bootable, req.Bootable)
	if err := p.checkQuota(http.StatusRequestEntityTooLarge, quotaDemand{QuotaVolumes: 1, QuotaGigabytes: d.size}); err != nil {
		return Volume{}, err
	}
	labels := req.Labels.apply(nil)
	if req.Source != nil && req.Source.Type == sourceBackup {
		labels[backupLabel] = req.Source.ID
	}
	v := &volume{
		resource:    p.newRequestedResource(valueOr(req.Name, ""), labels),
		description: valueOr(req.Description, ""), status: statusCreating, disk: d, source: req.Source,
	}
	p.addVolume(v)
	s := req.Source
	if s != nil && (s.Type == sourceSnapshot || s.Type == sourceBackup) {
		c, err := p.findCopy(*s)
		if err == nil {
			c.addReader(v)
		}
	}
	p.cloud.scheduleStep(&v.resource, p.cloud.opts.VolumeTime, func() { v.status = statusAvailable })
	return p.viewVolume(v), nil
}

func (p *Project) checkSource(source *Source) error {
	if source == nil {
		return nil
	}
	if !isUUID(source.ID) {
		return invalid("source.id: invalid uuid")
	}
	switch source.Type {
	case SourceImage:
		return p.checkImage(source.ID)
	case SourceVolume:
		_, err := p.liveVolume(source.ID)
		return err
	case sourceSnapshot, sourceBackup:
	default:
		return invalid("source.type %q is not valid", source.Type)
	}
	return nil
}

func (p *Project) addVolume(v *volume) {
	p.volumes.add(v)
	p.usage[QuotaVolumes]++
	v.quotaSize = v.size
	p.usage[QuotaGigabytes] += v.quotaSize
}

// liveVolume looks up a volume, and treats a DELETED one as not found.
func (p *Project) liveVolume(id string) (*volume, error) {
	v, err := p.volumes.get(id)
	if err == nil && v.status == statusDeleted {
		return nil, notFound(p.volumes.kind)
	}
	return v, err
}

func (p *Project) attachableVolume(id string) (*volume, error) {
	v, err := p.liveVolume(id)
	switch {
	case err != nil:
		return nil, err
	case v.server != nil:
		return nil, conflict("volume %s is in use by server %s", id, v.server.id)
	case v.status != statusAvailable:
		return nil, conflict("volume %s is %s and cannot be attached", id, v.status)
	}
	return v, nil
}

func (p *Project) updateVolume(id string, req VolumeRequest) (Volume, error) {
	v, err := p.liveVolume(id)
	if err := cmp.Or(err, req.check()); err != nil {
		return Volume{}, err
	}
	assign(&v.description, req.Description)
	assign(&v.bootable, req.Bootable)
	v.imageConfig = merge(v.imageConfig, req.ImageConfig)
	p.volumes.edit(v, req.Name, req.Labels, p.cloud.now)
	return p.viewVolume(v), nil
}

// isBusy reports whether an operation on the volume has yet to end. A state that a
// test has set does not count, so that the volume can still be cleaned up.
func (v *volume) isBusy() bool { return v.busy && v.busyEpoch == v.epoch }

// isBeingCreated reports whether the volume's create has neither ended nor been cancelled.
func (v *volume) isBeingCreated() bool { return v.status == statusCreating && v.epoch == 0 }

// checkIdle returns a conflict unless the volume is AVAILABLE or ATTACHED.
func (v *volume) checkIdle() error {
	if v.status != statusAvailable && v.status != statusAttached {
		return conflict("volume %s is %s, and must be AVAILABLE or ATTACHED", v.id, v.status)
	}
	return nil
}

// passThrough puts a volume into a state for VolumeTime, and then calls end.
func (p *Project) passThrough(v *volume, status string, end func()) {
	v.status = status
	v.updated = p.cloud.now
	v.busy = true
	v.busyEpoch = v.epoch
	p.cloud.scheduleStep(&v.resource, p.cloud.opts.VolumeTime, func() {
		v.status = statusAvailable
		v.busy = false
		end()
	})
}

type resizeRequest struct {
	Size int `json:"size"`
}

func (p *Project) resizeVolume(id string, size int) error {
	v, err := p.liveVolume(id)
	if err := cmp.Or(err, checkSize("size", &size)); err != nil {
		return err
	}
	if size <= v.size {
		return invalid("size must be larger than the current size, %d", v.size)
	}
	// Unlike a create, a resize declares no 413.
	if err := cmp.Or(v.checkIdle(), p.checkQuota(http.StatusForbidden, quotaDemand{QuotaGigabytes: size - v.quotaSize})); err != nil {
		return err
	}
	p.usage[QuotaGigabytes] += size - v.quotaSize
	v.quotaSize = size
	p.passThrough(v, volumeResizing, func() { v.size = size })
	return nil
}

func (p *Project) deleteVolume(id string, cascade bool) error {
	return p.startVolumeDelete(id, cascade, p.removeVolume)
}

// startVolumeDelete makes a volume DELETING, and calls end after VolumeTime. With
// cascade its snapshots are deleted too.
func (p *Project) startVolumeDelete(id string, cascade bool, end func(*volume)) error {
	v, err := p.liveVolume(id)
	if err != nil {
		return err
	}
	if v.server != nil {
		return p.refuseVolumeDelete("volume %s is in use by server %s", id, v.server.id)
	}
	if v.isBusy() && !p.cloud.direct {
		return p.refuseVolumeDelete("volume %s is %s and cannot be deleted", id, v.status)
	}
	if err := p.deleteSnapshotsOf(v, cascade); err != nil {
		return err
	}
	if p.cloud.beginDelete(&v.resource) {
		v.status = statusDeleting
		p.cloud.scheduleStep(&v.resource, p.cloud.opts.VolumeTime, func() { end(v) })
	}
	return nil
}

// refuseVolumeDelete returns the error for a delete that a volume's state or snapshots block.
func (p *Project) refuseVolumeDelete(format string, args ...any) error {
	if p.cloud.opts.Assume.BlockedVolumeDeleteIsInvalid && !p.cloud.direct {
		return invalid("Invalid volume: Volume status must be available or error, and it must have no attachments or snapshots.")
	}
	return conflict(format, args...)
}

func (p *Project) removeVolume(v *volume) {
	v.cancelSteps()
	v.status = statusDeleted
	p.usage[QuotaVolumes]--
	p.usage[QuotaGigabytes] -= v.quotaSize
	p.cloud.schedule(p.cloud.opts.DeletedLag, func() { p.volumes.remove(v) })
}

func (p *Project) viewVolume(v *volume) Volume {
	view := Volume{
		ID: v.id, Name: v.name, Description: v.description, Labels: v.labels, Status: v.status,
		AvailabilityZone: v.zone, Size: v.size, PerformanceClass: v.class, Bootable: v.bootable, Encrypted: v.encrypted, Source: v.source,
		CreatedAt: p.cloud.timestamp(v.created), UpdatedAt: p.cloud.timestamp(v.updated), ImageConfig: v.imageConfig,
	}
	if p.isReserved(v) {
		view.Status = statusReserved
		return view
	}
	// The CSI driver takes serverId as proof that an attach has finished.
	if v.server != nil && v.status != statusAttaching {
		view.ServerID = v.server.id
		if v.status == statusAvailable {
			view.Status = statusAttached
		}
	}
	return view
}

func (v *volume) describe(p *Project, e *Entry) {
	addDetail(e, Compared, "status", p.viewVolume(v).Status)
	addDetail(e, Compared, "gigabytes", v.size)
	addDetail(e, Compared, "zone", v.zone)
	addDetail(e, Compared, "class", v.class)
	addDetail(e, Compared, "encrypted", v.encrypted)
	addDetail(e, Compared, "server", e.Holder)
}

func (v *volume) fillFact(f *Fact) bool {
	s := v.server
	if s != nil {
		f.Holder = s.id
		f.Deleting = s.deleting && v.goesWithServer() && len(v.snapshots) == 0
	}
	f.Settings = fmt.Sprint(v.description, v.bootable, v.quotaSize, v.goesWithServer(), v.status == statusDetaching)
	f.Failed = strings.HasPrefix(v.status, statusError)
	return v.status != statusDeleted
}
