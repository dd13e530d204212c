package sim

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
)

var defaultMachineTypes = []string{"c2i.1", "c2i.2", "c2i.4", "c2i.8", "g2i.2", "g2i.4", "g2i.8", "m2i.2", "m2i.4", "g1r.2d", "g1r.4d", "n1.14d.g1"}

// MachineType is a machine type on the wire.
type MachineType struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitempty"`
	VCPUs       int               `json:"vcpus"`
	RAM         int               `json:"ram"`
	Disk        int               `json:"disk"`
	ExtraSpecs  map[string]string `json:"extraSpecs,omitempty"`
}

// machineType belongs to the catalogue. Its ID is its name.
type machineType struct {
	resource
	size MachineSize
}

// ramByFamily is the MiB for each vCPU, by the first letter of a type's name.
var ramByFamily = map[byte]int{'t': 1024, 's': 1024, 'c': 2048, 'm': 8192, 'b': 16384}

const usualRAM = 4096

// sizeByName reads a size from a name such as c2i.4, g1a.4d or n1.14d.g1, whose second part is the
// number of vCPUs. A name of another form has one.
func sizeByName(name string) MachineSize {
	size := MachineSize{Name: name, VCPUs: 1, RAMMiB: usualRAM, DiskGB: 1}
	parts := strings.Split(name, ".")
	if len(parts) < 2 || parts[0] == "" {
		return size
	}
	n, err := strconv.ParseUint(strings.TrimRight(parts[1], "abcdefghijklmnopqrstuvwxyz"), 10, 16)
	if err == nil && n > 0 {
		size.VCPUs = int(n)
	}
	size.RAMMiB = size.VCPUs * cmp.Or(ramByFamily[name[0]], usualRAM)
	return size
}

func (s MachineSize) check() error {
	if s.VCPUs < 0 || s.RAMMiB < 0 || s.DiskGB < 0 {
		return errors.New("a size is negative")
	}
	return cmp.Or(checkName("name", &s.Name), checkDescription(&s.Description))
}

func (c *Cloud) addMachineType(size MachineSize, isDefault bool) {
	usual := sizeByName(size.Name)
	size.VCPUs = cmp.Or(size.VCPUs, usual.VCPUs)
	size.RAMMiB = cmp.Or(size.RAMMiB, size.VCPUs*usual.RAMMiB/usual.VCPUs)
	size.DiskGB = cmp.Or(size.DiskGB, usual.DiskGB)
	t := &machineType{resource: c.newSharedResource(size.Name, size.Name, nil), size: size}
	t.internal = isDefault
	c.machineTypes.add(t)
}

// sizeOf also answers for a type outside the catalogue.
func (c *Cloud) sizeOf(name string) MachineSize {
	t, ok := c.machineTypes.byID[name]
	if !ok {
		return sizeByName(name)
	}
	return t.size
}

func (p *Project) checkMachineType(name string) error {
	c := p.cloud
	if !accepts(c, &c.machineTypes, c.opts.Catalogue.MachineTypes, name) {
		return invalid("machine type is not valid: %s", name)
	}
	return nil
}

func (p *Project) removeMachineType(name string) error {
	return withdraw(p.cloud, &p.cloud.machineTypes, name)
}

func listMachineTypes(r *request) (any, error) {
	if r.query.Has("filter") {
		return nil, newAPIError(http.StatusNotImplemented, "the fake does not implement the filter of machine types")
	}
	return items(mapSlice(r.cloud.machineTypes.all(), viewMachineType), nil)
}

func getMachineType(r *request) (any, error) {
	t, ok := r.cloud.machineTypes.byID[r.id]
	if !ok {
		return nil, notFound(r.cloud.machineTypes.kind)
	}
	return viewMachineType(t), nil
}

func viewMachineType(t *machineType) MachineType {
	s := t.size
	return MachineType{Name: s.Name, Description: s.Description, VCPUs: s.VCPUs, RAM: s.RAMMiB, Disk: s.DiskGB, ExtraSpecs: s.ExtraSpecs}
}

func (t *machineType) describe(_ *Project, e *Entry) {
	addDetail(e, Compared, "vcpus", t.size.VCPUs)
	addDetail(e, Compared, "ram", t.size.RAMMiB)
	addDetail(e, Compared, "disk", t.size.DiskGB)
}
