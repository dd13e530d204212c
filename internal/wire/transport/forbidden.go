package transport

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// A forbiddenLog bounds the requests to an API that forbids everything, as it does once a role
// is revoked. A circuit breaker would not do: a role may lack a single permission, and the other
// operations must go on. So each operation is limited only by its own refusals, and any other
// answer from the API lifts every limit. It is safe for concurrent use.
type forbiddenLog struct {
	speed speed.Factor

	mu          sync.Mutex
	byOperation map[string]*forbiddenOperation
	refused     map[string]refusedRoute
	// Trials tell a revoked role from a few forbidden resources that use up their operation's
	// repeats. Routes that were refused before have their own, and so hold up none that was not.
	firstTrials, laterTrials *rate.Limiter
}

// A refusedRoute gets no trial during its pause, which doubles each time it ends in another refusal.
type refusedRoute struct {
	pause time.Duration
	until time.Time
}

type forbiddenOperation struct {
	last    *Error
	repeats *rate.Limiter
}

const (
	// A forbidden operation is sent freeRepeats more times, and then once in each repeatInterval.
	freeRepeats    = 10
	repeatInterval = 25 * time.Second
	// Each kind of trial allows freeTrials more requests, and one in each trialInterval.
	freeTrials    = 5
	trialInterval = 30 * time.Second
	// firstRoutePause follows a route's first refusal.
	firstRoutePause = 5 * time.Minute
	// maxRefusedRoutes bounds the memory of refusals.
	maxRefusedRoutes = 10_000
)

var errStillForbidden = errors.New("not sent, as the API has just forbidden this operation many times in a row")

// check returns the operation's last refusal if req must not be sent.
func (l *forbiddenLog) check(req Request) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	op := l.byOperation[req.Name]
	if op == nil || op.repeats.Allow() || l.allowsTrial(req) {
		return nil
	}
	return &Error{Kinds: op.last.Kinds, Status: op.last.Status, Message: op.last.Message, Cause: errStillForbidden}
}

func (l *forbiddenLog) allowsTrial(req Request) bool {
	if r, wasRefused := l.refused[req.route()]; wasRefused {
		return time.Now().After(r.until) && l.laterTrials.Allow()
	}
	// A delete always gets a first attempt. Otherwise a clean-up that meets the same protected
	// resources in each pass would never reach those behind them.
	return req.Method != http.MethodGet || l.firstTrials.Allow()
}

// forbidden records a refusal. That of a request with a body may be about the body, and so says
// nothing about the next one.
func (l *forbiddenLog) forbidden(req Request, refusal *Error) {
	if len(req.Body) > 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byOperation == nil {
		l.byOperation, l.refused = map[string]*forbiddenOperation{}, map[string]refusedRoute{}
		trials := rate.Every(l.speed.Real(trialInterval))
		l.firstTrials, l.laterTrials = rate.NewLimiter(trials, freeTrials), rate.NewLimiter(trials, freeTrials)
	}
	if len(l.refused) >= maxRefusedRoutes {
		clear(l.refused)
	}
	if r := l.refused[req.route()]; time.Now().After(r.until) {
		r.pause = max(2*r.pause, l.speed.Real(firstRoutePause))
		l.refused[req.route()] = refusedRoute{r.pause, time.Now().Add(r.pause)}
	}
	if l.byOperation[req.Name] == nil {
		l.byOperation[req.Name] = &forbiddenOperation{repeats: rate.NewLimiter(rate.Every(l.speed.Real(repeatInterval)), freeRepeats)}
	}
	l.byOperation[req.Name].last = refusal
}

// allowed records that the API has given another answer.
func (l *forbiddenLog) allowed() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byOperation, l.refused = nil, nil
}
