package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

const (
	// unknownLifetime is assumed for a token that states none.
	unknownLifetime = 10 * time.Minute
	// renewEarly is how long before its end a token is replaced, at most.
	renewEarly = time.Minute
)

var errNoToken = errors.New("fetching an access token")

// fetchToken runs the Pipeline's flow. Its errors match errNoToken.
func (p *Pipeline) fetchToken(ctx context.Context) (*accessToken, error) {
	var grant struct {
		AccessToken string `json:"access_token"`
		ExpiresIn   int32  `json:"expires_in"`
	}
	start := time.Now()
	token, err := p.options.Flow.Token(Bridge(func(req Request) (body []byte, err error) {
		req.Service = Token
		req.Name = "CreateToken"
		req.Secrets = []string{string(req.Body)}
		req.Decode = func(b []byte) error {
			body = b
			if json.Unmarshal(b, &grant) != nil || grant.AccessToken == "" {
				return errors.New("it holds no access token")
			}
			return nil
		}
		_, err = p.send(ctx, &retryLoop{}, req)
		return body, err
	}))
	failure, ok := errors.AsType[*Error](err)
	if ok {
		// Whatever became of the token request, the caller's own was not sent.
		unsent := *failure
		unsent.mayHaveApplied = false
		return nil, fmt.Errorf("%w: %w", errNoToken, &unsent)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoToken, &Error{Kinds: []error{sentinel.ErrUnauthenticated}, Cause: err})
	}
	life := lifetime(token, time.Duration(grant.ExpiresIn)*time.Second)
	return &accessToken{
		value:     token,
		renewAt:   start.Add(life - min(renewEarly, life/10)),
		expiresAt: start.Add(life),
		uses:      map[Service]tokenUse{},
	}, nil
}

// lifetime returns the shorter of what the reply and the token itself state. An
// expiry in the past is taken as a wrong local clock.
func lifetime(token string, stated time.Duration) time.Duration {
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	if err == nil && claims.ExpiresAt != nil {
		left := time.Until(claims.ExpiresAt.Time)
		if left > 0 && (stated <= 0 || left < stated) {
			return left
		}
	}
	if stated > 0 {
		return stated
	}
	return unknownLifetime
}
