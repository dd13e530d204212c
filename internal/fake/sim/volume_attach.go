package sim

import (
	"cmp"
	"net/http"
)

// Each operation takes VolumeTime.
//
// Relied on: an attach needs an AVAILABLE volume, which has a serverId only once it is ATTACHED, and keeps
// that while DETACHING. A full server refuses an attach with 403 "maximum allowed number of disk devices".
//
// Specified: a data volume is deleted with its server if its attachment has deleteOnTermination. A resize
// must grow the volume, which may be attached.
//
// Assumed: a server takes 26 disks. An attach to a booting, failed or deleting server is 409. Detaching a
// boot volume is 400, and a volume that is not attached 404. A volume is RESIZING with its old size, and
// uses the quota at once. One that is being attached, detached, resized, backed up or restored refuses
// another of these, a snapshot and a delete.

// maxDisks is how many disks a server can have, counting the one that it boots from.
const maxDisks = 26

// Attachment is a volume's attachment to a server, on the wire.
type Attachment struct {
	ServerID            string `json:"serverId"`
	VolumeID            string `json:"volumeId"`
	DeleteOnTermination bool   `json:"deleteOnTermination"`
}

type attachmentRequest struct {
	DeleteOnTermination *bool `json:"deleteOnTermination"`
}

// addVolumeToServer serves the one write whose body is optional.
func addVolumeToServer(r *request) (any, error) {
	if len(r.body) == 0 {
		return r.project.AttachVolume(r.id, r.other, false)
	}
	return withBody(func(r *request, body attachmentRequest) (any, error) {
		return r.project.AttachVolume(r.id, r.other, valueOr(body.DeleteOnTermination, false))
	})(r)
}

// AttachVolume makes a volume ATTACHING, and ATTACHED after VolumeTime.
func (p *Project) AttachVolume(serverID, volumeID string, deleteOnTermination bool) (Attachment, error) {
	s, serverErr := p.liveServer(serverID)
	v, err := p.attachableVolume(volumeID)
	if err := cmp.Or(serverErr, err); err != nil {
		return Attachment{}, err
	}
	switch {
	case s.deleting || s.status == statusCreating || s.status == statusError:
		return Attachment{}, conflict("cannot attach a volume while server %s is %s", s.id, s.status)
	case s.diskCount() >= maxDisks:
		return Attachment{}, newAPIError(http.StatusForbidden, "server %s has the maximum allowed number of disk devices (%d)", s.id, maxDisks)
	}
	s.volumes = with(s.volumes, v)
	v.server = s
	v.deleteWithServer = deleteOnTermination
	v.reservedUntil = p.cloud.now.Add(p.cloud.opts.VolumeTime / 2)
	p.passThrough(v, statusAttaching, func() {})
	return viewAttachment(v), nil
}

// isReserved reports whether a volume shows as RESERVED, and hides its server.
func (p *Project) isReserved(v *volume) bool {
	if !p.cloud.opts.Assume.ReserveVolumes || v.server == nil {
		return false
	}
	if v.status == statusAttaching {
		return p.cloud.now.Before(v.reservedUntil)
	}
	return v.status == statusAvailable && v.server.status == statusDeallocated
}

func (s *server) diskCount() int {
	if s.ephemeral {
		return len(s.volumes) + 1
	}
	return len(s.volumes)
}

func (v *volume) isBootDisk() bool {
	return v.server != nil && !v.server.ephemeral && v.server.volumes[0] == v
}

// goesWithServer reports whether the volume is to be deleted with its server.
func (v *volume) goesWithServer() bool {
	if v.isBootDisk() {
		return v.server.deleteBootDisk
	}
	return v.deleteWithServer
}

// isDeletedWithServer reports whether the cloud will in fact delete the volume with its server.
func (p *Project) isDeletedWithServer(v *volume) bool {
	isKept := p.cloud.opts.Assume.KeepBootVolumes && v.isBootDisk() && !v.internal
	return v.goesWithServer() && len(v.snapshots) == 0 && !isKept
}

func (p *Project) attachedVolume(serverID, volumeID string) (*volume, error) {
	s, serverErr := p.liveServer(serverID)
	v, err := p.liveVolume(volumeID)
	if err := cmp.Or(serverErr, err); err != nil {
		return nil, err
	}
	if v.server != s {
		return nil, newAPIError(http.StatusNotFound, "volume %s is not attached to server %s", v.id, s.id)
	}
	return v, nil
}

func (p *Project) listAttachments(serverID string) ([]Attachment, error) {
	s, err := p.liveServer(serverID)
	if err != nil {
		return nil, err
	}
	return mapSlice(s.volumes, viewAttachment), nil
}

func (p *Project) getAttachment(serverID, volumeID string) (Attachment, error) {
	v, err := p.attachedVolume(serverID, volumeID)
	if err != nil {
		return Attachment{}, err
	}
	return viewAttachment(v), nil
}

func (p *Project) updateAttachment(serverID, volumeID string, req attachmentRequest) (Attachment, error) {
	v, err := p.attachedVolume(serverID, volumeID)
	if err != nil {
		return Attachment{}, err
	}
	if v.isBootDisk() {
		assign(&v.server.deleteBootDisk, req.DeleteOnTermination)
	} else {
		assign(&v.deleteWithServer, req.DeleteOnTermination)
	}
	return viewAttachment(v), nil
}

func (p *Project) detachVolume(serverID, volumeID string) error {
	v, err := p.attachedVolume(serverID, volumeID)
	if err != nil {
		return err
	}
	s := v.server
	switch {
	case v.isBootDisk():
		return invalid("volume %s is the boot volume of server %s and cannot be detached", v.id, s.id)
	case s.deleting || s.status == statusCreating:
		return conflict("cannot detach a volume while server %s is %s", s.id, s.status)
	case v.isBusy():
		return conflict("volume %s is %s and cannot be detached", v.id, v.status)
	}
	p.passThrough(v, statusDetaching, func() {
		s.volumes = without(s.volumes, v)
		v.server = nil
		v.deleteWithServer = false
	})
	return nil
}

// releaseVolumes detaches a deleted server's volumes, and deletes those that are
// marked for deletion with it. A volume that has snapshots stays.
func (p *Project) releaseVolumes(s *server) {
	for _, v := range s.volumes {
		remove := p.isDeletedWithServer(v)
		v.server = nil
		v.deleteWithServer = false
		switch {
		case remove:
			p.removeVolume(v)
		case v.status == statusAttaching || v.status == statusDetaching:
			v.cancelSteps()
			v.status = statusAvailable
		}
	}
}

func viewAttachment(v *volume) Attachment {
	return Attachment{ServerID: v.server.id, VolumeID: v.id, DeleteOnTermination: v.goesWithServer()}
}
