package sim

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
)

const (
	keyBits              = 2048
	keyAudience          = "https://service-account.stackit.invalid"
	jwtBearerGrant       = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	defaultTokenLifetime = time.Hour
)

// All keys are of one service account, which has the cloud's key pairs.
const (
	accountEmail = "fake@sa.stackit.invalid"
	accountID    = "00000000-0000-4000-8000-0000000000ac"
)

// authority issues and checks credentials. It uses time.Now, as the client that
// holds a token does, so Advance does not expire tokens.
type authority struct {
	// accounts holds the keys that have not been revoked, by key ID.
	accounts map[string]account
	// secret signs access tokens. It is made with the first key.
	secret []byte
	// Tokens have serial numbers. issued is the latest, and those up to and
	// including revoked are invalid.
	issued, revoked uint64
	// reusesKeyPair is whether the first keys have the key pairs that such clouds share.
	reusesKeyPair bool
	// keysIssued counts revoked keys too, so that no key pair serves twice.
	keysIssued int
}

type account struct {
	email, subject string
	public         *rsa.PublicKey
}

// keyFile is a service account key as STACKIT hands it out.
type keyFile struct {
	ID           string         `json:"id"`
	Active       bool           `json:"active"`
	CreatedAt    time.Time      `json:"createdAt"`
	KeyAlgorithm string         `json:"keyAlgorithm"`
	KeyOrigin    string         `json:"keyOrigin"`
	KeyType      string         `json:"keyType"`
	PublicKey    string         `json:"publicKey"`
	Credentials  keyCredentials `json:"credentials"`
}

type keyCredentials struct {
	Kid           string `json:"kid"`
	Iss           string `json:"iss"`
	Sub           string `json:"sub"`
	Aud           string `json:"aud"`
	TokenEndpoint string `json:"tokenEndpoint"`
	PrivateKey    string `json:"privateKey"`
}

func newKeyPair() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, keyBits) }

// sharedKeyPairs are for a cloud's first, second and third key. Each is generated on first use.
var sharedKeyPairs = []func() (*rsa.PrivateKey, error){
	sync.OnceValues(newKeyPair),
	sync.OnceValues(newKeyPair),
	sync.OnceValues(newKeyPair),
}

// ReuseKeyPair spares the project's cloud the generation of its first keys, which would take most
// of the time of a test that makes hundreds of clouds. The keys of one cloud still differ from
// each other. It is called outside [Project.Direct].
func (p *Project) ReuseKeyPair() {
	p.cloud.mu.Lock()
	defer p.cloud.mu.Unlock()
	p.cloud.auth.reusesKeyPair = true
}

// IssueKey returns the key file of a new service account.
func (c *Cloud) IssueKey(tokenURL string) ([]byte, error) {
	keyPair := newKeyPair
	c.mu.Lock()
	if c.auth.reusesKeyPair && c.auth.keysIssued < len(sharedKeyPairs) {
		keyPair = sharedKeyPairs[c.auth.keysIssued]
	}
	c.auth.keysIssued++
	c.mu.Unlock()
	private, err := keyPair()
	if err != nil {
		return nil, fmt.Errorf("generate key: %w", err)
	}
	privateDER, privateErr := x509.MarshalPKCS8PrivateKey(private)
	publicDER, publicErr := x509.MarshalPKIXPublicKey(&private.PublicKey)
	if err := errors.Join(privateErr, publicErr); err != nil {
		return nil, fmt.Errorf("encode key: %w", err)
	}
	kid := uuid.NewString()
	acct := account{email: accountEmail, subject: accountID, public: &private.PublicKey}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.auth.accounts == nil {
		c.auth.accounts = map[string]account{}
		c.auth.secret = []byte(rand.Text())
	}
	c.auth.accounts[kid] = acct
	return json.MarshalIndent(keyFile{
		ID: kid, Active: true, CreatedAt: time.Now().UTC(),
		KeyAlgorithm: "RSA_2048", KeyOrigin: "GENERATED", KeyType: "USER_MANAGED",
		PublicKey: string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER})),
		Credentials: keyCredentials{
			Kid: kid, Iss: acct.email, Sub: acct.subject, Aud: keyAudience, TokenEndpoint: tokenURL,
			PrivateKey: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: privateDER})),
		},
	}, "", "  ")
}

