// Package auth turns credentials into access tokens, through SDK core's flows.
//
// It uses those flows for the exchange alone and builds a new one for each
// token. Their own caching shares no fetch, ignores contexts and cannot drop a
// token that the API has refused, so package transport keeps the token instead.
package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"

	sdkauth "github.com/stackitcloud/stackit-sdk-go/core/auth"
	"github.com/stackitcloud/stackit-sdk-go/core/clients"
	"github.com/stackitcloud/stackit-sdk-go/core/config"

	"github.com/stackit-machinery/machinery/internal/base/trim"
)

// A Flow obtains access tokens.
type Flow interface {
	// Token returns a new token, sending any request through via.
	Token(via http.RoundTripper) (string, error)
	// Endpoint returns the URL that Token calls. It is empty if the SDK chooses that.
	Endpoint() string
}

// Key returns the flow for a service account key. It reads nothing from the environment.
func Key(keyJSON, separatePrivateKey []byte, endpoints Endpoints) (Flow, error) {
	key, privateKey, err := parseKey(string(keyJSON), string(separatePrivateKey))
	if err != nil {
		return nil, err
	}
	tokenURL, err := endpoints.tokenURL(key.Credentials.TokenEndpoint)
	if err != nil {
		return nil, err
	}
	return &keyFlow{key: key, privateKey: privateKey, tokenURL: tokenURL}, nil
}

type keyFlow struct {
	key        *clients.ServiceAccountKeyResponse
	privateKey string
	tokenURL   string
}

func (f *keyFlow) Endpoint() string { return f.tokenURL }

func (f *keyFlow) Token(via http.RoundTripper) (string, error) {
	var flow clients.KeyFlow
	err := flow.Init(&clients.KeyFlowConfig{
		ServiceAccountKey: f.key,
		PrivateKey:        f.privateKey,
		TokenUrl:          f.tokenURL,
		AuthHTTPClient:    &http.Client{Transport: via},
	})
	if err != nil {
		return "", err
	}
	return flow.GetAccessToken()
}

// Default returns the flow for SDK core's default chain: workload identity,
// then a key, then a static token. The chain is followed anew for each token,
// so a rotated file takes effect. The endpoints are for a key only: workload
// identity has one of its own.
func Default(endpoints Endpoints) (Flow, error) {
	if _, err := followChain(endpoints, nil); err != nil {
		return nil, err
	}
	return chainFlow{endpoints: endpoints}, nil
}

type chainFlow struct{ endpoints Endpoints }

func (chainFlow) Endpoint() string { return "" }

func (f chainFlow) Token(via http.RoundTripper) (string, error) {
	token, err := followChain(f.endpoints, via)
	if err != nil {
		return "", err
	}
	return token()
}

func followChain(endpoints Endpoints, via http.RoundTripper) (token func() (string, error), err error) {
	cfg := &config.Configuration{
		TokenCustomUrl: trim.Text(os.Getenv("STACKIT_IDP_TOKEN_ENDPOINT")),
		HTTPClient:     &http.Client{Transport: via},
	}
	flow, err := sdkauth.WorkloadIdentityFederationAuth(cfg)
	if err == nil {
		return tokenOf(flow, endpoints)
	}
	// The SDK reads this variable if it is given no URL.
	endpoints.Token = cmp.Or(endpoints.Token, trim.Text(os.Getenv("STACKIT_TOKEN_BASEURL")))
	cfg.TokenCustomUrl = endpoints.Token
	if err := loadEnvironmentKey(cfg); err != nil {
		return nil, err
	}
	flow, err = sdkauth.DefaultAuth(cfg)
	if err != nil {
		// The SDK's text is left out: it quotes values that may be secret.
		syntax, ok := errors.AsType[*json.SyntaxError](err)
		if ok {
			return nil, fmt.Errorf("the credentials file is not valid JSON at byte %d", syntax.Offset)
		}
		return nil, errors.New("found no usable workload identity, service account key or token " +
			"in the STACKIT_* variables or the credentials file")
	}
	return tokenOf(flow, endpoints)
}

func tokenOf(flow http.RoundTripper, endpoints Endpoints) (func() (string, error), error) {
	switch flow := flow.(type) {
	case *clients.KeyFlow:
		credentials := flow.GetConfig().ServiceAccountKey.Credentials
		if credentials == nil {
			return nil, errors.New(`found a service account key without a "credentials" object`)
		}
		if _, err := endpoints.tokenURL(credentials.TokenEndpoint); err != nil {
			return nil, fmt.Errorf("found a service account key that %w", err)
		}
		return flow.GetAccessToken, nil
	case clients.AuthFlow:
		return flow.GetAccessToken, nil
	case *clients.TokenFlow:
		return func() (string, error) { return trim.Text(flow.GetConfig().ServiceAccountToken), nil }, nil
	}
	return nil, fmt.Errorf("found credentials for an unknown flow, %T", flow)
}

// loadEnvironmentKey gives a key from the environment the same cleaning and
// the same clear errors as one from Config. The SDK would pass over a broken
// key in silence and go on to other credentials.
func loadEnvironmentKey(cfg *config.Configuration) error {
	text, source, err := fromEnvironment(clients.ServiceAccountKeyPath, clients.ServiceAccountKey)
	if source == "" || err != nil {
		return err
	}
	// The SDK looks further for a private key, and reports it if there is none.
	separate, _, _ := fromEnvironment(clients.PrivateKeyPath, clients.PrivateKey)
	key, privateKey, err := parseKey(text, separate)
	if err != nil && !errors.Is(err, errNoPrivateKey) {
		return fmt.Errorf("the key in %s %w", source, err)
	}
	cleaned, err := json.Marshal(key)
	cfg.ServiceAccountKey = string(cleaned)
	cfg.PrivateKey = privateKey
	return err
}

// fromEnvironment returns the file that one variable names, or else the value
// of another, and the variable used. That is empty if neither is set.
func fromEnvironment(pathVariable, valueVariable string) (text, source string, err error) {
	path := trim.Text(os.Getenv(pathVariable))
	if path != "" {
		content, err := os.ReadFile(path)
		failure, ok := errors.AsType[*fs.PathError](err)
		if ok {
			// Without the path, which is the key itself if the variables were mixed up.
			return "", pathVariable, fmt.Errorf("cannot read the file that %s names: %w", pathVariable, failure.Err)
		}
		return string(content), pathVariable, err
	}
	text = os.Getenv(valueVariable)
	if text != "" {
		return text, valueVariable, nil
	}
	return "", "", nil
}
