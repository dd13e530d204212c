package ledger

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A createLog holds the creates whose resources a list may not show: those in flight,
// those whose response was lost or a refusal, and recent ones. Entries expire as it is used.
type createLog struct {
	mu sync.Mutex
	// latest grows when a create begins.
	latest  Mark
	byLabel labels.Index[*Create]
	byID    map[Key]*Create
	byName  createIndex
	byUse   createIndex
	// inFlight counts the creates that have not ended.
	inFlight int
	// lost holds the creates whose response was lost, until their resource is seen. refused does
	// the same for those that were refused.
	lost, refused map[*Create]struct{}
	// mayBeNew holds what a read from before a create has shown with that create's identity:
	// its resource, or a predecessor. The time is until when a read by ID may deny it.
	mayBeNew map[Key]time.Time
	// ended holds the creates that are no longer in flight, oldest first.
	ended []*Create
	// lookUps holds the planned create of each LookUp that is under way.
	lookUps createIndex
}

// A createIndex holds any number of creates for each key.
type createIndex map[Key]map[*Create]struct{}

func (x createIndex) add(key Key, c *Create) {
	if x[key] == nil {
		x[key] = map[*Create]struct{}{}
	}
	x[key][c] = struct{}{}
}

func (x createIndex) remove(key Key, c *Create) {
	if delete(x[key], c); len(x[key]) == 0 {
		delete(x, key)
	}
}

// A Create is one create request. It is pending until the ID of its resource is known.
type Create struct {
	book     Book
	number   Mark
	identity labels.Set
	resource Summary
	uses     []Key
	endedAt  time.Time
	// resolvedAt is when its resource was first known to exist. It was made no later.
	resolvedAt time.Time
	expired    bool
	// readable is whether a read by ID has returned the resource.
	readable bool
	// listed is its likely resource, if a read has shown that while it was in flight.
	listed Summary
	// wasRefused is whether the answer was a refusal. Its resource, if it has one, is then a guess.
	wasRefused bool
	// isOutdated is set while it is only planned: see LookUp.
	isOutdated bool
}

// A Mark is a point in the order of creates. Unlike a time, it is never the same
// before and after one.
type Mark uint64

// Mark returns the present point. Take it before a read is sent.
func (b Book) Mark() Mark {
	log := b.lock()
	defer log.mu.Unlock()
	return log.latest
}

// lock locks the log, and drops what has expired. The caller must unlock log.mu.
func (b Book) lock() *createLog {
	log := &b.ledger.creates
	log.mu.Lock()
	if log.byID == nil {
		log.byLabel, log.byID, log.lost = labels.Index[*Create]{}, map[Key]*Create{}, map[*Create]struct{}{}
		log.byName, log.byUse, log.mayBeNew = createIndex{}, createIndex{}, map[Key]time.Time{}
		log.lookUps, log.refused = createIndex{}, map[*Create]struct{}{}
	}
	maps.DeleteFunc(log.mayBeNew, func(_ Key, until time.Time) bool { return time.Until(until) <= 0 })
	for len(log.ended) > 0 && time.Since(log.ended[0].endedAt) >= log.ended[0].book.lag.List {
		log.drop(log.ended[0])
		log.ended[0].expired = true
		log.ended[0], log.ended = nil, log.ended[1:]
	}
	return log
}

func (log *createLog) drop(c *Create) {
	log.byLabel.Remove(c, c.resource.Labels)
	delete(log.lost, c)
	delete(log.refused, c)
	log.byName.remove(c.book.Key(c.resource.Name), c)
	for _, key := range c.uses {
		log.byUse.remove(key, c)
	}
	if key := c.book.Key(c.resource.ID); log.byID[key] == c {
		delete(log.byID, key)
	}
}

// land records that a create is no longer in flight. It returns what was listed for it
// meanwhile, unless another create has made that.
func (log *createLog) land(c *Create) (listed Summary) {
	log.inFlight--
	key := c.book.Key(c.listed.ID)
	if log.byID[key] != c {
		return Summary{}
	}
	delete(log.byID, key)
	return c.listed
}

