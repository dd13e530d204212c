package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// maxRechecks is how often a 404 is checked again. The pauses double, and fill the lag.
const maxRechecks = 4

// Recheck implements [kind.Rechecker]. It is the one rule for a 404: that of a new resource is
// believed only once [ledger.Scope.ReadLagLeft] has passed.
func (e *Engine) Recheck(ctx context.Context, k *kind.Kind, id string, send func() error) error {
	lag := e.scope(k).ReadLagLeft(id)
	trustedFrom := time.Now().Add(lag)
	for pause := lag/(1<<maxRechecks-1) + 1; ; pause *= 2 {
		isTrusted := time.Until(trustedFrom) <= 0
		err := send()
		if isTrusted || !errors.Is(err, k.NotFound) {
			return err
		}
		if err := batch.Sleep(ctx, min(pause, time.Until(trustedFrom))); err != nil {
			return err
		}
	}
}

// Doubts implements [kind.Rechecker].
func (e *Engine) Doubts(k *kind.Kind, id string) bool { return e.scope(k).ReadLagLeft(id) > 0 }

// recheckReferences applies the rule to the resources that a write refers to. A 404 about one that
// may be false becomes ErrNotReady, and the write is tried again.
func (e *Engine) recheckReferences(try *transport.Try, uses []ledger.Ref, write func() error) error {
	doubted := slices.DeleteFunc(slices.Clone(uses), func(ref ledger.Ref) bool { return !e.Doubts(ref.Kind(), ref.ID()) })
	err := write()
	if !slices.ContainsFunc(doubted, func(ref ledger.Ref) bool { return transport.SaysMissing(err, ref.Kind()) }) {
		return err
	}
	try.Again()
	return transport.Reclassify(err, sentinel.ErrNotReady)
}
