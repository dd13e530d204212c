package stackit

import (
	"context"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A Volume is a block device as it was when read.
type Volume struct {
	ID, Name string
	// Status is in the API's words, such as "CREATING", "AVAILABLE" or "ATTACHED".
	Status           string
	Labels           Labels
	Zone             string
	SizeGB           int
	PerformanceClass string
	// ServerID is the server that it is attached to, or empty.
	ServerID  string
	CreatedAt time.Time
}

// Ready reports whether the volume can be attached, or is.
func (v *Volume) Ready() bool { return v.Status == "AVAILABLE" || v.Status == "ATTACHED" }

// Err returns [ErrFailed] if the volume is in one of the error states, and
// otherwise nil.
func (v *Volume) Err() error { return newError("", KindVolume.named(v.ID), v.failure()) }

func (v *Volume) failure() error {
	if !strings.HasPrefix(v.Status, "ERROR") {
		return nil
	}
	return transport.Failure(ErrFailed, v.Status)
}

func (v *Volume) summary() summary {
	return summary{id: v.ID, name: v.Name, labels: v.Labels, createdAt: v.CreatedAt, deleting: v.Status == "DELETING"}
}

func newVolume(w *iaas.Volume) *Volume {
	return &Volume{
		ID: w.ID, Name: w.Name, Status: w.Status, Labels: Labels(w.Labels), Zone: w.Zone, SizeGB: w.Size,
		PerformanceClass: w.PerformanceClass, ServerID: w.ServerID, CreatedAt: time.Time(w.CreatedAt),
	}
}

// A VolumeSpec describes a volume. It needs an Identity, a Zone and a size. Only
// Labels are applied to a volume that exists.
type VolumeSpec struct {
	// ID is as in [ServerSpec].
	ID               string
	Name             string
	Identity, Labels Labels
	Zone             string
	SizeGB           int
	PerformanceClass string
	// ImageID fills the volume from an image, so that a server can boot from it.
	ImageID string
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureVolume]
// would refuse the spec without asking the cloud.
func (s VolumeSpec) Validate() error { return validate(s.checked()) }

func (s VolumeSpec) checked() (VolumeSpec, error) {
	var k check
	s.ID = k.optionalID("ID", s.ID)
	k.optionalName("Name", s.Name, resourceName)
	k.specLabels(s.Identity, s.Labels)
	if s.Zone = k.zone("Zone", s.Zone); s.Zone == "" {
		k.add("Zone", "is required")
	}
	if s.SizeGB <= 0 {
		k.add("SizeGB", "must be positive")
	}
	k.optionalName("PerformanceClass", s.PerformanceClass, resourceName)
	s.ImageID = k.optionalID("ImageID", s.ImageID)
	return s, k.err()
}

func (c *Client) volumes() collection[*Volume] {
	return collection[*Volume]{
		Client: c, kind: KindVolume,
		list:   lister(c, KindVolume, c.iaas.ListVolumes, newVolume),
		get:    c.getVolume,
		label:  labeller(c.iaas.LabelVolume),
		remove: c.deleteVolume,
	}
}

func (c *Client) getVolume(ctx context.Context, id string) (*Volume, error) {
	w, err := c.iaas.GetVolume(ctx, id)
	return admitOne(c, KindVolume, w, err, newVolume)
}

// deleteVolume reads first, so that no server's data depends on the API's refusal.
func (c *Client) deleteVolume(ctx context.Context, id string) error {
	volume, err := c.getVolume(ctx, id)
	switch {
	case err != nil || volume.summary().deleting:
		return err
	case volume.ServerID != "":
		return attachedTo(KindVolume, id, volume.ServerID)
	}
	return unlessDeleting(ctx, id, c.getVolume, c.iaas.DeleteVolume(ctx, id))
}

// EnsureVolume returns the volume with the spec's Identity, creating it if there
// is none. It does not wait, and returns a failed volume with a nil error. One
// in another zone is [ErrSpecMismatch]. It can also give [ErrAmbiguous],
// [ErrNotReady], [ErrMissingReference], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureVolume(ctx context.Context, spec VolumeSpec) (_ *Volume, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureVolume", KindVolume.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	payload := iaas.NewVolume{Name: spec.Name, Zone: spec.Zone, Size: spec.SizeGB, PerformanceClass: spec.PerformanceClass}
	if spec.ImageID != "" {
		payload.Source = iaas.Source{Type: "image", ID: spec.ImageID}
	}
	return c.volumes().ensure(ctx, wish[*Volume]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		create: func(ctx context.Context, labels Labels) (*Volume, error) {
			payload.Labels = labels
			w, err := c.iaas.CreateVolume(ctx, payload)
			return converted(w, err, newVolume)
		},
		compare: func(v *Volume, d *differences) { note(d, "Zone", v.Zone, spec.Zone) },
	})
}

// GetVolume reads a volume, or gives [ErrVolumeNotFound].
func (c *Client) GetVolume(ctx context.Context, id string) (*Volume, error) {
	return c.volumes().byID(ctx, "GetVolume", id, c.getVolume)
}

// ListVolumes returns the volumes that match.
func (c *Client) ListVolumes(ctx context.Context, filter Filter) ([]*Volume, error) {
	return c.volumes().byFilter(ctx, "ListVolumes", filter)
}

// DeleteVolume starts the deletion of a volume, and succeeds if it is absent or
// already going. One that is attached is [ErrInUse].
func (c *Client) DeleteVolume(ctx context.Context, id string) error {
	k := c.volumes()
	return k.actByID(ctx, "DeleteVolume", id, k.delete)
}

// WaitVolumeReady blocks until the volume is ready. It ends at once with
// [ErrFailed] or [ErrVolumeNotFound].
func (c *Client) WaitVolumeReady(ctx context.Context, id string) (*Volume, error) {
	k := c.volumes()
	return k.byID(ctx, "WaitVolumeReady", id, waitReady(k))
}

// WaitVolumeDeleted blocks until the volume is absent. It deletes nothing,
// and ends with [ErrFailed] if a deletion that was under way fails.
func (c *Client) WaitVolumeDeleted(ctx context.Context, id string) error {
	k := c.volumes()
	return k.actByID(ctx, "WaitVolumeDeleted", id, k.waitGone)
}
