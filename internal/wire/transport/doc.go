// Package transport carries requests to the STACKIT APIs. It knows their error
// formats, and none of their resources' fields. Each attempt at a request takes these steps:
//
//	admit.go         waits for the circuit breakers, the pacer and a slot
//	authenticate.go  adds the access token
//	send.go          exchanges it, and tells the API's own answer from anything else
//	record.go        tells the breakers and the pacer how it ended
//
// # The gate
//
// Pipelines can share a [Gate]. It has what protects the process and the APIs: the pacer, the
// slots, the memory for replies, and the breakers for outages. It keeps apart what belongs to a
// key, and to a tenant, which is one key in one project. A request that the client refuses to send
// fails with an error for which [WasWithheld] is true.
//
// # Retrying
//
// There are two ways to send a request, and each has its own retries. Waits and teardowns in
// the layers above may call again after those have run out.
//
// [Pipeline.Do] is for a request that is safe to send twice. It repeats that
// request after a transient failure.
//
// [Pipeline.Retry] is for a write that depends on what was read before it, such as
// a create or a read-modify-write. It calls a function with a [Try], and only a Try
// can send such a write, with [Try.Send], exactly once. The function reads with Do,
// decides, and writes with Send. Retry calls it again, from the read, if
//
//   - it returns the error of its last Send, wrapped or not, and that error is
//     transient, is a rejected token, or says that the client held or queued the write,
//     or held one of a delete's reads, until an earlier read was out of date; or
//   - it called [Try.Again], for an error that only it knows to be worth a retry.
//
// [Try.Stop] rules a retry out, as after a create that may have arrived. Any other
// error ends Retry, among them those of Do and of a nested Retry, so attempts do
// not multiply. So does a Send that was withheld, or whose reply was too large,
// even after Again. Both ways make at most six attempts, and one
// more if the last one's token was rejected, with jittered back-off that honours
// Retry-After, within [Options.RetryTimeout] and the context's deadline. An attempt
// that calls [Try.AgainUncounted] is not one of the six.
//
// [Pipeline.SendRaw] chooses between the two for a request that the library's user has written.
//
// # The context
//
// A request's context can carry three things: a [Tally] that counts its cost, the time that its
// caller has already waited ([WithTimeSpent]), and that its caller can do without the permission
// ([WithOptionalAccess]). [OnBehalfOf] merges them for a request that callers share. A delete's
// context can also say that a read will confirm it ([WithReadBack]).
package transport
