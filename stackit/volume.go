package stackit

import (
	"context"
	"maps"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Volume is a block device, as it was when it was read.
type Volume struct {
	// ID is a UUID.
	ID string
	// Name may be empty, and need not be unique.
	Name string
	// Status is as the API reports it, such as "CREATING", "AVAILABLE" or "ATTACHED".
	Status string
	Labels Labels
	// Zone is its availability zone.
	Zone   string
	SizeGB int
	// PerformanceClass is such as "storage_premium_perf1".
	PerformanceClass string
	// SourceID is the image, volume, snapshot or backup that it was made from, or empty.
	SourceID string
	// ServerID is the server that it is attached to. It is also empty while the volume is reserved,
	// or being attached: only "AVAILABLE" means free.
	ServerID string
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

func (v *Volume) clone() *Volume {
	c := *v
	c.Labels = maps.Clone(v.Labels)
	return &c
}

func newVolume(w *iaas.Volume) *Volume {
	return &Volume{
		ID: w.ID, Name: w.Name, Status: w.Status, Labels: Labels(w.Labels), Zone: w.Zone, SizeGB: w.Size,
		PerformanceClass: w.PerformanceClass, SourceID: w.Source.ID, ServerID: w.ServerID, CreatedAt: time.Time(w.CreatedAt),
	}
}

// A VolumeSpec describes a volume. It needs an Identity, a Zone and a size. Name and
// Labels are applied to a volume that exists.
type VolumeSpec struct {
	// ID, if set, is that of a volume that is known to have existed. Ensure then reads it,
	// and never creates one: see [ServerSpec.ID].
	ID string
	// Name is optional, and need not be unique.
	Name string
	// Identity is the labels by which the volume is found. It must match no other volume,
	// and must never change: see [Labels].
	Identity Labels
	// IdentityByName finds the volume by its Name, in place of an Identity, which must then be
	// empty. Any volume of the project with that name is taken for yours, and two are [ErrAmbiguous].
	IdentityByName bool
	// Labels only describe the volume. They are also added to one that exists.
	Labels Labels
	// Zone is the availability zone, such as "eu01-1".
	Zone string
	// SizeGB is the size, and must be positive.
	SizeGB int
	// PerformanceClass is such as "storage_premium_perf1". Empty leaves it to the cloud.
	PerformanceClass string
	// ImageID fills the volume from an image, so that a server can boot from it.
	ImageID string
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureVolume]
// would refuse the spec without asking the cloud.
func (s VolumeSpec) Validate() error { return validate(s.checked()) }

func (s VolumeSpec) checked() (VolumeSpec, error) {
	var in check.Input
	s.ID = in.OptionalID("ID", s.ID)
	if s.Name != "" || s.IdentityByName {
		in.Name("Name", s.Name, check.GenericName)
	}
	labels.CheckSpec(&in, s.IdentityByName, s.Identity, s.Labels)
	s.Zone = in.OptionalZone("Zone", s.Zone)
	if s.Zone == "" {
		in.Fail("Zone", "is required")
	}
	if s.SizeGB <= 0 {
		in.Fail("SizeGB", "must be positive")
	}
	in.OptionalName("PerformanceClass", s.PerformanceClass, check.GenericName)
	s.ImageID = in.OptionalID("ImageID", s.ImageID)
	return s, in.Err()
}

func (b *backend) volumeSpec(s VolumeSpec) engine.Spec[*Volume] {
	return engine.Spec[*Volume]{
		ID:       s.ID,
		Name:     s.Name,
		Identity: s.Identity,
		Labels:   s.Labels,
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*Volume, error) {
			payload := iaas.NewVolume{Name: s.Name, Labels: set, Zone: s.Zone, Size: s.SizeGB, PerformanceClass: s.PerformanceClass}
			if s.ImageID != "" {
				payload.Source = iaas.Source{Type: "image", ID: s.ImageID}
			}
			w, err := b.iaas.CreateVolume(ctx, try, payload)
			return converted(w, err, newVolume)
		},
		Reconcile: reconcileWith(s.fields, b.updateVolume),
	}
}

func (s VolumeSpec) fields(v *Volume, update *iaas.Update) fieldTable {
	hasIdentity := v.summary().HasIdentity(s.Identity, s.Name)
	showsSource := v.SourceID != "" || v.Ready()
	return fieldTable{
		selects("ID"),
		selects("Identity"),
		selects("IdentityByName"),
		nameField(hasIdentity, &v.Name, s.Name, update),
		labelsField(hasIdentity, &v.Labels, s.Labels, update),
		mustMatch("Zone", compareReported(v.Zone, s.Zone)),
		mustMatch("SizeGB", compareReported(v.SizeGB, s.SizeGB)),
		mustMatch("PerformanceClass", compareReported(v.PerformanceClass, s.PerformanceClass)),
		mustMatch("ImageID", compareValue(v.SourceID, s.ImageID).onlyIf(showsSource)),
	}
}

func (b *backend) updateVolume(ctx context.Context, v *Volume, update iaas.Update) error {
	return b.iaas.UpdateVolume(ctx, v.ID, update)
}

func (b *backend) volumeStore() engine.Store[*Volume] {
	return engine.Store[*Volume]{
		Kind:      kind.Volume,
		Summarize: (*Volume).summary,
		Failure:   (*Volume).failure,
		Clone:     (*Volume).clone,
		Get:       getter(b.iaas.GetVolume, newVolume),
		List:      lister(b.iaas.ListVolumes, newVolume),
		Delete:    b.deleteVolume,
	}
}

// EnsureVolume returns the volume with the spec's Identity, creating it if there is none.
// It does not wait, and returns a failed volume with a nil error. A volume with another
// zone, size, class or image is [ErrSpecMismatch]; [Client.GrowVolume] changes the size. It can also return [ErrAmbiguous], [ErrNotReady],
// [ErrMissingReference], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureVolume(ctx context.Context, spec VolumeSpec) (*Volume, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureVolume", spec.Name, c.volumes, spec.checked, c.volumeSpec)
}

// GetVolume returns the volume with the given ID, or [ErrVolumeNotFound] if it does not exist.
func (c *Client) GetVolume(ctx context.Context, id string) (*Volume, error) {
	return getOperation(ctx, c.observers, "GetVolume", uuidOf(kind.Volume, id), c.volumes.Get)
}

// ListVolumes returns the volumes that match the filter.
func (c *Client) ListVolumes(ctx context.Context, filter Filter) ([]*Volume, error) {
	return listOperation(ctx, c.observers, "ListVolumes", filter, c.volumes.List)
}

// DeleteVolume starts the deletion of a volume. It succeeds if the volume does not exist
// or is already being deleted, and returns [ErrInUse] if it is attached, reserved or busy.
func (c *Client) DeleteVolume(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeleteVolume", uuidOf(kind.Volume, id), c.volumes.Delete)
}

// WaitVolumeReady blocks until the volume is ready. It returns [ErrFailed] or
// [ErrVolumeNotFound] as soon as the volume has failed or is gone.
func (c *Client) WaitVolumeReady(ctx context.Context, id string) (*Volume, error) {
	return readyOperation(ctx, c.observers, "WaitVolumeReady", uuidOf(kind.Volume, id), c.volumes)
}

// WaitVolumeDeleted blocks until the volume does not exist. It deletes nothing, and
// returns [ErrFailed] if a deletion that was under way fails.
func (c *Client) WaitVolumeDeleted(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "WaitVolumeDeleted", uuidOf(kind.Volume, id), c.volumes.WaitDeleted)
}
