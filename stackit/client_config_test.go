package stackit_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// splitKey returns a service account key without its private key, and that.
func splitKey(t *testing.T, key []byte) (bare, private []byte) {
	var fields map[string]any
	require.NoError(t, json.Unmarshal(key, &fields))
	credentials := fields["credentials"].(map[string]any)
	private = []byte(credentials["privateKey"].(string))
	delete(credentials, "privateKey")
	bare, err := json.Marshal(fields)
	require.NoError(t, err)
	return bare, private
}

func TestNewNamesTheCauseAndQuotesNoSecret(t *testing.T) {
	good := fake.New(fake.Options{RequireAuth: true}).Config()
	key := good.ServiceAccountKey
	bare, private := splitKey(t, key)
	for want, change := range map[string]func(*stackit.Config){
		`"eu01-1" is an availability zone; its region is "eu01"`: func(c *stackit.Config) { c.Region = "eu01-1" },
		`"eu01-m" is an availability zone`:                       func(c *stackit.Config) { c.Region = "EU01-M" },
		"Region: is not a region name":                           func(c *stackit.Config) { c.Region = "eu01/../x" },
		"ProjectID: is not a UUID":                               func(c *stackit.Config) { c.ProjectID = string(key) },
		"ProjectID: is required; Region: is required":            func(c *stackit.Config) { c.ProjectID, c.Region = "", "\n" },
		"ServiceAccountKey: is required":                         func(c *stackit.Config) { c.ServiceAccountKey = nil },
		"ServiceAccountKey: is empty":                            func(c *stackit.Config) { c.ServiceAccountKey, c.DefaultCredentials = []byte("\n"), true },
		"ServiceAccountKey: is a PEM block":                      func(c *stackit.Config) { c.ServiceAccountKey = private },
		"ServiceAccountKey: is base64-encoded":                   func(c *stackit.Config) { c.ServiceAccountKey = base64.StdEncoding.AppendEncode(nil, key) },
		"ServiceAccountKey: is not valid JSON":                   func(c *stackit.Config) { c.ServiceAccountKey = key[:len(key)-40] },
		`has no "credentials" object`:                            func(c *stackit.Config) { c.ServiceAccountKey = []byte("{}") },
		"holds no private key":                                   func(c *stackit.Config) { c.ServiceAccountKey = bare },
		"not an unencrypted RSA key":                             func(c *stackit.Config) { c.ServiceAccountKey, c.PrivateKey = bare, private[:300] },
		"Endpoints.IaaS: is not an http or https URL":            func(c *stackit.Config) { c.Endpoints.IaaS = "iaas.invalid" },
		`without "/v2"`:                                          func(c *stackit.Config) { c.Endpoints.IaaS += "/v2/" },
		"Endpoints.LoadBalancer: must not have a query":          func(c *stackit.Config) { c.Endpoints.LoadBalancer += "?a=b" },
		"Endpoints.Token: must not hold a user name":             func(c *stackit.Config) { c.Endpoints.Token = "https://a:b@token.invalid" },
		"UserAgent: has a control character":                     func(c *stackit.Config) { c.UserAgent = "a\r\nb: c" },
		"PollInterval: must not be negative":                     func(c *stackit.Config) { c.PollInterval = -time.Second },
		"RequestsPerSecond":                                      func(c *stackit.Config) { c.RequestsPerSecond = -1 },
	} {
		config := good
		change(&config)
		_, err := stackit.New(config)
		require.ErrorIs(t, err, stackit.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), string(private[40:80]))
	}
}

func TestValuesWorkAsPeopleSupplyThem(t *testing.T) {
	cloud := fake.New(fake.Options{RequireAuth: true})
	project := cloud.AddProject("abcdef00-0000-4000-8000-000000000001", "eu01")
	bare, private := splitKey(t, project.Config().ServiceAccountKey)
	// The SDK would prefer these to the key that is given.
	t.Setenv("STACKIT_PRIVATE_KEY", "another key")
	t.Setenv("STACKIT_TOKEN_BASEURL", "https://elsewhere.invalid/nothing")
	for name, change := range map[string]func(*stackit.Config){
		"project ID":  func(c *stackit.Config) { c.ProjectID = "\ufeff" + strings.ToUpper(c.ProjectID) + "\r\n" },
		"RegionOne":   func(c *stackit.Config) { c.Region = "RegionOne\n" },
		"endpoint":    func(c *stackit.Config) { c.Endpoints.IaaS += "/\n" },
		"private key": func(c *stackit.Config) { c.ServiceAccountKey, c.PrivateKey = bare, private },
		"key with an odd date": func(c *stackit.Config) {
			c.ServiceAccountKey = bytes.Replace(c.ServiceAccountKey, []byte("{"), []byte(`{"validUntil":"2030-01-01 00:00",`), 1)
		},
		"key": func(c *stackit.Config) {
			c.ServiceAccountKey = []byte("\ufeff" + strings.ReplaceAll(string(c.ServiceAccountKey), "\n", "\r\n") + "\r\n")
		},
	} {
		config := project.Config()
		change(&config)
		client, err := stackit.New(config)
		require.NoError(t, err, name)
		assert.NoError(t, errOf(client.ListZones(t.Context())), name)
		assert.NoError(t, errOf(client.GetQuotas(t.Context())), name)
		assert.Equal(t, project.Config().ProjectID, client.ProjectID())
		assert.Equal(t, "eu01", client.Region())
	}
}

