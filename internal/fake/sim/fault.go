package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Fault is a rule that makes requests fail or delays them. Package fake
// documents each field.
type Fault struct {
	Op, Resource string
	WritesOnly   bool
	Skip, Count  int
	Probability  float64
	AfterCommit  bool
	Effect       Effect
}

// EffectKind is a way in which a request fails or is delayed.
type EffectKind int

// The kinds of [Effect].
const (
	APIError EffectKind = iota + 1
	GatewayText
	GatewayHTML
	GatewayJSON
	RateLimit
	Delay
	ConnReset
	CutOff
	LandLate
	IgnoreDelete
	FailDelete
)

// Effect is what a [Fault] does.
type Effect struct {
	Kind    EffectKind
	Status  int
	Message string
	// Duration is the length of a Delay, the Retry-After of a RateLimit, or the time
	// until a LandLate takes effect.
	Duration time.Duration
}

// Check returns an error if the rule is invalid.
func (f Fault) Check() error {
	e := f.Effect
	hasStatus := slices.Contains([]EffectKind{APIError, GatewayText, GatewayHTML, GatewayJSON}, e.Kind)
	switch {
	case e.Kind == 0:
		return errors.New("the fault has no effect")
	case hasStatus && (e.Status < 200 || e.Status > 599):
		return fmt.Errorf("status %d is not from 200 to 599", e.Status)
	case e.Duration < 0:
		return fmt.Errorf("duration %v is negative", e.Duration)
	case f.Skip < 0 || f.Count < 0:
		return errors.New("skip and count must not be negative")
	case !(0 <= f.Probability && f.Probability <= 1):
		return fmt.Errorf("probability %v is not from 0 to 1", f.Probability)
	case f.AfterCommit && e.changesCommit():
		return errors.New("the effect cannot come after the commit")
	case f.Op == "":
		return nil
	}
	if err := checkOp(f.Op); err != nil {
		return err
	}
	if !e.appliesTo(&routes[slices.Index(Ops(), f.Op)]) {
		return fmt.Errorf("the effect does not apply to %s", f.Op)
	}
	return nil
}

// changesCommit reports whether the effect changes what the cloud does with a
// request, and not only what the caller receives.
func (e Effect) changesCommit() bool {
	return e.Kind == LandLate || e.Kind == IgnoreDelete || e.Kind == FailDelete
}

// appliesTo reports whether the effect has a meaning for an operation.
func (e Effect) appliesTo(rt *route) bool {
	switch e.Kind {
	case LandLate:
		return rt.isWrite()
	case IgnoreDelete:
		return strings.HasPrefix(rt.op, "Delete")
	case FailDelete:
		return rt.op == "DeleteServer" || rt.op == "DeleteVolume"
	}
	return true
}

// Inject adds a rule after those already there.
func (c *Cloud) Inject(f Fault) (remove func(), err error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return register(c, &c.faults, activeFault{Fault: f}), nil
}

// ClearFaults removes every rule.
func (c *Cloud) ClearFaults() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = nil
}

// activeFault is an injected rule, with counts of the requests that it has
// matched (seen) and been applied to (fired).
type activeFault struct {
	Fault
	seen, fired int
}

// FaultUse is a rule that can still apply, with the number of requests that it has been applied to.
type FaultUse struct {
	Fault
	Applied int
}

// ActiveFaults lists the rules that have not used up their Count, oldest first. Every
// project of a cloud has the same rules.
func (p *Project) ActiveFaults() (active []FaultUse) {
	for _, f := range p.cloud.faults {
		if !f.usedUp() {
			active = append(active, FaultUse{f.Fault, f.fired})
		}
	}
	return active
}

func (f *activeFault) usedUp() bool { return f.Count > 0 && f.fired >= f.Count }

func (f *activeFault) matches(r *request) bool {
	return (f.Op == "" || f.Op == r.route.op) && (!f.WritesOnly || r.isWrite()) && f.Effect.appliesTo(r.route) &&
		(f.Resource == "" || r.refersTo(f.Resource))
}

