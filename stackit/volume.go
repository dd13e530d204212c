package stackit

import (
	"context"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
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
	// Labels are all of the volume's labels.
	Labels Labels
	// Zone is its availability zone.
	Zone string
	// SizeGB is its size.
	SizeGB int
	// PerformanceClass is such as "storage_premium_perf1".
	PerformanceClass string
	// ServerID is the server that it is attached to, or empty.
	ServerID string
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

// Ready reports whether the volume can be attached, or is.
func (v *Volume) Ready() bool { return v.Status == "AVAILABLE" || v.Status == "ATTACHED" }

// Err returns [ErrFailed] if the volume is in one of the error states, and
// otherwise nil.
func (v *Volume) Err() error { return newError("", KindVolume.describe(v.ID), v.failure()) }

func (v *Volume) failure() error {
	if !strings.HasPrefix(v.Status, "ERROR") {
		return nil
	}
	return transport.Failure(ErrFailed, v.Status)
}

func (v *Volume) summary() ledger.Summary {
	return ledger.Summary{ID: v.ID, Name: v.Name, Labels: v.Labels, CreatedAt: v.CreatedAt, Status: v.Status, Deleting: v.Status == "DELETING"}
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
	if s.Zone = in.OptionalZone("Zone", s.Zone); s.Zone == "" {
		in.Fail("Zone", "is required")
	}
	if s.SizeGB <= 0 {
		in.Fail("SizeGB", "must be positive")
	}
	in.OptionalName("PerformanceClass", s.PerformanceClass, check.GenericName)
	s.ImageID = in.OptionalID("ImageID", s.ImageID)
	return s, in.Err()
}

func (s VolumeSpec) ensureRequest(api *iaas.Client) ensureRequest[*Volume] {
	return ensureRequest[*Volume]{
		id: s.ID, name: s.Name, identity: s.Identity, labels: s.Labels, addLabels: api.LabelVolume,
		setLabels: func(r *Volume, all Labels) { r.Labels = all },
		create: func(ctx context.Context, try *transport.Try, set Labels) (*Volume, error) {
			payload := iaas.NewVolume{Name: s.Name, Labels: set, Zone: s.Zone, Size: s.SizeGB, PerformanceClass: s.PerformanceClass}
			if s.ImageID != "" {
				payload.Source = iaas.Source{Type: "image", ID: s.ImageID}
			}
			w, err := api.CreateVolume(ctx, try, payload)
			return converted(w, err, newVolume)
		},
		compare: func(v *Volume, d *differences) { compareField(d, "Zone", v.Zone, s.Zone) },
	}
}

type volumeStore struct {
	api  *iaas.Client
	book ledger.Book
}

func (s volumeStore) get(ctx context.Context, id string) (*Volume, error) {
	return readOne(ctx, s.book, id, newVolume, func() (*iaas.Volume, error) { return s.api.GetVolume(ctx, id) })
}

func (s volumeStore) list(ctx context.Context, q query) ([]*Volume, error) {
	return readList(s.book, q.labels, newVolume, func(selector string) ([]iaas.Volume, error) { return s.api.ListVolumes(ctx, selector) })
}

// remove reads first, so that no server's data depends on the API refusing the delete.
func (s volumeStore) remove(ctx context.Context, try *transport.Try, id string, read func() (*Volume, error)) error {
	volume, err := read()
	switch {
	case err != nil || volume.summary().Deleting:
		return err
	case volume.ServerID != "":
		return errAttached(KindVolume, id, volume.ServerID)
	}
	return ignoreIfDeleting(ctx, id, s.get, s.api.DeleteVolume(ctx, try, id))
}

// EnsureVolume returns the volume with the spec's Identity, creating it if there is none.
// It does not wait, and returns a failed volume with a nil error. A volume in another
// zone is [ErrSpecMismatch]. It can also return [ErrAmbiguous], [ErrNotReady],
// [ErrMissingReference], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureVolume(ctx context.Context, spec VolumeSpec) (_ *Volume, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "EnsureVolume", KindVolume.describe(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.volumes.ensure(ctx, spec.ensureRequest(c.iaas))
}

// GetVolume returns the volume with the given ID, or [ErrVolumeNotFound] if it does not exist.
func (c *Client) GetVolume(ctx context.Context, id string) (*Volume, error) {
	return getOperation(ctx, c.observers, "GetVolume", uuidOf(KindVolume, id), c.volumes.get)
}

// ListVolumes returns the volumes that match the filter.
func (c *Client) ListVolumes(ctx context.Context, filter Filter) ([]*Volume, error) {
	return listOperation(ctx, c.observers, "ListVolumes", filter, c.volumes.list)
}

// DeleteVolume starts the deletion of a volume. It succeeds if the volume does not exist
// or is already being deleted, and returns [ErrInUse] if it is attached.
func (c *Client) DeleteVolume(ctx context.Context, id string) error {
	return idOperation(ctx, c.observers, "DeleteVolume", uuidOf(KindVolume, id), c.volumes.delete)
}

// WaitVolumeReady blocks until the volume is ready. It returns [ErrFailed] or
// [ErrVolumeNotFound] as soon as the volume has failed or is gone.
func (c *Client) WaitVolumeReady(ctx context.Context, id string) (*Volume, error) {
	return getOperation(ctx, c.observers, "WaitVolumeReady", uuidOf(KindVolume, id), waitReady(c.volumes))
}

// WaitVolumeDeleted blocks until the volume does not exist. It deletes nothing, and
// returns [ErrFailed] if a deletion that was under way fails.
func (c *Client) WaitVolumeDeleted(ctx context.Context, id string) error {
	return idOperation(ctx, c.observers, "WaitVolumeDeleted", uuidOf(KindVolume, id), waitDeleted(c.volumes.pollUntil))
}
