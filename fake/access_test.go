package fake_test

import (
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"github.com/stackitcloud/stackit-sdk-go/core/clients"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func parseKey(t *testing.T, data []byte) *clients.ServiceAccountKeyResponse {
	t.Helper()
	var key clients.ServiceAccountKeyResponse
	require.NoError(t, json.Unmarshal(data, &key))
	return &key
}

// fetchToken runs the SDK's key flow.
func fetchToken(t *testing.T, cloud *fake.Cloud, key *clients.ServiceAccountKeyResponse) (string, error) {
	t.Helper()
	var flow clients.KeyFlow
	require.NoError(t, flow.Init(&clients.KeyFlowConfig{
		ServiceAccountKey: key, PrivateKey: *key.Credentials.PrivateKey, HTTPTransport: cloud,
	}))
	return flow.GetAccessToken()
}

func statusWith(t *testing.T, cloud *fake.Cloud, token string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cloud.Config().Endpoints.IaaS+"/v2/regions/eu01/availability-zones", nil)
	require.NoError(t, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := cloud.RoundTrip(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	return resp.StatusCode
}

func TestTokensExpireAndCanBeRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{RequireAuth: true, TokenLifetime: time.Minute})
		keyFile := cloud.Config().ServiceAccountKey
		fresh := func() string {
			token, err := fetchToken(t, cloud, parseKey(t, keyFile))
			require.NoError(t, err)
			require.Equal(t, 200, statusWith(t, cloud, token))
			return token
		}
		token := fresh()
		assert.Equal(t, 401, statusWith(t, cloud, ""))
		assert.Equal(t, 401, statusWith(t, cloud, "made-up"))

		cloud.Advance(time.Hour)
		time.Sleep(59 * time.Second)
		assert.Equal(t, 200, statusWith(t, cloud, token))
		time.Sleep(time.Second)
		assert.Equal(t, 401, statusWith(t, cloud, token))

		token = fresh()
		cloud.RevokeTokens()
		assert.Equal(t, 401, statusWith(t, cloud, token))

		token = fresh()
		require.NoError(t, cloud.RevokeKey(keyFile))
		assert.Equal(t, 401, statusWith(t, cloud, token))
		_, err := fetchToken(t, cloud, parseKey(t, keyFile))
		assert.ErrorContains(t, err, "invalid_grant")
		assert.ErrorContains(t, cloud.RevokeKey(keyFile), "not an active key")
		assert.Empty(t, cloud.Writes(), "a token request is no write")
	})
}

func TestTokenEndpointVerifiesTheAssertion(t *testing.T) {
	cloud := fake.New(fake.Options{})
	keyFile, other := cloud.IssueKey(), parseKey(t, cloud.IssueKey()).Credentials
	for name, spoil := range map[string]func(*clients.ServiceAccountKeyCredentials){
		"private key": func(c *clients.ServiceAccountKeyCredentials) { c.PrivateKey = other.PrivateKey },
		"key ID":      func(c *clients.ServiceAccountKeyCredentials) { c.Kid = otherID },
		"issuer":      func(c *clients.ServiceAccountKeyCredentials) { c.Iss = "other@sa.stackit.invalid" },
		"subject":     func(c *clients.ServiceAccountKeyCredentials) { c.Sub = uuid.MustParse(otherID) },
		"audience":    func(c *clients.ServiceAccountKeyCredentials) { c.Aud = "other" },
	} {
		key := parseKey(t, keyFile)
		spoil(key.Credentials)
		_, err := fetchToken(t, cloud, key)
		assert.ErrorContains(t, err, "invalid_grant", name)
	}

	token, err := fetchToken(t, cloud, parseKey(t, keyFile))
	require.NoError(t, err)
	cloud.RevokeTokens()
	assert.Equal(t, 401, statusWith(t, cloud, token), "even where no token is required")
	assert.Equal(t, 200, statusWith(t, cloud, "made-up"))
}

func TestAllowOnly(t *testing.T) {
	cloud := fake.New(fake.Options{RequireAuth: true})
	client := cloud.Client()
	lift := cloud.AllowOnly(fake.OpListServers)

	assert.NoError(t, listServers(t.Context(), client))
	_, err := client.ListZones(t.Context())
	assert.ErrorIs(t, err, stackit.ErrForbidden)
	assert.ErrorContains(t, err, "ListAvailabilityZones")

	lift()
	_, err = client.ListZones(t.Context())
	assert.NoError(t, err)
}
