package stackit

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		"its name and network":   {machine, Server{ID: "1", Name: "a", Status: ServerStatusActive, NICs: in("ours")}, owned},
		"another network":        {machine, Server{ID: "1", Name: "a", Status: ServerStatusActive, NICs: in("theirs")}, foreign},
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

func TestAttacherBelievesTheReadOverTheRefusal(t *testing.T) {
	for name, c := range map[string]struct {
		needed        []bool
		refusal, want error
	}{
		"already done":    {[]bool{false}, errors.New("written"), nil},
		"done meanwhile":  {[]bool{true, false}, ErrConflict, nil},
		"a real conflict": {[]bool{true, true}, ErrConflict, ErrConflict},
		"a false 404":     {[]bool{true, true}, ErrNicNotFound, ErrConflict},
	} {
		wrote := false
		write := new(backend).attachmentWrite(attachment{
			isDetach: true,
			isNeeded: func(context.Context) (needed bool, _ error) {
				needed, c.needed = c.needed[0], c.needed[1:]
				return needed, nil
			},
			write: func(context.Context, *transport.Try, string, string) error { return c.refusal },
		}, &wrote)
		err := write(t.Context(), nil)
		assert.ErrorIs(t, err, c.want, name)
		assert.False(t, wrote, name)
	}
}
