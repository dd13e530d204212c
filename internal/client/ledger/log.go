package ledger

import (
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/multimap"
	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A log holds the creates whose resources a list may not show: those in flight, those whose
// response was lost or a refusal, and recent ones. It also holds the claims and the deletes that
// are under way. Creates expire as it is used.
type log struct {
	mu sync.Mutex
	// latest grows when a create begins.
	latest Mark

	byLabel labels.Index[*Create]
	byID    map[Ref]*Create
	byName  multimap.Map[Key, *Create]
	// unresolved holds the creates whose resource is not known.
	unresolved multimap.Map[scopeID, *Create]
	// ended holds the creates that are no longer in flight, oldest first.
	ended []*Create
	// lookUps holds the planned create of each LookUp that is under way.
	lookUps multimap.Map[Key, *Create]

	claims  multimap.Map[Ref, *Claim]
	deletes multimap.Map[scopeID, *runningDelete]
}

// lock locks the log, and drops what has expired. The caller must unlock log.mu.
func (l *Ledger) lock() *log {
	log := &l.log
	log.mu.Lock()
	if log.byID == nil {
		log.byID = map[Ref]*Create{}
		log.byLabel = labels.Index[*Create]{}
	}
	for len(log.ended) > 0 && time.Since(log.ended[0].endedAt) >= log.ended[0].scope.lag.List {
		log.drop(log.ended[0])
		log.ended[0].hasExpired = true
		log.ended[0] = nil
		log.ended = log.ended[1:]
	}
	return log
}
