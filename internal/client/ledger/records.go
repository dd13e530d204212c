package ledger

import (
	"maps"
	"sync"
	"time"
)

// recordIdleTime is how long a record is kept after its last use.
const recordIdleTime = time.Hour

// Records carry the state of work that takes several calls, such as a teardown, from
// one call to the next. A record that is not used for an hour is dropped. The zero
// Records is ready.
type Records[T any] struct {
	mu       sync.Mutex
	byKey    map[Key]*record[T]
	prunedAt time.Time
}

type record[T any] struct {
	value  *T
	usedAt time.Time
}

// Open returns the record for key, made by create if there is none. The caller must
// hold a lock for key while it uses the record.
func (r *Records[T]) Open(key Key, create func() *T) *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if now.Sub(r.prunedAt) > time.Minute {
		maps.DeleteFunc(r.byKey, func(_ Key, e *record[T]) bool { return now.Sub(e.usedAt) > recordIdleTime })
		r.prunedAt = now
	}
	if r.byKey == nil {
		r.byKey = map[Key]*record[T]{}
	}
	if r.byKey[key] == nil {
		r.byKey[key] = &record[T]{value: create()}
	}
	r.byKey[key].usedAt = now
	return r.byKey[key].value
}

// Close drops the record for key.
func (r *Records[T]) Close(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byKey, key)
}

func (r *Records[T]) has(key Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key] != nil
}
