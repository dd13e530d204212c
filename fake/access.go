package fake

import "fmt"

// IssueKey returns a new service account key, as the JSON that
// [stackit.Config.ServiceAccountKey] takes. The key is good for every project
// of this cloud. Making one takes tens of milliseconds.
//
// The token endpoint verifies the key flow whether or not [Options.RequireAuth]
// is set, and a token that has expired or been revoked always gets 401.
func (c *Cloud) IssueKey() []byte {
	key, err := c.sim.IssueKey(tokenURL)
	check("IssueKey", err)
	return key
}

// RevokeKey ends a key from [Cloud.IssueKey] or [Project.Config]. Its tokens get
// 401, and the token endpoint answers it with 400 invalid_grant. It fails if the
// key is not an active key of this cloud.
func (c *Cloud) RevokeKey(key []byte) error {
	if err := c.sim.RevokeKey(key); err != nil {
		return fmt.Errorf("fake: RevokeKey: %w", err)
	}
	return nil
}

// RevokeTokens ends every access token issued so far, before its holder expects
// it. Their keys can get new ones.
func (c *Cloud) RevokeTokens() { c.sim.RevokeTokens() }

// AllowOnly answers 403 to every operation but ops and the token endpoint, as a
// least-privilege role would, until lift is called. Under several restrictions
// an operation must be in all of them. It panics on an unknown operation.
func (c *Cloud) AllowOnly(ops ...Op) (lift func()) {
	lift, err := c.sim.Restrict(convert(ops, func(op Op) string { return string(op) }))
	check("AllowOnly", err)
	return lift
}