// clearEnvironment leaves the default chain nothing to find.
func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "STACKIT_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("STACKIT_CREDENTIALS_PATH", filepath.Join(t.TempDir(), "none"))
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestNewFromEnvUsesEachAuthenticationFlow(t *testing.T) {
	cloud := fake.New(fake.Options{})
	key := string(cloud.IssueKey())
	bare, private := splitKey(t, []byte(key))
	credentialsFile, err := json.Marshal(map[string]string{"STACKIT_SERVICE_ACCOUNT_KEY": key})
	require.NoError(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	podToken := encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(`{"exp":32503680000}`)) + ".c2ln"

	var mu sync.Mutex
	var seen http.Header
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case req.URL.Path != "/token":
			seen = req.Header
			if strings.HasSuffix(req.URL.Path, "/load-balancers") {
				_, _ = w.Write([]byte(`{}`))
			} else {
				_, _ = w.Write([]byte(`{"items":[]}`))
			}
		case req.URL.RawQuery == "federated" && req.PostFormValue("client_assertion") == podToken:
			_, _ = w.Write([]byte(`{"access_token":"federated","expires_in":3600}`))
		default:
			cloud.ServeHTTP(w, req)
		}
	}))
	defer server.Close()

	for name, c := range map[string]struct {
		env  map[string]string
		want string
	}{
		"no auth":          {map[string]string{"STACKIT_NO_AUTH": "true\n"}, `^$`},
		"key":              {map[string]string{"STACKIT_SERVICE_ACCOUNT_KEY": key}, `^Bearer ey`},
		"key file":         {map[string]string{"STACKIT_SERVICE_ACCOUNT_KEY_PATH": writeFile(t, "\ufeff"+key)}, `^Bearer ey`},
		"key pair":         {map[string]string{"STACKIT_SERVICE_ACCOUNT_KEY": string(bare), "STACKIT_PRIVATE_KEY": string(private)}, `^Bearer ey`},
		"credentials file": {map[string]string{"STACKIT_CREDENTIALS_PATH": writeFile(t, string(credentialsFile))}, `^Bearer ey`},
		"static token":     {map[string]string{"STACKIT_SERVICE_ACCOUNT_TOKEN": "static\n"}, `^Bearer static$`},
		"workload identity": {map[string]string{
			"STACKIT_SERVICE_ACCOUNT_EMAIL": "sa@example.invalid", "STACKIT_FEDERATED_TOKEN_FILE": writeFile(t, podToken),
			"STACKIT_IDP_TOKEN_ENDPOINT": server.URL + "/token?federated\n",
		}, `^Bearer federated$`},
	} {
		t.Run(name, func(t *testing.T) {
			clearEnvironment(t)
			t.Setenv("STACKIT_PROJECT_ID", cloud.Config().ProjectID+"\n")
			t.Setenv("STACKIT_REGION", "eu01")
			t.Setenv("STACKIT_IAAS_ENDPOINT", server.URL)
			t.Setenv("STACKIT_LOADBALANCER_ENDPOINT", server.URL)
			t.Setenv("STACKIT_TOKEN_BASEURL", server.URL+"/token")
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			client, err := stackit.NewFromEnv()
			require.NoError(t, err)
			for _, call := range []func() error{
				func() error { return errOf(client.ListZones(t.Context())) },
				func() error { return errOf(client.ListLoadBalancers(t.Context(), stackit.Filter{All: true})) },
			} {
				require.NoError(t, call())
				mu.Lock()
				assert.Regexp(t, c.want, seen.Get("Authorization"))
				assert.Regexp(t, `^stackit-machinery/`, seen.Get("User-Agent"))
				mu.Unlock()
			}
		})
	}
}

func TestNewFromEnvNamesEachBadVariable(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("STACKIT_NO_AUTH", "perhaps")
	t.Setenv("STACKIT_IAAS_ENDPOINT", "nowhere")
	_, err := stackit.NewFromEnv()
	require.ErrorIs(t, err, stackit.ErrInvalid)
	for _, name := range []string{"STACKIT_NO_AUTH", "STACKIT_IAAS_ENDPOINT", "STACKIT_PROJECT_ID", "STACKIT_REGION"} {
		assert.ErrorContains(t, err, name)
	}

	clearEnvironment(t)
	t.Setenv("STACKIT_PROJECT_ID", absentID)
	t.Setenv("STACKIT_REGION", "eu01")
	assert.ErrorContains(t, errOf(stackit.NewFromEnv()), "found no usable")
	t.Setenv("STACKIT_CREDENTIALS_PATH", writeFile(t, `{"a":1,}`))
	assert.ErrorContains(t, errOf(stackit.NewFromEnv()), "the credentials file is not valid JSON")

	t.Setenv("STACKIT_SERVICE_ACCOUNT_TOKEN", "another credential")
	t.Setenv("STACKIT_SERVICE_ACCOUNT_KEY_PATH", `{"privateKey":"s3cret"}`)
	_, err = stackit.NewFromEnv()
	require.ErrorContains(t, err, "cannot read the file that STACKIT_SERVICE_ACCOUNT_KEY_PATH names")
	assert.NotContains(t, err.Error(), "s3cret")
}

func TestAnEmptySecretGetsNoAmbientAccess(t *testing.T) {
	t.Setenv("STACKIT_SERVICE_ACCOUNT_TOKEN", "ambient")
	assert.ErrorIs(t, errOf(stackit.New(stackit.Config{ProjectID: absentID, Region: "eu01", ServiceAccountKey: []byte{}})), stackit.ErrInvalid)
	t.Setenv("STACKIT_PROJECT_ID", absentID)
	t.Setenv("STACKIT_REGION", "eu01")
	config, err := stackit.ConfigFromEnv()
	require.NoError(t, err)
	assert.ErrorContains(t, errOf(stackit.New(config)), "ServiceAccountKey: is required")
	cache := stackit.ClientCache{Base: stackit.Config{DefaultCredentials: true}}
	assert.ErrorIs(t, errOf(cache.Get(absentID, "eu01", nil)), stackit.ErrInvalid)
}
