// Package conformance checks that a backend and [stackit.Client] together keep
// the client's promises. The backend is the fake, a STACKIT project, or anything
// else that serves the same API:
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, conformance.Fake(fake.Realistic()))
//	}
//
// There are two tiers. The first goes through the client: it calls every
// method, repeats every change to show that the repeat writes nothing, and
// provokes every sentinel. The second, whose cases are named "probe/...", asks
// the API in raw HTTP about what the client hides, and compares each answer with
// the fake's.
//
// On a real project a run creates resources that cost money: at most six servers
// and two load balancers at a time, for some minutes. docs/conformance.md in
// this module describes such a run.
//
// Cases are added and renamed from release to release, so a backend that passes
// today may fail tomorrow.
package conformance
