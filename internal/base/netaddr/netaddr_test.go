package netaddr

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpellingsOfOneSetAreEqual(t *testing.T) {
	texts := []string{"10.1.2.3/16", " ::ffff:10.0.0.5\n", "10.1.0.0/16", "2001:db8::1"}
	set := ParseSet(texts)
	assert.Equal(t, []string{"10.0.0.5/32", "10.1.0.0/16", "2001:db8::1/128"}, Format(set))
	assert.True(t, IsSet(texts, set))
	assert.False(t, IsSet(texts[:3], set))
	assert.False(t, IsSet(append(texts, "nonsense"), set), "an entry that cannot be read is still there")
	assert.NotNil(t, Format(nil))
}
