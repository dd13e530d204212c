package stackit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// An Image is what a server boots from, as it was when it was read.
type Image struct {
	// ID is a UUID, and is the value for [ServerSpec.ImageID].
	ID string
	// Name need not be unique.
	Name string
	// Status is such as "AVAILABLE", "CREATING" or "DEACTIVATED".
	Status string
	Labels Labels
	// Scope says who can use it: "public", "local" for its own project alone, or "projects" or
	// "organization" if that project shares it.
	Scope string
	// OwnerID is the project that it belongs to.
	OwnerID string
	// Architecture is "x86" or "arm64". It is empty if the API does not say.
	Architecture string
	// OS is "linux" or "windows", Distro is such as "ubuntu", and Version is such as "24.04". Each
	// is empty if the API does not say.
	OS, Distro, Version string
	// MinDiskGB is the smallest boot disk that it fits, or zero.
	MinDiskGB int
	// MinRAMMiB is the least memory that it needs, or zero.
	MinRAMMiB int
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

// Ready reports whether a server or a volume can be made from the image.
func (i *Image) Ready() bool { return i.Status == "AVAILABLE" }

func newImage(w *iaas.Image) *Image {
	return &Image{
		ID:           w.ID,
		Name:         w.Name,
		Status:       w.Status,
		Labels:       Labels(w.Labels),
		Scope:        w.Scope,
		OwnerID:      w.Owner,
		Architecture: w.Config.Architecture,
		OS:           w.Config.OperatingSystem,
		Distro:       w.Config.Distro,
		Version:      w.Config.Version,
		MinDiskGB:    w.MinDiskSize,
		MinRAMMiB:    w.MinRAM,
		CreatedAt:    time.Time(w.CreatedAt),
	}
}

// GetImage returns the image with the given ID, or [ErrImageNotFound] if the project can see none.
func (c *Client) GetImage(ctx context.Context, id string) (*Image, error) {
	return getOperation(ctx, c.observers, "GetImage", uuidOf(kind.Image, id), getter(c.iaas.GetImage, newImage))
}

// ListImages returns the images that match the filter, newest first and in any status. They include
// public images, and those that other projects share with this one.
//
// An image's owner chooses its name and labels. So check [Image.Scope] or [Image.OwnerID] before you
// boot what you have found by those, as well as [Image.Ready] and [Image.Architecture].
func (c *Client) ListImages(ctx context.Context, filter Filter) ([]*Image, error) {
	return listOperation(ctx, c.observers, "ListImages", filter, c.listImages)
}

func (b *backend) listImages(ctx context.Context, q engine.Query) ([]*Image, error) {
	images, err := lister(b.iaas.ListImages, newImage)(ctx, q)
	if err != nil {
		return nil, err
	}
	images = slices.DeleteFunc(images, func(image *Image) bool {
		hasName := q.Name == "" || image.Name == q.Name
		return !hasName || !labels.Contain(image.Labels, q.Labels)
	})
	slices.SortFunc(images, func(a, b *Image) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(images, func(a, b *Image) bool { return a.ID == b.ID }), nil
}
