package transport

import "github.com/stackit-machinery/machinery/internal/wire/pacer"

// A Gate decides when requests start, for all the Pipelines that share it. The zero Gate is ready.
type Gate struct {
	pacer pacer.Pacer
}
