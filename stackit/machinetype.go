package stackit

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// A MachineType is a size of server.
type MachineType struct {
	// Name is such as "c2i.2", and is the value for [ServerSpec.MachineType].
	Name        string
	Description string
	VCPUs       int
	RAMMiB      int
	// DiskGB is the size of its own disk, which only [BootVolume.Ephemeral] uses.
	DiskGB int
	// GPUs comes from the end of the name, since the API has no field for it: "n1.28d.g2" has two.
	GPUs int
	// ExtraSpecs holds further properties, such as "cpu" and "overcommit". The API does not
	// document the keys. A value that is not a string is given as JSON.
	ExtraSpecs map[string]string
}

// ListMachineTypes returns the machine types that the project can use in the region, ordered by
// name. The API does not say which zones have a type, or room for it: only a create shows that.
func (c *Client) ListMachineTypes(ctx context.Context) (_ []*MachineType, err error) {
	ctx, end := c.observers.begin(ctx, "ListMachineTypes", "")
	defer end(&err)
	listed, err := c.iaas.ListMachineTypes(ctx)
	if err != nil {
		return nil, err
	}
	types := convertAll(listed, newMachineType)
	slices.SortFunc(types, func(a, b *MachineType) int { return strings.Compare(a.Name, b.Name) })
	return types, nil
}

func newMachineType(w *iaas.MachineType) *MachineType {
	t := &MachineType{
		Name:        w.Name,
		Description: w.Description,
		VCPUs:       w.VCPUs,
		RAMMiB:      w.RAM,
		DiskGB:      w.Disk,
		GPUs:        gpusOf(w.Name),
		ExtraSpecs:  make(map[string]string, len(w.ExtraSpecs)),
	}
	for key, value := range w.ExtraSpecs {
		text, isText := value.(string)
		if !isText {
			encoded, _ := json.Marshal(value) // It has just been decoded.
			text = string(encoded)
		}
		t.ExtraSpecs[key] = text
	}
	return t
}

// gpuTypeName matches a family, a size and a number of GPUs.
var gpuTypeName = regexp.MustCompile(`^[^.]+\.[^.]+\.g(\d{1,3})$`)

func gpusOf(machineType string) int {
	match := gpuTypeName.FindStringSubmatch(machineType)
	if match == nil {
		return 0
	}
	gpus, _ := strconv.Atoi(match[1]) // It has at most three digits.
	return gpus
}
