package fake

import "fmt"

// IssueKey returns a new service account key, as the JSON that
// [stackit.Config.ServiceAccountKey] takes. The key is valid for every project
// of this cloud. Generating one takes tens of milliseconds.
//
// The token endpoint verifies the key flow whether or not [Options.RequireAuth]
// is set, and a token that has expired or been revoked always gets 401.
func (c *Cloud) IssueKey() []byte {
	key, err := c.sim.IssueKey(tokenURL)
	panicOnError("IssueKey", err)
	return key
}

// RevokeKey revokes a key from [Cloud.IssueKey] or [Project.Config]. Requests
// with its tokens get 401, and the token endpoint rejects the key with 400
// invalid_grant. It returns an error if key is not an active key of this cloud.
func (c *Cloud) RevokeKey(key []byte) error {
	if err := c.sim.RevokeKey(key); err != nil {
		return fmt.Errorf("fake: RevokeKey: %w", err)
	}
	return nil
}

// RevokeTokens revokes every access token issued so far, before it expires. The
// keys stay valid, so clients can fetch new tokens.
func (c *Cloud) RevokeTokens() { c.sim.RevokeTokens() }

// AllowOnly makes every operation except ops and the token endpoint fail with
// 403, as a least-privilege role would, until lift is called. If several
// restrictions are active, an operation must be allowed by all of them. It
// panics on an unknown operation.
func (c *Cloud) AllowOnly(ops ...Op) (lift func()) {
	lift, err := c.sim.Restrict(mapSlice(ops, func(op Op) string { return string(op) }))
	panicOnError("AllowOnly", err)
	return lift
}
