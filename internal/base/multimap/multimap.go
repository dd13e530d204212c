// Package multimap provides a map from a key to a set of values.
package multimap

import (
	"maps"
	"slices"
)

// A Map holds a set of values for each key. The zero value is ready.
type Map[K, V comparable] map[K]map[V]struct{}

// Add puts a value into the key's set.
func (m *Map[K, V]) Add(key K, value V) {
	if *m == nil {
		*m = Map[K, V]{}
	}
	if (*m)[key] == nil {
		(*m)[key] = map[V]struct{}{}
	}
	(*m)[key][value] = struct{}{}
}

// Remove takes a value out of the key's set, and drops a set that is then empty.
func (m *Map[K, V]) Remove(key K, value V) {
	delete((*m)[key], value)
	if len((*m)[key]) == 0 {
		delete(*m, key)
	}
}

// Get returns the key's values, in no order.
func (m *Map[K, V]) Get(key K) []V { return slices.Collect(maps.Keys((*m)[key])) }
