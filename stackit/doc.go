// Package stackit manages servers, NICs, load balancer target sets and what
// surrounds them in one STACKIT project, for controllers that must be able to
// repeat any call after any failure.
//
// # Verbs
//
// A verb means the same on every resource.
//
//   - Ensure finds the resource by its Identity labels, and creates it if there
//     is none. With IdentityByName, and for a key pair or a balancer's
//     credential, it goes by the name. It brings one match to the spec, or returns
//     it with [ErrSpecMismatch] if a field differs that cannot be changed in
//     place. It reports several matches ([ErrAmbiguous]) and one that is being
//     deleted ([ErrNotReady]). It never waits for the cloud, and deletes nothing
//     but a duplicate that it has just made. If the spec has an ID, Ensure reads
//     that resource and never creates one: if it is gone, that is its [ErrNotFound].
//   - Get reads by ID, and returns the resource's own [ErrNotFound] if it does
//     not exist.
//   - List returns what matches a filter, ordered by ID. Lists can lag behind a
//     create.
//   - Find is Ensure's look-up alone, and Watch reports changes as they are seen.
//   - Set makes a collection exactly what was given. Add and Remove, Attach and
//     Detach, and Grow change only what they name.
//   - Update applies the fields that a spec sets to a resource that exists. Diff only compares them.
//   - Start and Stop begin to switch a server on or off.
//   - Delete starts a deletion. Deleting or detaching what is absent succeeds.
//     Deleting what this Client is creating or changing something with is [ErrInUse].
//   - Wait blocks until the cloud has finished, retrying transient errors, for
//     at most [Config.WaitTimeout]. Only waits, teardowns, [Client.Sweep] and
//     [Client.ProvisionServer] wait for the cloud, and teardowns and sweeps have an
//     Advance form that does not.
//   - Validate, on a resource's spec, is the check of its input alone. It needs no Client.
//
// A call that finds the cloud as it should be writes nothing, and reports
// [Unchanged].
//
// There are four exceptions.
// [Client.EnsureAllowedAddresses] is an Add. [Client.UpdateLoadBalancerCredential]
// always writes, as a password cannot be read back. [Client.SetSecurityGroupRules]
// keeps a group's default egress rules unless it is told otherwise. [Client.ListImages]
// returns the newest first.
//
// [Client.Do] sends any other request, and has rules of its own.
//
// # Errors
//
// Every error of a Client is an [*Error] that matches sentinels through [errors.Is]. Any
// call can return [ErrInvalid]; [ErrUnauthenticated], [ErrForbidden] or
// [ErrProjectUnavailable]; [ErrRateLimited] or [ErrUnavailable]; or its context's
// error, and a write [ErrReadOnly]. Methods list only their further ones. Input
// is checked before anything is written, but the API can still refuse a later
// request as invalid.
//
// "Not found" and empty lists come only from the API's own well-formed
// answer, never from a gateway's page or a broken reply. A reply is refused, and
// not retried, if it has more than 64 MiB without its user data (8 MiB from the load
// balancer API), or is past a limit of depth, items or pages. docs/configuration.md
// lists the limits.
//
// # Retries
//
// Reads and repeatable writes get up to six attempts when the API is unavailable
// or rate limiting, with jittered back-off that honours Retry-After, within
// [Config.RetryTimeout] and the caller's deadline. A rejected token allows one more.
// A read-modify-write starts again from the read.
//
// All callers of a Client share its circuit breakers, so only
// a few requests are sent during an outage, or while an API forbids everything.
// After a 429 the Client learns the rate limit and keeps within it. Writes go
// first, and older calls have a bounded head start.
//
// A panic in a hook or a transport is raised in the goroutines of the callers that
// were waiting for it, with its value unchanged unless it is a runtime error.
//
// A create is never sent again while it may have arrived. The Client looks for
// the resource, and otherwise returns [ErrOutcomeUnknown] until the resource
// appears or [Config.CreateMemory] has passed.
package stackit
