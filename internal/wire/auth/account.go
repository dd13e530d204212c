package auth

import (
	"encoding/json"

	"github.com/stackit-machinery/machinery/internal/base/trim"
)

// An Account tells service accounts apart. It is the same for all keys of one.
type Account struct {
	// Email is the key's issuer.
	Email string `json:"iss"`
	// ID is the key's subject.
	ID string `json:"sub"`
}

// AccountOf returns the account that a key claims to be of, or the zero Account if it is no key.
func AccountOf(keyJSON []byte) Account {
	var key struct {
		Credentials Account `json:"credentials"`
	}
	_ = json.Unmarshal([]byte(trim.Text(string(keyJSON))), &key) // Key reports a bad one.
	return key.Credentials
}
