package sim

import "slices"

// registry is an ordered list of things that a test adds and later removes. It
// is replaced rather than changed, so a copy taken under the cloud's mutex can
// be read outside it.
type registry[T any] []*T

func register[T any](c *Cloud, r *registry[T], v T) (remove func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*r = append(slices.Clip(*r), &v)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		*r = without(*r, &v)
	}
}
