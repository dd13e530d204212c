package conformance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// A survey reads a project, and compares the replies with what the client can read and what the
// fake produces. It writes nothing, and records no value that a user has chosen.
type survey struct {
	client *stackit.Client
	next   http.RoundTripper
	// body is that of the latest reply. The survey makes one request at a time.
	body *bytes.Buffer
	// variant is added to the method's name while it reads by another route than usual.
	variant  string
	reads    []surveyRead
	findings map[finding]int
}

// A surveyRead is the outcome of the calls of one method.
type surveyRead struct {
	Method string `json:"method"`
	Calls  int    `json:"calls"`
	// Failure has the error's class and status, since its message may quote a user's value.
	Failure string `json:"failure,omitempty"`
	// isRefusal is whether the failure is only that the role does not allow the call.
	isRefusal bool
	// succeeded is whether any call has returned without an error.
	succeeded bool
	// notFound describes the latest error that says that something does not exist.
	notFound string
}

// maxSamples is how many resources of a kind are also read one by one.
const maxSamples = 20

// runSurvey returns an error, beside the report, if the client could not read something.
func runSurvey(ctx context.Context, config stackit.Config) (surveyReport, error) {
	s := &survey{next: cmp.Or(config.Transport, http.DefaultTransport), findings: map[finding]int{}}
	config.ReadOnly = true
	config.Transport = s
	config.Observer = stackit.Observer{OperationEnd: s.recordRead, AttemptEnd: s.inspectReply}
	var err error
	s.client, err = stackit.New(config)
	if err != nil {
		return surveyReport{}, err
	}
	c := s.client
	all := stackit.Filter{All: true}

	// Both providers' roles allow this list. With the details it would hold all the user data.
	servers, err := c.ListServers(ctx, stackit.ServerFilter{All: true, OmitNICs: true})
	switch {
	case errors.Is(err, stackit.ErrUnauthenticated):
		return s.report(), fmt.Errorf("the credentials are refused; check the service account key: %w", err)
	case errors.Is(err, stackit.ErrProjectUnavailable):
		return s.report(), fmt.Errorf("the project is not found; check STACKIT_PROJECT_ID and STACKIT_REGION: %w", err)
	case errors.Is(err, stackit.ErrUnavailable) && s.body == nil:
		return s.report(), fmt.Errorf("the API does not answer: %w", err)
	}
	// The observer records what becomes of each call.
	for _, server := range sample(servers, func(r *stackit.Server) string { return string(r.Status) + r.MachineType }) {
		_, _ = c.GetServer(ctx, server.ID)
		s.variant = " of a server"
		_, _ = c.ListNICs(ctx, stackit.NICFilter{ServerID: server.ID})
		s.variant = ""
	}
	nics, _ := c.ListNICs(ctx, stackit.NICFilter{All: true})
	readEach(ctx, nics, c.GetNIC, func(r *stackit.NIC) (string, string) { return r.ID, r.Type })
	networks, _ := c.ListNetworks(ctx, all)
	readEach(ctx, networks, c.GetNetwork, func(r *stackit.Network) (string, string) { return r.ID, r.Status })
	volumes, _ := c.ListVolumes(ctx, all)
	readEach(ctx, volumes, c.GetVolume, func(r *stackit.Volume) (string, string) { return r.ID, r.Status })
	groups, _ := c.ListSecurityGroups(ctx, all)
	readEach(ctx, groups, c.GetSecurityGroup, func(r *stackit.SecurityGroup) (string, string) { return r.ID, "" })
	ips, _ := c.ListPublicIPs(ctx, all)
	readEach(ctx, ips, c.GetPublicIP, func(r *stackit.PublicIP) (string, string) { return r.ID, "" })
	balancers, _ := c.ListLoadBalancers(ctx, all)
	readEach(ctx, balancers, c.GetLoadBalancer, func(r *stackit.LoadBalancer) (string, string) { return r.Name, r.Status })
	credentials, _ := c.ListLoadBalancerCredentials(ctx, all)
	readEach(ctx, credentials, c.GetLoadBalancerCredential, func(r *stackit.LoadBalancerCredential) (string, string) { return r.ID, "" })
	keyPairs, _ := c.ListKeyPairs(ctx, all)
	readEach(ctx, keyPairs, c.GetKeyPair, func(r *stackit.KeyPair) (string, string) { return r.Name, "" })
	images, _ := c.ListImages(ctx, all)
	readEach(ctx, images, c.GetImage, func(r *stackit.Image) (string, string) { return r.ID, r.Status + r.Scope })
	_, _ = c.ListMachineTypes(ctx)
	_, _ = c.ListZones(ctx)
	_, _ = c.GetQuotas(ctx)
	s.failReadsThatFoundNothing()
	return s.report(), s.failure()
}