func (log *createLog) resolve(c *Create, made Summary) {
	delete(log.lost, c)
	delete(log.refused, c)
	c.resource.ID, c.resource.CreatedAt, c.resource.Creating = made.ID, made.CreatedAt, made.Creating
	log.byID[c.book.Key(made.ID)], c.resolvedAt = c, time.Now()
}

// matching returns the creates of resources with the labels, within parent unless that is empty.
func (b Book) matching(log *createLog, parent string, set labels.Set) []*Create {
	return slices.DeleteFunc(log.byLabel.Matching(set), func(c *Create) bool {
		return c.book.scope != b.scope || parent != "" && parent != c.resource.Parent
	})
}

func (b Book) named(log *createLog, name string) []*Create {
	return slices.Collect(maps.Keys(log.byName[b.Key(name)]))
}

// identifies reports whether a resource has the create's identity and parent.
func (c *Create) identifies(s Summary) bool {
	return s.HasIdentity(c.identity, c.resource.Name) && s.Parent == c.resource.Parent
}

func (log *createLog) begin(c *Create) {
	log.latest++
	log.inFlight++
	c.number = log.latest
	log.byLabel.Add(c, c.resource.Labels)
	log.byName.add(c.book.Key(c.resource.Name), c)
	for _, key := range c.uses {
		log.byUse.add(key, c)
	}
	log.outdateLookUps(c)
}

// AwaitDeletes waits for whoever holds the lock of a resource that the create uses. A delete
// holds that lock, and asks for [Book.Users] under it. So each delete either has ended when
// this returns, or learns of the create.
func (c *Create) AwaitDeletes(ctx context.Context) error {
	for _, key := range c.uses {
		unlock, err := c.book.ledger.locks.Lock(ctx, key)
		if err != nil {
			return err
		}
		unlock()
	}
	return nil
}

// End records that the create made a resource. If made has no ID, the response was lost. Unless
// its resource has been seen already, the create stays pending until it is, or until it expires.
func (c *Create) End(made Summary) {
	log := c.book.lock()
	defer log.mu.Unlock()
	log.end(c, made, log.lost)
}

// Refused records that the create was refused or not sent. It is then not pending, and claims
// nothing. But a gateway can refuse what the API has carried out. So only a later look-up proves
// absence, and a resource with its identity that appears while it is remembered is taken as its own.
func (c *Create) Refused() {
	log := c.book.lock()
	defer log.mu.Unlock()
	c.wasRefused = true
	log.end(c, Summary{}, log.refused)
	log.outdateLookUps(c)
}

// end adds the create to unresolved unless its resource is known.
func (log *createLog) end(c *Create, made Summary, unresolved map[*Create]struct{}) {
	if listed := log.land(c); made.ID == "" {
		made = listed
	}
	c.endedAt = time.Now()
	log.ended = append(log.ended, c)
	if made.ID == "" {
		unresolved[c] = struct{}{}
	} else {
		log.resolve(c, made)
	}
}

// update calls change with the create of a resource, if that is remembered.
func (b Book) update(id string, change func(*createLog, *Create)) {
	log := b.lock()
	defer log.mu.Unlock()
	if c := log.byID[b.Key(id)]; c != nil {
		change(log, c)
	}
}

// Forget drops the create of a resource that no longer exists.
func (b Book) Forget(id string) {
	b.update(id, func(log *createLog, c *Create) {
		if !c.endedAt.IsZero() {
			log.drop(c)
		}
	})
}

// MarkDeleting records that a resource's deletion has begun. Its create is kept until
// a read finds it gone: a list that has never shown it cannot show that either.
func (b Book) MarkDeleting(id string) {
	b.update(id, func(_ *createLog, c *Create) { c.resource.Deleting = true })
}

// Relabel records all the labels that a resource now has.
func (b Book) Relabel(id string, set labels.Set) {
	b.update(id, func(log *createLog, c *Create) {
		log.byLabel.Remove(c, c.resource.Labels)
		c.resource.Labels = maps.Clone(set)
		log.byLabel.Add(c, c.resource.Labels)
	})
}
