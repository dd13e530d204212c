package check

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

const someID = "aaaaaaaa-0000-4000-8000-000000000001"

func TestGoodInputComesBackAsItIsSent(t *testing.T) {
	var in Input
	assert.Equal(t, []string{someID}, in.IDs("IDs", []string{strings.ToUpper(someID) + "\n", someID}))
	assert.Empty(t, in.OptionalID("ID", ""))
	assert.Equal(t, "eu01", in.Region("Region", "RegionOne"))
	assert.Equal(t, "eu01-m", in.OptionalZone("Zone", " EU01-M"))
	assert.Equal(t, netip.MustParseAddr("10.0.0.1"), in.Addr("IP", netip.MustParseAddr("::ffff:10.0.0.1")))
	assert.Equal(t, netip.MustParsePrefix("10.0.0.0/8"), in.Prefix("Prefix", netip.MustParsePrefix("10.0.0.1/8")))
	assert.Equal(t, 5, OrDefault(&in, "N", 0, 5))
	in.Name("Name", "a b/c", GenericName)
	in.Description("Description", strings.Repeat("é", maxDescription))
	assert.NoError(t, in.Err())
}

func TestEachProblemIsNamedAndNoSecretIsQuoted(t *testing.T) {
	secret := strings.Repeat("s3cret", 30)
	var in Input
	in.ID("A", "{"+someID+"}")
	in.ID("B", strings.ReplaceAll(someID, "-", ""))
	in.IDs("C", []string{secret})
	in.Name("D", "", GenericName)
	in.ProjectID("E", "s3cret")
	in.Region("F", "s3cret!")
	in.OptionalZone("G", "eu01")
	in.Addr("H", netip.MustParseAddr("fe80::1%eth0"))
	in.Prefix("I", netip.MustParsePrefix("10.0.0.1/0"))
	in.Description("J", strings.Repeat("x", maxDescription+1))
	NotNegative(&in, "K", -1)
	assert.ErrorIs(t, in.Err(), sentinel.ErrInvalid)
	assert.Regexp(t, `A: .*; B: .*; C\[0\]: .*; D: .*; E: .*; F: .*; G: .*; H: .*; I: .*; J: .*; K: `, in.Err().Error())
	assert.NotContains(t, in.Err().Error(), "s3cret")
	assert.Equal(t, `"a\nb"`, QuoteIfNeeded("a\nb"))
}
