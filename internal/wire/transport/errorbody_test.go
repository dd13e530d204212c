package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheReasonIsReadFromAnyJSONOrPlainText(t *testing.T) {
	for body, want := range map[string]errorBody{
		`{"code":400,"msg":"a"}`:                                                   {serviceJSON, "a"},
		`{"error":"invalid_grant","error_description":"revoked"}`:                  {otherJSON, "invalid_grant: revoked"},
		`{"timeStamp":"2024","status":400,"error":"Bad Request","message":"a"}`:    {otherJSON, "Bad Request: a"},
		`{"error":{"code":403,"message":"a","status":"Forbidden"}}`:                {otherJSON, "a"},
		`{"code":3,"message":"a","details":[{"description":"b"},{"message":"a"}]}`: {otherJSON, "a: b"},
		`{"title":"a","detail":"b"}`:                                               {otherJSON, "a: b"},
		`{"NeutronError":{"message":"a"}}`:                                         {otherJSON, "a"},
		`{"access_token":"secret","userData":"more"}`:                              {otherJSON, ""},
		"Jwt is expired\n":           {plainText, "Jwt is expired"},
		"\n<center>ID 4711</center>": {},
		`{"code":404,"msg":"not fo`:  {},
		"\x1f\x8b\x08\x00":           {},
		"":                           {},
	} {
		assert.Equal(t, want, parseErrorBody(IaaS, []byte(body)), body)
	}
}