// RevokeKey revokes a key and the tokens that were issued for it.
func (c *Cloud) RevokeKey(file []byte) error {
	var key keyFile
	if err := json.Unmarshal(file, &key); err != nil {
		return fmt.Errorf("not a service account key: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.auth.accounts[key.Credentials.Kid]; !ok {
		return fmt.Errorf("key %q is not an active key of this cloud", key.Credentials.Kid)
	}
	delete(c.auth.accounts, key.Credentials.Kid)
	return nil
}

// RevokeTokens revokes every token issued so far.
func (c *Cloud) RevokeTokens() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.auth.revoked = c.auth.issued
}

type tokenClaims struct {
	jwt.RegisteredClaims
	KeyID  string `json:"kid"`
	Serial uint64 `json:"serial"`
}

type tokenReply struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int    `json:"expires_in"`
}

// grantToken exchanges an assertion signed with a key for an access token.
func (c *Cloud) grantToken(body []byte) (tokenReply, error) {
	deny := func(code string, reason error) (tokenReply, error) {
		return tokenReply{}, &apiError{status: http.StatusBadRequest, oauthCode: code, msg: reason.Error()}
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return deny("invalid_request", err)
	}
	if form.Get("grant_type") != jwtBearerGrant {
		return deny("unsupported_grant_type", errors.New("the fake implements only the key flow"))
	}
	kid, err := c.auth.verifyAssertion(form.Get("assertion"))
	if err != nil && c.opts.Assume.RevokedKeyIsBadRequest {
		return deny(oauthBadRequest, err)
	}
	if err != nil {
		return deny("invalid_grant", err)
	}

	c.auth.issued++
	lifetime := cmp.Or(c.opts.TokenLifetime, defaultTokenLifetime)
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, tokenClaims{
		RegisteredClaims: jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(time.Now().Add(lifetime))},
		KeyID:            kid, Serial: c.auth.issued,
	}).SignedString(c.auth.secret)
	return tokenReply{AccessToken: token, TokenType: "Bearer", ExpiresIn: int(lifetime / time.Second)}, err
}

func (a *authority) verifyAssertion(assertion string) (kid string, err error) {
	var claims jwt.RegisteredClaims
	_, err = jwt.ParseWithClaims(assertion, &claims, func(t *jwt.Token) (any, error) {
		kid, _ = t.Header["kid"].(string)
		acct, ok := a.accounts[kid]
		if !ok || claims.Issuer != acct.email || claims.Subject != acct.subject {
			return nil, errors.New("the key is unknown or revoked")
		}
		return acct.public, nil
	}, jwt.WithValidMethods([]string{jwt.SigningMethodRS512.Name}), jwt.WithAudience(keyAudience), jwt.WithExpirationRequired())
	return kid, err
}

// authenticate rejects a token of this cloud that has expired or been revoked.
// Any other token, or none, is accepted unless authentication is required.
func (c *Cloud) authenticate(header string) error {
	unauthorized := func(reason string) error { return newAPIError(http.StatusUnauthorized, "Unauthorized: %s", reason) }
	token, ok := strings.CutPrefix(header, "Bearer ")
	if ok && c.auth.secret != nil {
		var claims tokenClaims
		_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return c.auth.secret, nil },
			jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}))
		if errors.Is(err, jwt.ErrTokenExpired) {
			return unauthorized("the token has expired")
		}
		if err == nil {
			_, active := c.auth.accounts[claims.KeyID]
			if !active || claims.Serial <= c.auth.revoked {
				return unauthorized("the token was revoked")
			}
			return nil
		}
	}
	if c.opts.RequireAuth {
		return unauthorized("no valid token")
	}
	return nil
}
