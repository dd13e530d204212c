package conformance

import (
	"net/http"

	"github.com/stretchr/testify/require"
)

const (
	keyPairsPath    = "/keypairs"
	credentialsPath = "/credentials"
)

// secretProbes ask about key pairs and load balancer credentials.
func secretProbes() []testCase {
	return []testCase{
		probe("keypairs/duplicate_name", specified, "409", duplicateKeyPair),

		probe("credentials/password_never_comes_back", specified, "username", func(t *scope) string { return rawCredentialAnswers(t).fields }),
		probe("credentials/duplicate_name", assumed, "accepted", func(t *scope) string { return rawCredentialAnswers(t).duplicate }),
		probe("credentials/put_replaces_every_field", assumed, "displayName", func(t *scope) string { return rawCredentialAnswers(t).afterPut }),
		probe("credentials/deleting_a_missing_one", assumed, "accepted", func(t *scope) string { return rawCredentialAnswers(t).secondDelete }),
		probe("credentials/one_in_use_cannot_be_deleted", reliedOn, "refused", func(t *scope) string {
			return ifElse(pushingBalancerAnswers(t).rawDelete.accepted(), "accepted", "refused")
		}),
		probe("credentials/in_use_status", assumed, "400", func(t *scope) string {
			return t.outcomeWithNote(pushingBalancerAnswers(t).rawDelete)
		}),
	}
}

func duplicateKeyPair(t *scope) string {
	spec := t.newKeyPair()
	second := t.post(keyPairsPath, t.labelled(object{"name": spec.Name, "publicKey": spec.PublicKey}))
	require.NoError(t, t.client.DeleteKeyPair(t.ctx, spec.Name))
	return t.outcomeWithNote(second)
}

// credentialAnswers are about a credential that no balancer uses.
type credentialAnswers struct{ fields, duplicate, afterPut, secondDelete string }

func rawCredentialAnswers(t *scope) credentialAnswers {
	return fixture(t, "credential", func(t *scope) (a credentialAnswers) {
		// It takes a balancer's turn, so that it does not overlap with a balancer's credential.
		t.reserveBalancer()
		spec := t.credentialSpec()
		path := credentialsPath + "/" + t.newCredential()
		a.fields = t.get(path).ok(t).at("credential").presentFields("username", "password")

		second := t.post(credentialsPath, object{"displayName": spec.Name, "username": spec.Username, "password": spec.Password})
		a.duplicate = second.outcome()
		if second.accepted() {
			t.delete(credentialsPath + "/" + second.text("credential", "credentialsRef")).ok(t)
		}

		// The name is sent again, since the clean-up knows the credential by nothing else.
		put := t.put(path, object{"displayName": spec.Name, "password": spec.Password})
		a.afterPut = put.outcome()
		if put.accepted() {
			a.afterPut = t.get(path).ok(t).at("credential").presentFields("displayName", "username")
		}

		t.delete(path).ok(t)
		t.eventually("the credential is gone", func() bool { return t.get(path).status == http.StatusNotFound })
		a.secondDelete = t.delete(path).outcome()
		return a
	})
}
