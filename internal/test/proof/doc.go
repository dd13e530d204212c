// Package proof holds the tests behind docs/guarantees.md. They drive whole
// flows through the public API, on the fake, under faults.
package proof
