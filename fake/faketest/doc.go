// Package faketest finds the faults that a controller does not survive.
//
// [Explore] runs a controller on a fake cloud once, and then again for each way in which each of
// its requests can fail, or meet a second controller or an [Event]. It reports the runs that do not
// end as the first one did: with a duplicate, a leak or a loss. [Read] and [Write] let the
// controller's own store fail too.
//
// The Check functions and the [Referee] judge a cloud in an ordinary test. They return errors, so
// they suit any test framework, and report every violation together.
package faketest