func readEach[R any](ctx context.Context, listed []R, get func(context.Context, string) (R, error), idAndState func(R) (string, string)) {
	for _, r := range sample(listed, func(r R) string { _, state := idAndState(r); return state }) {
		id, _ := idAndState(r)
		_, _ = get(ctx, id)
	}
}

// sample returns at most maxSamples resources, first one in each state.
func sample[R any](all []R, state func(R) string) []R {
	var first, rest []R
	seen := map[string]bool{}
	for _, r := range all {
		if seen[state(r)] {
			rest = append(rest, r)
		} else {
			first = append(first, r)
			seen[state(r)] = true
		}
	}
	return append(first, rest...)[:min(len(all), maxSamples)]
}

// RoundTrip implements [http.RoundTripper]. It keeps what the client reads of the reply, which the
// client bounds.
func (s *survey) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.next.RoundTrip(req)
	s.body = nil
	if err == nil && req.Method == http.MethodGet && resp.StatusCode == http.StatusOK {
		s.body = &bytes.Buffer{}
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, s.body), resp.Body}
	}
	return resp, err
}

func (s *survey) inspectReply(_ context.Context, a stackit.Attempt) {
	reply, isKnown := sim.Replies[a.Name]
	if s.body == nil || !isKnown {
		return
	}
	compareShape(reply.Subject, s.body.Bytes(), reply.Type, func(f finding) { s.findings[f]++ })
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](a.Err); ok {
		// Past a map, the path could hold one of a user's keys.
		path, _, _ := strings.Cut(mismatch.Field, "labels.")
		first, rest, isNested := strings.Cut(path, ".")
		if isNested && slices.Contains(listFields, first) {
			path = rest
		}
		s.findings[finding{reply.Subject + "." + path, "the client cannot read it"}]++
	}
}

func (s *survey) recordRead(_ context.Context, op stackit.Operation) {
	method := op.Name + s.variant
	i := slices.IndexFunc(s.reads, func(r surveyRead) bool { return r.Method == method })
	if i < 0 {
		i = len(s.reads)
		s.reads = append(s.reads, surveyRead{Method: method})
	}
	read := &s.reads[i]
	failure := op.ErrorClass
	e, ok := errors.AsType[*stackit.Error](op.Err)
	if ok && e.StatusCode != 0 {
		failure += fmt.Sprint(", HTTP ", e.StatusCode)
	}
	read.Calls++
	switch {
	case op.Err == nil:
		read.succeeded = true
	case errors.Is(op.Err, stackit.ErrNotFound):
		read.notFound = failure
	case read.Failure == "" || read.isRefusal:
		read.Failure = failure
		read.isRefusal = errors.Is(op.Err, stackit.ErrForbidden)
	}
}

// failReadsThatFoundNothing gives a failure to each method whose calls all ended in "not found". In a
// live project a resource can go between the list and its read, but if all do, the route may be wrong.
func (s *survey) failReadsThatFoundNothing() {
	for i, read := range s.reads {
		if !read.succeeded && read.Failure == "" {
			s.reads[i].Failure = read.notFound
		}
	}
}

// failure returns an error if a read has failed, or if the role allows none.
func (s *survey) failure() error {
	var errs []error
	for _, r := range s.reads {
		if r.Failure != "" && !r.isRefusal {
			errs = append(errs, fmt.Errorf("the client could not read the reply to %s (%s)", r.Method, r.Failure))
		}
	}
	if s.reads[0].isRefusal {
		errs = append(errs, errors.New("the service account may not list servers; give it a role in the project that may read"))
	}
	return errors.Join(errs...)
}

func (s *survey) report() surveyReport {
	r := surveyReport{Format: surveyFormat, Version: surveyVersion, Reads: s.reads, Findings: []countedFinding{}}
	for _, f := range slices.SortedFunc(maps.Keys(s.findings), func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Problem, b.Problem))
	}) {
		r.Findings = append(r.Findings, countedFinding{f, s.findings[f]})
	}
	return r
}
