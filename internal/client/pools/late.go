package pools

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A write that is still on its way can undo an edit, and no read shows it. An update of the whole
// balancer is stopped by sending another, which changes the version. A write of a pool alone cannot
// be stopped. Until it can no longer land, an edit that it would undo is made, but does not succeed.

// ErrMayBeUndone is the result of such an edit.
var ErrMayBeUndone = fmt.Errorf("%w: the pool is as it should be, but an earlier write had no response and may still change it", sentinel.ErrOutcomeUnknown)

// A history is what is still open about a balancer's writes. It changes only under the balancer's lock.
type history struct {
	late []lateWrite
	// openVersion is set if an update to that version may be on its way.
	openVersion string
	// unseen is the last write of a pool alone, until a read has shown it.
	unseen *poolWrite
}

// A lateWrite is one that had no response.
type lateWrite struct {
	pools []nlb.Pool
	// version is empty for a write of a pool alone.
	version   string
	expiresAt time.Time
}

// A poolWrite is a write of a pool alone.
type poolWrite struct {
	pool nlb.Pool
	// before is the balancer as it was read for this write.
	before *nlb.Balancer
	// settledAt is the earliest time to read it back.
	settledAt time.Time
}

func (e *Editor) history(balancer string) history {
	h, _ := e.Memory.histories.Get(e.Scope.Ref(balancer))
	h.late = slices.DeleteFunc(slices.Clone(h.late), func(w lateWrite) bool { return time.Now().After(w.expiresAt) })
	return h
}

func (e *Editor) changeHistory(balancer string, change func(*history)) {
	h := e.history(balancer)
	change(&h)
	e.Memory.histories.Set(e.Scope.Ref(balancer), h)
}

func (e *Editor) recordLateWrite(balancer, version string, pools ...nlb.Pool) {
	e.changeHistory(balancer, func(h *history) {
		h.late = append(h.late, lateWrite{pools: pools, version: version, expiresAt: time.Now().Add(e.Timing.CreateMemory)})
		if version != "" {
			h.openVersion = version
		}
	})
}

// Observe takes note of a balancer that was read under its lock. Then [Editor.MustUpdate] is up to date.
func (e *Editor) Observe(balancer *nlb.Balancer) {
	version := balancer.GetVersion()
	e.changeHistory(balancer.GetName(), func(h *history) {
		h.late = slices.DeleteFunc(h.late, func(w lateWrite) bool { return w.version != "" && w.version != version })
		if h.openVersion != version {
			h.openVersion = ""
		}
		if h.unseen == nil || !h.unseen.isShownBy(balancer) {
			return
		}
		// If the write has not changed the version, another process may still send an update that it
		// has prepared before. A new version proves nothing if another process has been writing too.
		keptVersion := version == h.unseen.before.GetVersion()
		if keptVersion {
			e.Memory.poolWritesKeepVersion.Store(true)
		}
		if (keptVersion || h.unseen.otherPoolsDifferIn(balancer)) && e.mayUpdate(balancer.GetName()) {
			h.openVersion = version
		}
		h.unseen = nil
	})
}

func (w *poolWrite) isShownBy(balancer *nlb.Balancer) bool {
	pool, ok := poolNamed(balancer.TargetPools, w.pool.GetName())
	return ok && readState(pool).equal(readState(w.pool))
}

func (w *poolWrite) otherPoolsDifferIn(balancer *nlb.Balancer) bool {
	return !reflect.DeepEqual(withPool(w.before, w.pool).TargetPools, withPool(balancer, w.pool).TargetPools)
}

// MustUpdate reports whether an update may be on its way that would undo a change, even one that needs
// no write. [Editor.Update] and [Editor.Supersede] both stop it.
func (e *Editor) MustUpdate(balancer string) bool { return e.history(balancer).openVersion != "" }

// RequireLasting returns [ErrMayBeUndone] if a write that may still land would undo the edit.
func (e *Editor) RequireLasting(ref Ref, edit Edit) error {
	for _, late := range e.history(ref.LoadBalancer).late {
		pool, ok := poolNamed(late.pools, ref.Pool)
		if ok && readState(pool).wouldChange(edit) {
			return ErrMayBeUndone
		}
	}
	return nil
}
