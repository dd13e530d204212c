package conformance_test

import (
	"testing"

	"github.com/stackit-machinery/machinery/conformance"
	"github.com/stackit-machinery/machinery/fake"
)

func TestInstant(t *testing.T) {
	conformance.Run(t, conformance.Fake(fake.Options{}))
}

func TestRealistic(t *testing.T) {
	conformance.Run(t, conformance.Fake(fake.Realistic()))
}