// faultHit is the combined effect of the rules on one request.
type faultHit struct {
	fired                   bool
	delayBefore, delayAfter time.Duration
	failure                 *Fault
}

// matchFaults checks a request against each rule in order. Delays add up, and
// it stops at the first rule that applies with any other effect.
func (c *Cloud) matchFaults(r *request) (hit faultHit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.faults {
		if f.usedUp() || !f.matches(r) {
			continue
		}
		f.seen++
		if f.seen <= f.Skip || f.Probability > 0 && c.faultRand.Float64() >= f.Probability {
			continue
		}
		f.fired++
		hit.fired = true
		switch {
		case f.Effect.Kind != Delay:
			hit.failure = &f.Fault
			return hit
		case f.AfterCommit:
			hit.delayAfter += f.Effect.Duration
		default:
			hit.delayBefore += f.Effect.Duration
		}
	}
	return hit
}

// reachesAPI reports whether the request's handler runs. It does for a read
// that is to be cut off, so that there is a real body to truncate.
func (h faultHit) reachesAPI(r *request) bool {
	return h.failure == nil || h.failure.AfterCommit || h.failure.Effect.Kind == CutOff && !r.isWrite()
}

// commitFaulty handles a request under an effect that changes its commit.
func (c *Cloud) commitFaulty(r *request, call *Call, e Effect) reply {
	faulty := *r.route
	switch e.Kind {
	case LandLate:
		c.lock()
		defer c.mu.Unlock()
		late := *call
		c.schedule(e.Duration, func() { c.commitLocked(r, &late) })
		return reply{reset: true}
	case IgnoreDelete:
		faulty.handle = func(*request) (any, error) {
			if faulty.service == balancerAPI {
				return struct{}{}, nil
			}
			return nil, nil
		}
	default:
		faulty.handle = act(func(p *Project, id string) error {
			return p.startServerDelete(id, func(s *server) { s.cancelSteps(); s.fail(cmp.Or(e.Message, deleteFailed)) })
		})
		if faulty.op == "DeleteVolume" {
			faulty.handle = actWithFlag("cascade", func(p *Project, id string, cascade bool) error {
				return p.startVolumeDelete(id, cascade, func(v *volume) { v.cancelSteps(); v.status = statusError })
			})
		}
	}
	r.route = &faulty
	return c.commit(r, call)
}

// replaceReply returns the reply that the caller gets instead of rep.
func (e Effect) replaceReply(s service, rep reply) reply {
	text := http.StatusText(e.Status)
	switch e.Kind {
	case APIError:
		return s.errorReply(newAPIError(e.Status, "%s", cmp.Or(e.Message, text)))
	case GatewayText:
		return textReply(e.Status, "upstream connect error: "+text)
	case GatewayHTML:
		page := fmt.Sprintf("<html>\n<head><title>%[1]d %[2]s</title></head>\n<body><h1>%[1]d %[2]s</h1></body>\n</html>\n", e.Status, text)
		return reply{status: e.Status, contentType: "text/html", body: []byte(page)}
	case GatewayJSON:
		return reply{status: e.Status, contentType: "application/json", body: fmt.Appendf(nil, `{"status":%d,"message":%q}`, e.Status, text)}
	case RateLimit:
		return reply{
			status: http.StatusTooManyRequests, contentType: "application/json", retryAfter: e.Duration,
			body: []byte(`{"status":429,"error":"Too Many Requests","message":"rate limit on IP level exceeded; try again later"}`),
		}
	case CutOff:
		return cutOff(rep)
	default:
		return reply{reset: true}
	}
}

// cutOff drops the second half of a body. If there is no body it resets the
// connection instead, as the status alone would be a complete reply.
func cutOff(rep reply) reply {
	if len(rep.body) == 0 {
		return reply{reset: true}
	}
	kept := len(rep.body) / 2
	rep.missing = len(rep.body) - kept
	rep.body = rep.body[:kept]
	return rep
}
