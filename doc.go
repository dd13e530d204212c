// Package machinery is the root of a library for controllers that create and
// delete machines on STACKIT. It holds no code:
//
//   - [github.com/stackit-machinery/machinery/stackit] is the client: typed,
//     idempotent servers, NICs and load balancer target sets, with sentinel
//     errors.
//   - [github.com/stackit-machinery/machinery/fake] is an in-memory cloud that
//     the real client runs against in tests.
//   - [github.com/stackit-machinery/machinery/conformance] is one suite for the
//     fake and for a real project.
//
// The library is independent of STACKIT and has not yet been run against the
// real cloud.
package machinery
