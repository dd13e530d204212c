package sim

import (
	"errors"
	"fmt"
	"slices"
)

// The catalogue is the same in all projects. Its default entries count as the cloud's own.

// fillCatalogue adds the machine types and images of the options, or else the default ones.
func (c *Cloud) fillCatalogue() {
	catalogue := c.opts.Catalogue
	c.withdrawn = map[string]bool{}
	for _, size := range catalogue.MachineSizes {
		c.addMachineType(size, false)
	}
	for _, name := range listedNames(catalogue.MachineTypes, catalogue.MachineSizes, defaultMachineTypes) {
		if !c.machineTypes.has(name) {
			c.addMachineType(sizeByName(name), true)
		}
	}
	for _, given := range catalogue.Images {
		c.addImage(given, false)
	}
	for _, id := range listedNames(catalogue.ImageIDs, catalogue.Images, defaultImageIDs) {
		if !c.images.has(id) {
			c.addImage(imageByID(id), true)
		}
	}
}

// listedNames returns what is listed beside the entries that the options describe.
func listedNames[T any](allowed []string, described []T, defaults []string) []string {
	if allowed == nil && described == nil {
		return defaults
	}
	return allowed
}

func (c *Cloud) newSharedResource(id, name string, labels Labels) resource {
	c.lastSharedSeq++
	return resource{id: id, name: name, labels: labels, seq: c.lastSharedSeq, created: c.now, updated: c.now}
}

// accepts reports whether a create may name a machine type, an image or a key pair.
func accepts[T row](c *Cloud, listed *table[T], allowed []string, id string) bool {
	if c.direct || listed.has(id) {
		return true
	}
	return !c.withdrawn[id] && (allowed == nil || slices.Contains(allowed, id))
}

// withdraw takes an entry out of the catalogue, so that no create can name it. What was made from it stays.
func withdraw[T row](c *Cloud, from *table[T], id string) error {
	from.remove(from.byID[id])
	c.withdrawn[id] = true
	return nil
}

// Check returns an error that names every invalid entry.
func (c Catalogue) Check() error {
	var errs []error
	names := mapSlice(c.MachineSizes, func(s MachineSize) string { return s.Name })
	for i, size := range c.MachineSizes {
		errs = append(errs, entryError("MachineSizes", i, size.check(), names))
	}
	ids := mapSlice(c.Images, func(i CatalogueImage) string { return i.ID })
	for i, image := range c.Images {
		errs = append(errs, entryError("Images", i, image.check(), ids))
	}
	return errors.Join(errs...)
}

// An EntryError is about one entry of a list in the Catalogue.
type EntryError struct {
	Field string
	Index int
	Err   error
}

func (e *EntryError) Error() string {
	return fmt.Sprintf("field Catalogue.%s[%d]: %v", e.Field, e.Index, e.Err)
}

// entryError takes the error of an entry's own check, and the keys of all entries.
func entryError(field string, i int, err error, keys []string) error {
	if err == nil && slices.Index(keys, keys[i]) != i {
		err = fmt.Errorf("%s is listed twice", keys[i])
	}
	if err == nil {
		return nil
	}
	return &EntryError{Field: field, Index: i, Err: err}
}
