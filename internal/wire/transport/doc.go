// Package transport carries requests to the STACKIT APIs. It knows their error
// formats, and none of their resources' fields. Each request goes down a chain:
//
//	retry         repeats it after a transient failure
//	throttle      holds it for the circuit breakers, the pacers and a free slot
//	authenticate  adds the access token
//	observe       reports the attempt
//	send          exchanges it, and tells the API's own answer from anything else
//
// # Retrying
//
// There are two ways to send a request, and all retrying happens in them.
//
// [Pipeline.Do] is for a request that is safe to send twice. It repeats that
// request after a transient failure. What it returns is final.
//
// [Pipeline.Retry] is for a write that depends on what was read before it, such as
// a create or a read-modify-write. It calls a function with a [Try], and only a Try
// can send such a write, with [Try.Send], exactly once. The function reads with Do,
// decides, and writes with Send. Retry calls it again, from the read, if
//
//   - it returns the error of its last Send, wrapped or not, and that error is
//     transient, is a rejected token, or says that the back-off held the write
//     until its read was out of date; or
//   - it called [Try.Again], for an error that only it knows to be worth a retry.
//
// [Try.Stop] rules a retry out, as after a create that may have arrived. Any other
// error ends Retry, among them those of Do and of a nested Retry, so attempts do
// not multiply. So does a Send whose reply was too large, or that the back-off would
// hold for too long, even after Again. Both ways make at most six attempts, and one
// more if the last one's token was rejected, with jittered back-off that honours
// Retry-After, within [Options.RetryTimeout] and the context's deadline.
//
// Errors carry no instructions, and neither does the context. The context only
// carries a [Tally], which counts, and knows when its work began.
package transport
