// Package conformance checks that a backend and [stackit.Client] together keep
// the client's promises. The backend is the fake, a STACKIT project, or anything
// else that serves the same API:
//
//	func TestConformance(t *testing.T) {
//		conformance.Run(t, conformance.Fake(fake.Realistic()))
//	}
//
// There are two tiers of cases. The first uses the client: it calls every
// method, repeats every change to show that the repeat sends no write, and
// triggers every sentinel error. The second, whose cases are named "probe/...",
// sends raw HTTP requests to check API behaviour that the client hides, and
// compares each result with the fake's.
//
// On a real project a run creates resources that cost money: at most six servers
// and two load balancers at a time, for some minutes. docs/conformance.md in
// this module describes such a run.
//
// Cases are added and renamed from release to release, so a backend that passes
// today may fail tomorrow.
package conformance
