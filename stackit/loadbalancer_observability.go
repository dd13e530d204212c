package stackit

import (
	"net/url"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// Observability says where a balancer pushes its metrics and logs.
type Observability struct {
	// Metrics takes Prometheus remote write. It is zero for none.
	Metrics PushEndpoint
	// Logs takes Loki's push API. It is zero for none.
	Logs PushEndpoint
}

// A PushEndpoint is a receiver of metrics or logs.
type PushEndpoint struct {
	URL string
	// CredentialID is that of a [LoadBalancerCredential].
	CredentialID string
}

func newObservability(w nlb.Observability) Observability {
	return Observability{
		Metrics: PushEndpoint{w.Metrics.GetPushUrl(), w.Metrics.GetCredentialsRef()},
		Logs:    PushEndpoint{w.Logs.GetPushUrl(), w.Logs.GetCredentialsRef()},
	}
}

// check quotes no URL, which may hold a token.
func (e PushEndpoint) check(in *check.Input, field string) {
	if e == (PushEndpoint{}) {
		return
	}
	u, err := url.Parse(e.URL)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		in.Fail(field+".URL", "must be an http or https URL, without a user name or password")
	}
	in.Name(field+".CredentialID", e.CredentialID, credentialID)
}

// applyTo sets the endpoints in a balancer's options, and keeps the fields that this library does not know.
func (o Observability) applyTo(options *nlb.Options) {
	w := options.GetObservability()
	metrics := w.GetMetrics()
	logs := w.GetLogs()
	metrics.PushUrl = &o.Metrics.URL
	metrics.CredentialsRef = &o.Metrics.CredentialID
	logs.PushUrl = &o.Logs.URL
	logs.CredentialsRef = &o.Logs.CredentialID
	w.Metrics = &metrics
	w.Logs = &logs
	options.Observability = &w
	if o.Metrics == (PushEndpoint{}) {
		w.Metrics = nil
	}
	if o.Logs == (PushEndpoint{}) {
		w.Logs = nil
	}
	if o == (Observability{}) && len(w.AdditionalProperties) == 0 {
		options.Observability = nil
	}
}
