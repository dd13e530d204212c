package conformance

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

// timings collects the durations that the cases measure.
type timings struct {
	mu      sync.Mutex
	samples map[profile.Timing][]time.Duration
}

func (m *timings) add(key profile.Timing, d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.samples == nil {
		m.samples = map[profile.Timing][]time.Duration{}
	}
	m.samples[key] = append(m.samples[key], d)
}

// summary returns the median of each timing. Boots are given as the fake takes
// them: the shortest, and how much longer the longest was.
func (m *timings) summary() map[profile.Timing]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	summary := map[profile.Timing]string{}
	for key, samples := range m.samples {
		slices.Sort(samples)
		if key == profile.BootTime {
			summary[key] = samples[0].String()
			summary[profile.BootSpread] = (samples[len(samples)-1] - samples[0]).String()
		} else {
			summary[key] = samples[len(samples)/2].Round(time.Millisecond).String()
		}
	}
	return summary
}

// A stopwatch measures how long a condition that is polled takes to become true.
type stopwatch struct {
	timings *timings
	key     profile.Timing
	start   time.Time
	// waited is whether the condition has been seen to be false.
	waited, stopped bool
	took            time.Duration
}

func (t *scope) startStopwatch(key profile.Timing) *stopwatch {
	return &stopwatch{timings: &t.timings, key: key, start: time.Now()}
}

// stopIf records the time when done is first true, and returns done. What is done
// at the first look took no time: the request's own latency must not become a lag.
func (w *stopwatch) stopIf(done bool) bool {
	if done && !w.stopped {
		w.stopped = true
		if w.waited {
			w.took = time.Since(w.start).Round(100 * time.Millisecond)
		}
		w.timings.add(w.key, w.took)
	}
	w.waited = true
	return done
}

// measure polls until done returns true, and records and returns how long that
// took. It fails and ends the case after limit.
func (t *scope) measure(key profile.Timing, limit time.Duration, done func() bool) time.Duration {
	w := t.startStopwatch(key)
	require.True(t, t.pollFor(limit, func() bool { return w.stopIf(done()) }), "%s is more than %v", key, limit)
	return w.took
}

// createTimed is like create, and also measures how long the resource is CREATING.
// It returns the status that follows.
func (t *scope) createTimed(key profile.Timing, collection string, body object) (created reply, status string) {
	created = t.post(collection, t.labelled(body)).ok(t)
	// Waiting for the list comes second, or its lag would be measured too.
	t.measure(key, pollTimeout, func() bool {
		status = t.get(collection + "/" + created.id()).text("status")
		return status != "" && status != "CREATING"
	})
	t.eventually("what was created is listed", func() bool { return t.isListed(collection, created.id()) })
	return created, status
}
