package ledger

import (
	"maps"
	"sync"
	"time"
)

// recordIdleTime is how long a record is kept after its last use.
const recordIdleTime = time.Hour

// Records is a map that drops what has not been used for an hour. It is safe for concurrent
// use, and the zero value is ready.
type Records[K comparable, V any] struct {
	mu       sync.Mutex
	byKey    map[K]record[V]
	prunedAt time.Time
}

type record[V any] struct {
	value  V
	usedAt time.Time
}

// Get returns the value for key, and whether there is one.
func (r *Records[K, V]) Get(key K) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prune()
	found, ok := r.byKey[key]
	if ok {
		r.byKey[key] = record[V]{found.value, time.Now()}
	}
	return found.value, ok
}

// GetOrSet returns the value for key. If there is none, it first stores the given one.
func (r *Records[K, V]) GetOrSet(key K, value V) V {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prune()
	found, ok := r.byKey[key]
	if ok {
		value = found.value
	}
	r.set(key, value)
	return value
}

// Set stores the value for key.
func (r *Records[K, V]) Set(key K, value V) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prune()
	r.set(key, value)
}

func (r *Records[K, V]) set(key K, value V) {
	if r.byKey == nil {
		r.byKey = map[K]record[V]{}
	}
	r.byKey[key] = record[V]{value, time.Now()}
}

// Update changes the value for key, if there is one.
func (r *Records[K, V]) Update(key K, change func(*V)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, ok := r.byKey[key]
	if ok {
		change(&found.value)
		r.byKey[key] = found
	}
}

// KeysFunc returns the keys for which match returns true. That is no use of their records.
func (r *Records[K, V]) KeysFunc(match func(K, V) bool) (keys []K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, found := range r.byKey {
		if match(key, found.value) {
			keys = append(keys, key)
		}
	}
	return keys
}

// Delete drops the value for key.
func (r *Records[K, V]) Delete(key K) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byKey, key)
}

// DeleteFunc drops the values for which drop returns true.
func (r *Records[K, V]) DeleteFunc(drop func(K, V) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.byKey, func(key K, old record[V]) bool { return drop(key, old.value) })
}

func (r *Records[K, V]) prune() {
	if time.Since(r.prunedAt) < time.Minute {
		return
	}
	r.prunedAt = time.Now()
	maps.DeleteFunc(r.byKey, func(_ K, old record[V]) bool { return time.Since(old.usedAt) > recordIdleTime })
}
