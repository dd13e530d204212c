package stackit

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// These parts decide without a request, or are handed their requests as functions.

func TestOwnerJudges(t *testing.T) {
	machine := owner{labels: Labels{"machine": "a"}, name: "a", networkID: "ours"}
	in := func(network string) []NIC {
		return []NIC{{NetworkID: network, IPv4: netip.MustParseAddr("10.0.0.1")}}
	}
	for name, c := range map[string]struct {
		owner  owner
		server Server
		want   ownership
	}{
		"its labels":             {machine, Server{ID: "1", Labels: machine.labels}, owned},
		"its name and network":   {machine, Server{ID: "1", Name: "a", NICs: in("ours")}, owned},
		"another network":        {machine, Server{ID: "1", Name: "a", NICs: in("theirs")}, foreign},
		"another machine's key":  {machine, Server{ID: "1", Name: "a", Labels: Labels{"machine": "b"}, NICs: in("ours")}, foreign},
		"its ID":                 {owner{serverID: "1"}, Server{ID: "1"}, owned},
		"its labels, another ID": {owner{serverID: "2", labels: machine.labels}, Server{ID: "1", Labels: machine.labels}, foreign},
		"no labels at all":       {owner{}, Server{ID: "1"}, foreign},
	} {
		got, err := c.owner.judge(t.Context(), &nicSearch{}, &c.server)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, name)
	}
}

func TestADeletionIsDueWhenItsGraceEndsOrTheStatusChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		active, deleting, failed := &Server{Status: ServerStatusActive}, &Server{Status: ServerStatusDeleting}, &Server{Status: ServerStatusError}
		var d deletion
		require.ErrorIs(t, d.advance(active, time.Now(), func() error { return ErrUnavailable }), ErrUnavailable)
		assert.True(t, d.isDue(active), "a request that failed is no attempt")

		require.NoError(t, d.advance(active, time.Now(), func() error { return nil }))
		assert.Equal(t, []bool{false, false, true}, []bool{d.isDue(active), d.isDue(deleting), d.isDue(failed)})
		time.Sleep(deleteGrace[0])
		assert.Equal(t, []bool{true, false}, []bool{d.isDue(active), d.isDue(deleting)})

		d = deletion{}
		assert.NoError(t, d.advance(deleting, time.Now(), func() error { return errors.New("another's deletion is under way") }))
	})
}

func TestAttacherBelievesTheReadOverTheRefusal(t *testing.T) {
	a := attacher{api: iaas.New(transport.New(transport.Options{RetryTimeout: time.Minute}), "", "", "")}
	for name, c := range map[string]struct {
		needed        []bool
		refusal, want error
	}{
		"already done":    {[]bool{false}, errors.New("written"), nil},
		"done meanwhile":  {[]bool{true, false}, ErrConflict, nil},
		"a real conflict": {[]bool{true, true}, ErrConflict, ErrConflict},
		"a false 404":     {[]bool{true, true}, ErrNicNotFound, ErrConflict},
	} {
		wrote, err := a.apply(t.Context(), attachRequest{
			book: new(ledger.Ledger).Book(ledger.Scope{}, ledger.Lag{}),
			isNeeded: func() (needed bool, _ error) {
				needed, c.needed = c.needed[0], c.needed[1:]
				return needed, nil
			},
			write: func(context.Context, *transport.Try, string, string) error { return c.refusal },
		})
		assert.ErrorIs(t, err, c.want, name)
		assert.False(t, wrote, name)
	}
}

func TestProvisionerReturnsNoServerThatFallsShortOfItsSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := newStubFleet(1)
		p := provisioner{poller: newServerPoller(fleet, new(ledger.Ledger).Book(ledger.Scope{}, ledger.Lag{}), waiter{interval: time.Second, timeout: time.Minute}, newListStats(waiter{interval: time.Second}, never))}
		_, _, err := p.waitAndComplete(t.Context(), &Server{ID: "0", Status: ServerStatusError}, ServerSpec{}, false)
		assert.ErrorIs(t, err, ErrServerFailed)
		assert.Empty(t, fleet.requests)
		_, _, err = p.waitAndComplete(t.Context(), &Server{ID: "0"}, ServerSpec{}, false)
		assert.ErrorIs(t, err, ErrNotReady, "its NIC has no address")
	})
}

func TestBalancerManagerEditsOnlyWhatDiffers(t *testing.T) {
	w := &nlb.Balancer{Name: new("lb"), PlanId: new("p10"), Labels: &map[string]string{"a": "1"}}
	for _, c := range []struct {
		spec   LoadBalancerSpec
		edited bool
	}{
		{LoadBalancerSpec{Plan: "p10", Labels: Labels{"a": "1"}}, false},
		{LoadBalancerSpec{Labels: Labels{"b": "2"}}, true},
		{LoadBalancerSpec{Labels: Labels{"a": "1", "b": "2"}}, false},
	} {
		edited, err := balancerManager{}.applySpec(t.Context(), w, c.spec)
		require.NoError(t, err)
		assert.Equal(t, c.edited, edited, c.spec.Labels)
	}
	assert.Equal(t, "p10", w.GetPlanId())
}
