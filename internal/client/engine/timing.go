package engine

import (
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// Timing holds the client's durations, as they pass on the process's clock.
type Timing struct {
	// PollInterval is the time between two polls.
	PollInterval time.Duration
	// WaitTimeout limits a wait, and a blocking deletion.
	WaitTimeout time.Duration
	// CreateMemory is how long a create is remembered.
	CreateMemory time.Duration
	// ReadLag is how long a read by ID may deny a new resource.
	ReadLag time.Duration
	// ListLag is how long a list is expected to lack a new resource at most. Only then does a wait read
	// it by ID, or a lagging list would cost every wait a request in every round.
	ListLag time.Duration
	// EvidenceTimeout is how long a teardown waits for a server to show its NICs. It is twice the
	// longest usual boot.
	EvidenceTimeout time.Duration
	// GhostMemory is how long a list may still show a resource that is gone.
	GhostMemory time.Duration
	// MaxReadAge is how old a read may be when a delete rests on it.
	MaxReadAge time.Duration

	// twinPatience is how long the maker of the oldest twin waits for the others to go. That is
	// enough for a list's lag and the next poll, and ends before a boot does.
	twinPatience time.Duration
	// raceTime is how long twins are expected to be withdrawn by their makers.
	raceTime time.Duration
	// withdrawalTime is how long after its create a resource can be withdrawn.
	withdrawalTime time.Duration
	// lengthHalfLife is how fast a list's length is forgotten. So the longer a list is, the later
	// it is tried again.
	lengthHalfLife time.Duration
	// deleteGrace is how long each attempt to delete has to show an effect. The later ones outlast
	// a boot, during which a delete may be denied.
	deleteGrace [maxDeleteAttempts]time.Duration
	// deletingGrace replaces deleteGrace while the resource shows that it is being deleted.
	deletingGrace time.Duration
	// releaseTimeout is how long a deletion waits while its resource is attached or in use.
	releaseTimeout time.Duration

	speed speed.Factor
}

// NewTiming returns the Timing for a client's settings, which are given as in life.
func NewTiming(pollInterval, waitTimeout, createMemory time.Duration, f speed.Factor) Timing {
	return Timing{
		PollInterval:    f.Real(pollInterval),
		WaitTimeout:     f.Real(waitTimeout),
		CreateMemory:    f.Real(createMemory),
		ReadLag:         f.Real(3 * pollInterval),
		EvidenceTimeout: f.Real(5 * time.Minute),
		GhostMemory:     f.Real(10 * time.Minute),
		ListLag:         f.Real(30 * time.Second),
		MaxReadAge:      f.Real(5 * time.Second),
		twinPatience:    f.Real(30 * time.Second),
		raceTime:        f.Real(2 * time.Minute),
		withdrawalTime:  f.Real(10 * time.Minute),
		lengthHalfLife:  f.Real(10 * time.Minute),
		deleteGrace:     [...]time.Duration{f.Real(30 * time.Second), f.Real(2 * time.Minute), f.Real(2 * time.Minute)},
		deletingGrace:   f.Real(3 * time.Minute),
		releaseTimeout:  f.Real(5 * time.Minute),
		speed:           f,
	}
}

// Scale returns how long a duration from elsewhere takes on the process's clock.
func (t Timing) Scale(d time.Duration) time.Duration { return t.speed.Real(d) }
