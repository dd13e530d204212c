package stackit

import (
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/status"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Ready reports whether the network can be used.
func (n *Network) Ready() bool { return n.meaning() == status.Ready }

func (n *Network) meaning() status.Meaning { return status.Networks[n.Status] }

// Err returns [ErrFailed] if the network has failed, and otherwise nil.
func (n *Network) Err() error { return newError("", describe(kind.Network, n.ID), n.failure()) }

func (n *Network) failure() error {
	if n.meaning() != status.Failed {
		return nil
	}
	return transport.Failure(ErrFailed, n.Status)
}

func (n *Network) summary() ledger.Summary {
	return ledger.Summary{
		ID: n.ID, Name: n.Name, Labels: n.Labels, CreatedAt: n.CreatedAt, Status: n.Status,
		Creating: n.meaning() == status.Creating, Deleting: n.meaning() == status.Deleting,
		// During an update, a read may show values that are about to be replaced.
		Changing: n.meaning() == status.Changing || n.meaning() == status.Unknown,
	}
}
