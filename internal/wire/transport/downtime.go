package transport

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// maxDowntime bounds the time that is left out, as a rate limit may bind for good.
const maxDowntime = time.Hour

// UptimeSince is [time.Since], less the time in which an overload or an outage has kept the Pipeline's
// tenant, or others behind its address, from using the API of a kind.
func (p *Pipeline) UptimeSince(k *kind.Kind, t time.Time) time.Duration {
	down := p.tenant.downtimes[serviceOf(k)].since(t)
	return time.Since(t) - min(down, p.options.Speed.Real(maxDowntime))
}

// recordOverload counts as downtime a long pause, and the time for which it is remembered. This process
// may be served meanwhile, while others with less luck still pause.
func (p *Pipeline) recordOverload(service Service) {
	p.tenant.downtimes[service].lastsUntil(time.Now().Add(p.options.Speed.Real(pacer.Memory)))
}

// recordTrip counts the time until a breaker's next probe as downtime. A narrow role is none, as it never ends.
func (p *Pipeline) recordTrip(service Service, tripped *breaker.TrippedError) {
	down, isAPI := p.tenant.downtimes[service]
	if isAPI && !errors.Is(tripped.Cause, sentinel.ErrForbidden) {
		down.lastsUntil(tripped.Until)
	}
}

// A downtime holds the spans in which one tenant could not use one API.
type downtime struct {
	mu sync.Mutex
	// spans are in order, and do not overlap.
	spans []span
}

type span struct{ from, to time.Time }

// lastsUntil records that the API cannot be used from now until the given time.
func (d *downtime) lastsUntil(end time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spans = slices.DeleteFunc(d.spans, func(s span) bool { return time.Since(s.to) > maxDowntime })
	last := len(d.spans) - 1
	switch {
	case last < 0 || time.Now().After(d.spans[last].to):
		d.spans = append(d.spans, span{from: time.Now(), to: end})
	case end.After(d.spans[last].to):
		d.spans[last].to = end
	}
}

// since returns how much of the time from t until now the spans cover.
func (d *downtime) since(t time.Time) (total time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.spans {
		end := earlier(s.to, time.Now())
		total += max(0, min(end.Sub(s.from), end.Sub(t)))
	}
	return total
}
