// Package bench measures what the library costs its users: requests and bytes
// in virtual time, and processor time on canned replies. Its tests check the
// counts against their targets; `make bench` prints them for
// docs/performance.md. The providers' own costs are measured in examples/providers/bench.
package bench
