package auth

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stackitcloud/stackit-sdk-go/core/clients"

	"github.com/stackit-machinery/machinery/internal/base/trim"
)

// parseKey reads a service account key and picks its private key: the one
// inside it, or else the separate one. Its errors describe the input and never
// quote it, which the JSON decoder's own errors do.
func parseKey(text, separate string) (key *clients.ServiceAccountKeyResponse, privateKey string, err error) {
	text = trim.Text(text)
	if err := checkJSONObject(text); err != nil {
		return nil, "", err
	}
	// Only the credentials are used, so nothing else in the file can spoil it.
	var file struct {
		Credentials *clients.ServiceAccountKeyCredentials `json:"credentials"`
	}
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
		if ok {
			return nil, "", fmt.Errorf("has the wrong JSON type in field %q", wrong.Field)
		}
		return nil, "", errors.New("has a credentials.sub that is not a UUID")
	}
	key = &clients.ServiceAccountKeyResponse{Credentials: file.Credentials}
	if key.Credentials == nil {
		return nil, "", errors.New(`has no "credentials" object, so it is not a service account key`)
	}

	privateKey = trim.Text(separate)
	inside := key.Credentials.PrivateKey
	if inside != nil && trim.Text(*inside) != "" {
		privateKey = trim.Text(*inside)
	}
	if privateKey == "" {
		return key, "", errNoPrivateKey
	}
	if len(privateKey) > maxPrivateKeyBytes {
		return nil, "", fmt.Errorf("has a private key of more than %d KiB", maxPrivateKeyBytes>>10)
	}
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(privateKey)); err != nil {
		return nil, "", errors.New("has a private key that is not an unencrypted RSA key in PEM form")
	}
	return key, privateKey, nil
}

// maxPrivateKeyBytes fits an RSA key of 8,192 bits. Checking a much larger one, and signing with
// it, would let whoever writes a key keep a processor busy for minutes.
const maxPrivateKeyBytes = 8 << 10

var errNoPrivateKey = errors.New("holds no private key, and none was given beside it")

// checkJSONObject recognises what people supply in place of the key's JSON.
func checkJSONObject(text string) error {
	switch {
	case text == "":
		return errors.New("is empty")
	case strings.HasPrefix(text, "-----BEGIN"):
		return errors.New("is a PEM block; give the service account key's JSON file, which holds or accompanies it")
	case strings.HasPrefix(text, "{"):
		err := json.Unmarshal([]byte(text), &struct{}{})
		syntax, ok := errors.AsType[*json.SyntaxError](err)
		if ok {
			return fmt.Errorf("is not valid JSON at byte %d", syntax.Offset)
		}
		return nil
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err == nil && json.Valid(decoded) {
		return errors.New("is base64-encoded; give the JSON itself")
	}
	return errors.New("is not a JSON object; give the contents of the service account key file")
}
