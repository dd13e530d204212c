package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// DefaultImageID is the first image of the default catalogue.
const DefaultImageID = "00000000-0000-4000-8000-000000000002"

var defaultImages = []CatalogueImage{
	{ID: DefaultImageID, Name: "Ubuntu 24.04", MinDiskGB: 4},
	{ID: "00000000-0000-4000-8000-000000000003", Name: "Ubuntu 24.04 ARM64", Architecture: "arm64", MinDiskGB: 4},
	{ID: "00000000-0000-4000-8000-000000000004", Name: "Debian 13", MinDiskGB: 4},
}

var defaultImageIDs = mapSlice(defaultImages, func(i CatalogueImage) string { return i.ID })

// Image is an image on the wire.
type Image struct {
	ID          string      `json:"id"`
	Name        string      `json:"name"`
	Status      string      `json:"status"`
	Scope       string      `json:"scope"`
	Owner       string      `json:"owner"`
	DiskFormat  string      `json:"diskFormat"`
	Labels      Labels      `json:"labels,omitempty"`
	Config      ImageConfig `json:"config"`
	MinDiskSize int         `json:"minDiskSize,omitempty"`
	MinRAM      int         `json:"minRam,omitempty"`
	CreatedAt   time.Time   `json:"createdAt"`
	UpdatedAt   time.Time   `json:"updatedAt"`
}

// ImageConfig is the hardware that an [Image] needs.
type ImageConfig struct {
	Architecture string `json:"architecture"`
}

// image belongs to the catalogue.
type image struct {
	resource
	given CatalogueImage
}

// imageByID describes an image that the options name only by its ID.
func imageByID(id string) CatalogueImage {
	i := slices.Index(defaultImageIDs, id)
	if i < 0 {
		return CatalogueImage{ID: id, Name: "image-" + id}
	}
	return defaultImages[i]
}

func (i CatalogueImage) check() error {
	switch {
	case !isUUID(i.ID):
		return errors.New("its ID is not a lower-case UUID")
	case i.MinDiskGB < 0 || i.MinRAMMiB < 0:
		return errors.New("a size is negative")
	case !slices.Contains([]string{"", "x86", "arm64"}, i.Architecture):
		return errors.New("its architecture is neither x86 nor arm64")
	}
	patch := LabelPatch{}
	for key, value := range i.Labels {
		patch[key] = &value
	}
	return cmp.Or(checkName("name", &i.Name), patch.check())
}

func (c *Cloud) addImage(given CatalogueImage, isDefault bool) {
	given.Architecture = cmp.Or(given.Architecture, "x86")
	i := &image{resource: c.newSharedResource(given.ID, given.Name, given.Labels), given: given}
	i.internal = isDefault
	c.images.add(i)
}

func (p *Project) checkImage(id string) error {
	c := p.cloud
	if !accepts(c, &c.images, c.opts.Catalogue.ImageIDs, id) {
		return notFound(c.images.kind)
	}
	return nil
}

func (p *Project) removeImage(id string) error { return withdraw(p.cloud, &p.cloud.images, id) }

// listImages shows public images without "all" too, as STACKIT's Terraform provider relies on. What
// that parameter adds is not on record.
func listImages(r *request) (any, error) {
	_, flagErr := r.flag("all")
	sel, err := r.selector()
	if err := cmp.Or(flagErr, err); err != nil {
		return nil, err
	}
	shown := r.cloud.images.list(sel, r.cloud.now)
	return items(mapSlice(shown, r.project.viewImage), nil)
}

func getImage(r *request) (any, error) { return viewOne(&r.cloud.images, r.id, r.project.viewImage) }

// publicImagesOwner is a project that no test has.
const publicImagesOwner = "00000000-0000-4000-8000-0000000000ff"

func (p *Project) viewImage(i *image) Image {
	c := p.cloud
	owner := publicImagesOwner
	if i.given.Private {
		owner = p.ID
	}
	return Image{
		ID: i.id, Name: i.name, Status: statusAvailable, Scope: i.scope(), Owner: owner, DiskFormat: "qcow2", Labels: i.labels,
		Config: ImageConfig{Architecture: i.given.Architecture}, MinDiskSize: i.given.MinDiskGB, MinRAM: i.given.MinRAMMiB,
		CreatedAt: c.timestamp(i.created), UpdatedAt: c.timestamp(i.updated),
	}
}

func (i *image) scope() string {
	if i.given.Private {
		return "local"
	}
	return "public"
}

func (i *image) describe(_ *Project, e *Entry) {
	addDetail(e, Compared, "scope", i.scope())
	addDetail(e, Compared, "architecture", i.given.Architecture)
	addDetail(e, Compared, "gigabytes", i.given.MinDiskGB)
}
