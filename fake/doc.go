// Package fake is an in-memory STACKIT for tests.
//
// It replaces the HTTP transport, not the client. [Project.Client] is the real
// [stackit.Client] on an in-process transport, so a test runs the encoding,
// retries and idempotency that production runs:
//
//	cloud := fake.New(fake.Options{})
//	network := cloud.SeedNetwork(stackit.NetworkSpec{Name: "nodes"})
//	cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
//
//	reconcile(ctx, cloud.Client(), network.ID) // the code under test
//
//	servers := cloud.Servers() // one, although a reply was lost
//
// # Limits
//
// The fake follows public evidence of how STACKIT behaves, and has not been
// compared with the real cloud. It runs no machines and carries no traffic. A
// route that it does not implement returns 501. docs/fake.md in this module
// lists what is left out, and docs/fake-behaviour.md the evidence for the rest.
//
// It has no idempotency of its own: a create that is sent twice makes a
// duplicate, and a resource can fail after its request was accepted.
//
// # Time
//
// With zero [Options] nothing takes time. Otherwise resources change state as
// [time.Now] advances. The fake starts no goroutines and needs no Close, so a
// cloud made inside a [testing/synctest] bubble runs in virtual time. Outside
// one, use [Cloud.Advance].
//
// # Mistakes in a test
//
// Set-up that cannot work, such as a negative duration or a seeded server
// without a network, panics with the reason. Calls that depend on what the code
// under test has done, such as [Project.Remove], return an error.
package fake
