package stackit

import (
	"cmp"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// A BootVolume describes the disk that a server boots from. The zero value is a
// new volume of 20 GB from the spec's image, deleted with the server.
//
// Only the volume reports its image, size and class. [Client.EnsureServer] reads it once for a server
// that it has not made itself, if the role allows that.
type BootVolume struct {
	// SizeGB is the size of a new volume. The default is 20.
	SizeGB int
	// PerformanceClass is the class of a new volume, such as
	// "storage_premium_perf1". Empty leaves it to the cloud.
	PerformanceClass string
	// VolumeID boots from an existing volume, in place of an image. If SizeGB or PerformanceClass
	// is set too, a volume that has another is [ErrSpecMismatch], and no server is made.
	VolumeID string
	// DeleteWithServer defaults to true for a new volume and to false for an
	// existing one.
	DeleteWithServer *bool
	// Ephemeral boots the image from the machine type's own disk, and makes no
	// volume. Only small images fit there. It excludes every other field.
	Ephemeral bool
}

// defaultBootVolumeGB is what STACKIT's Kubernetes service gives a node. A volume
// from an image needs a size, and the API has no default that is known to work.
const defaultBootVolumeGB = 20

func checkBootVolume(in *check.Input, b BootVolume) BootVolume {
	if b.Ephemeral && b != (BootVolume{Ephemeral: true}) {
		in.Fail("BootVolume.Ephemeral", "makes no volume, so no other field of BootVolume can be set")
	}
	b.VolumeID = in.OptionalID("BootVolume.VolumeID", b.VolumeID)
	check.NotNegative(in, "BootVolume.SizeGB", b.SizeGB)
	in.OptionalName("BootVolume.PerformanceClass", b.PerformanceClass, check.GenericName)
	return b
}

// payload returns a create's imageId or its bootVolume, never both: STACKIT's
// Terraform provider and CLI refuse the two together.
func (b BootVolume) payload(image string) (imageID string, volume *iaas.BootVolume) {
	if b.Ephemeral {
		return image, nil
	}
	volume = &iaas.BootVolume{
		Source: iaas.Source{Type: "volume", ID: b.VolumeID}, Size: b.SizeGB, PerformanceClass: b.PerformanceClass,
		DeleteOnTermination: *cmp.Or(b.DeleteWithServer, new(b.VolumeID == "")),
	}
	if b.VolumeID == "" {
		volume.Source = iaas.Source{Type: "image", ID: image}
		volume.Size = cmp.Or(b.SizeGB, defaultBootVolumeGB)
	}
	return "", volume
}
