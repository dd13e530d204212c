package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var privateKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

func privatePEM(t *testing.T) string {
	key, err := privateKey()
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func keyFile(t *testing.T, issuer, private string) string {
	text, err := json.Marshal(map[string]map[string]string{"credentials": {
		"kid": "k", "iss": issuer, "sub": "99999999-9999-4999-8999-999999999999", "aud": "a", "privateKey": private,
	}})
	require.NoError(t, err)
	return string(text)
}

// A tokenEndpoint answers each assertion that the test's key has signed with a token.
type tokenEndpoint struct {
	t           *testing.T
	url, issuer string
}

func (e *tokenEndpoint) RoundTrip(req *http.Request) (*http.Response, error) {
	require.NoError(e.t, req.ParseForm())
	key, _ := privateKey()
	assertion, err := jwt.Parse(req.PostForm.Get("assertion"), func(*jwt.Token) (any, error) { return &key.PublicKey, nil })
	require.NoError(e.t, err)
	e.url = req.URL.String()
	e.issuer, _ = assertion.Claims.GetIssuer()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour))}).SignedString([]byte("s"))
	body := fmt.Sprintf(`{"access_token":%q,"expires_in":3600,"token_type":"Bearer"}`, token)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, err
}

const tokenURL = "https://token.invalid/token"

var endpoints = Endpoints{Token: tokenURL}

func TestKeySignsWithTheKeyInsideOrBeside(t *testing.T) {
	private := privatePEM(t)
	for name, c := range map[string]struct{ file, beside string }{
		"inside":           {keyFile(t, "me", private), ""},
		"beside":           {keyFile(t, "me", ""), private},
		"inside wins":      {keyFile(t, "me", private), "junk"},
		"as Notepad saves": {"\ufeff" + keyFile(t, "me", private) + "\r\n", ""},
	} {
		flow, err := Key([]byte(c.file), []byte(c.beside), endpoints)
		require.NoError(t, err, name)
		endpoint := &tokenEndpoint{t: t}
		token, err := flow.Token(endpoint)
		require.NoError(t, err, name)
		assert.NotEmpty(t, token, name)
		assert.Equal(t, &tokenEndpoint{t, tokenURL, "me"}, endpoint, name)
	}
}

func TestABadKeyIsDescribedAndNeverQuoted(t *testing.T) {
	const secret = "hunter2"
	for text, want := range map[string]string{
		"":                       "is empty",
		"-----BEGIN " + secret:   "is a PEM block",
		`{"a": ` + secret + `}`:  "is not valid JSON at byte 7",
		"/run/" + secret:         "is not a JSON object",
		`{"a":"` + secret + `"}`: `has no "credentials" object`,
		`{"credentials":{"kid":["` + secret + `"]}}`:                        "wrong JSON type",
		`{"credentials":{"sub":"` + secret + `"}}`:                          "not a UUID",
		keyFile(t, secret, ""):                                              "holds no private key",
		keyFile(t, "me", strings.Repeat(secret, 2000)):                      "more than 8 KiB",
		keyFile(t, "me", secret):                                            "not an unencrypted RSA key",
		base64.StdEncoding.EncodeToString([]byte(keyFile(t, "me", secret))): "is base64-encoded",
	} {
		_, err := Key([]byte(text), nil, endpoints)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), secret)
	}
}

// setEnvironment leaves the default chain only the given variable.
func setEnvironment(t *testing.T, name, value string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "STACKIT_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv(name, value)
}

func TestDefaultReadsARotatedKeyFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	setEnvironment(t, "STACKIT_SERVICE_ACCOUNT_KEY_PATH", path)
	_, err := Default(endpoints)
	require.ErrorContains(t, err, "cannot read the file that STACKIT_SERVICE_ACCOUNT_KEY_PATH names")
	assert.NotContains(t, err.Error(), path)

	require.NoError(t, os.WriteFile(path, []byte(keyFile(t, "old", privatePEM(t))), 0o600))
	flow, err := Default(endpoints)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(keyFile(t, "new", privatePEM(t))), 0o600))
	endpoint := &tokenEndpoint{t: t}
	_, err = flow.Token(endpoint)
	require.NoError(t, err)
	assert.Equal(t, "new", endpoint.issuer)
}

func TestDefaultTakesAStaticTokenButNotInPlaceOfABrokenKey(t *testing.T) {
	setEnvironment(t, "STACKIT_SERVICE_ACCOUNT_TOKEN", "static\n")
	flow, err := Default(endpoints)
	require.NoError(t, err)
	token, err := flow.Token(&tokenEndpoint{t: t})
	require.NoError(t, err)
	assert.Equal(t, "static", token)

	t.Setenv("STACKIT_SERVICE_ACCOUNT_KEY", "{")
	_, err = Default(endpoints)
	assert.ErrorContains(t, err, "the key in STACKIT_SERVICE_ACCOUNT_KEY is not valid JSON")
}
