package faketest

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// A reply is the body of a read. It is decoded only if a deletion is in question.
type reply struct {
	// state is the number of the history's state when the reply arrived.
	state int
	body  []byte
}

func (h *history) recordReply(body []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.replies = append(h.replies, reply{state: h.records, body: body})
}

// recordOrphans notes what was attached to something that has failed, or that is gone afterwards.
func (h *history) recordOrphans(before, after sim.Truth) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A holder comes before what it holds.
	for _, f := range before {
		holder, exists := after.Find(f.Holder)
		if f.Holder != "" && (!exists || holder.Failed || h.isOrphan[f.Holder]) {
			h.isOrphan[f.ID] = true
		}
	}
}

// recordDestruction marks the resources that a write deletes as healthy or not.
func (h *history) recordDestruction(w sim.Write) {
	h.recordOrphans(w.Before, w.Before)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range w.Before {
		for _, id := range f.Uses {
			h.wasUsed[id] = true
		}
	}
	for _, f := range w.Before {
		after, exists := w.After.Find(f.ID)
		if f.Deleting || exists && !after.Deleting {
			continue
		}
		for _, l := range h.lives[title(f.Kind, f.Name, f.Labels)] {
			if l.id == f.ID && l.last == h.records {
				l.hasFailed = f.Failed
				l.wasDestroyed = !f.Failed && !h.isOrphan[f.ID] && !h.isRollback(f, l)
			}
		}
	}
}

// isRollback reports whether a step deletes a part that it has just made, and that nothing has used.
func (h *history) isRollback(f sim.Fact, l *life) bool {
	servesByItself := f.Kind == string(stackit.KindServer) || f.Kind == string(stackit.KindLoadBalancer)
	return l.step == h.steps && !servesByItself && !h.wasUsed[f.ID]
}

// destroysMore reports whether the controller has destroyed more of the resources that it had been
// given than is allowed.
func (h *history) destroysMore(lives []*life, allowed int) bool {
	destroyed := slices.DeleteFunc(slices.Clone(lives), func(l *life) bool { return !l.wasDestroyed })
	if len(destroyed) <= allowed {
		return false
	}
	given := slices.DeleteFunc(destroyed, func(l *life) bool { return !h.wasGiven(l, lives) })
	return len(given) > allowed
}

// wasGiven reports whether a read has shown the resource as ready, before it had any twin.
func (h *history) wasGiven(l *life, lives []*life) bool {
	firstTwin := math.MaxInt
	for _, other := range lives {
		if other.id != l.id && other.last >= l.first {
			firstTwin = min(firstTwin, other.first)
		}
	}
	return slices.ContainsFunc(h.replies, func(r reply) bool {
		return r.state <= l.last && r.state < firstTwin && showsReady(r.body, l.id)
	})
}

// A shown is a resource in a reply, or a list of them.
type shown struct {
	ID, Name, Status     string
	Items, LoadBalancers []shown
}

func showsReady(body []byte, id string) bool {
	var top shown
	if !bytes.Contains(body, []byte(id)) || json.Unmarshal(body, &top) != nil {
		return false
	}
	return slices.ContainsFunc(slices.Concat([]shown{top}, top.Items, top.LoadBalancers), func(s shown) bool {
		isReady := s.Status != "CREATING" && !strings.HasSuffix(s.Status, "PENDING")
		// A load balancer's ID is its name.
		return isReady && (s.ID == id || s.Name == id)
	})
}
