package stackit_test

import (
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func FuzzParseProviderID(f *testing.F) {
	for _, prefix := range []string{"", "stackit://", "stackit://" + someProject + "/", "openstack:///", "openstack://RegionOne/", "openstack:///RegionOne/"} {
		f.Add(prefix + someServer)
	}
	f.Fuzz(func(t *testing.T, text string) {
		id, err := stackit.ParseProviderID(text)
		if err != nil {
			require.ErrorIs(t, err, stackit.ErrInvalid)
			return
		}
		assert.Equal(t, text, id.String())
		assert.True(t, strings.HasSuffix("/"+strings.ToLower(text), "/"+id.ServerID()))
		other, err := stackit.ParseProviderID(stackit.ClusterAPIProviderID(id.ServerID()))
		require.NoError(t, err)
		assert.True(t, id.SameServer(other))
	})
}

func FuzzTargetName(f *testing.F) {
	valid := regexp.MustCompile(`^[0-9a-zA-Z]([0-9a-zA-Z-]{0,61}[0-9a-zA-Z])?$`)
	for _, name := range []string{"", "a", "a.b", "-", "é\xff", strings.Repeat("a.", 126)} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		got := stackit.TargetName(name)
		assert.Regexp(t, valid, got)
		assert.Equal(t, valid.MatchString(name), got == name)
		assert.NotEqual(t, got, stackit.TargetName(name+"."))
	})
}

// answering returns a client that makes one attempt at a request.
func answering(t *testing.T, f roundTripper) *stackit.Client {
	client, err := stackit.New(stackit.Config{
		ProjectID: someProject, Region: "eu01", NoAuth: true, Transport: f, RetryTimeout: time.Nanosecond,
		Endpoints: stackit.Endpoints{IaaS: "https://iaas.invalid", LoadBalancer: "https://lb.invalid"},
	})
	require.NoError(t, err)
	return client
}

func FuzzSelector(f *testing.F) {
	f.Add("kubernetes.io/machine", "a", "b", "")
	f.Add("a", "b,c=d", "e&details", "#")
	f.Fuzz(func(t *testing.T, key1, value1, key2, value2 string) {
		labels, sent := stackit.Labels{key1: value1, key2: value2}, false
		client := answering(t, func(req *http.Request) (*http.Response, error) {
			sent = true
			query := req.URL.Query()
			for pair := range strings.SplitSeq(query.Get("label_selector"), ",") {
				if key, value, _ := strings.Cut(pair, "="); query.Has("label_selector") {
					assert.NotEmpty(t, value)
					assert.Equal(t, labels[key], value)
				}
			}
			query.Del("label_selector")
			assert.Empty(t, query)
			return reply(200, `{"items":[{"id":"unlabelled"}]}`), nil
		})
		volumes, err := client.ListVolumes(t.Context(), stackit.Filter{Labels: labels})
		assert.Empty(t, volumes)
		assert.Equal(t, !sent, errors.Is(err, stackit.ErrInvalid))
	})
}

func FuzzReply(f *testing.F) {
	for _, body := range []string{
		"", "null", "{}", "<html>", `{"items":[null]}`, `{"code":404,"msg":"gone"}`, `{"code":5,"message":"gone"}`,
		`{"id":"` + someServer + `","status":"ERROR","nics":[{"ipv4":"x","allowedAddresses":["/"]}],"rules":[{"protocol":{}}]}`,
		`{"name":"lb","targetPools":[{"name":"api","targets":[{}]}],"listeners":[{}],"errors":[{}]}`,
		`{"loadBalancers":[{"name":"a"}],"nextPageId":"again"}`,
	} {
		f.Add(uint16(0), body)
		f.Add(uint16(204), body)
	}
	f.Fuzz(func(t *testing.T, offset uint16, body string) {
		status := 200 + int(offset)%400
		client := func() *stackit.Client {
			return answering(t, func(*http.Request) (*http.Response, error) { return reply(status, body), nil })
		}
		ctx, all := t.Context(), stackit.Filter{All: true}
		server, err := client().GetServer(ctx, someServer)
		if err == nil {
			assert.True(t, strings.EqualFold(someServer, server.ID))
		} else if errors.Is(err, stackit.ErrNotFound) && status/100 != 2 {
			assert.Equal(t, http.StatusNotFound, status)
			assert.Contains(t, body, `"`)
		}
		servers, listErr := client().ListServers(ctx, stackit.ServerFilter{All: true})
		assert.NotErrorIs(t, listErr, stackit.ErrNotFound)
		assert.True(t, listErr == nil || servers == nil)
		for _, err := range []error{
			err, listErr, errOf(client().GetSecurityGroup(ctx, someServer)), errOf(client().GetNIC(ctx, someServer)),
			errOf(client().GetLoadBalancer(ctx, "lb")), errOf(client().ListLoadBalancers(ctx, all)), errOf(client().GetTargets(ctx, pool)),
		} {
			if err != nil {
				assert.ErrorAs(t, err, new(*stackit.Error))
				assert.NotContains(t, err.Error(), "\n")
			} else {
				assert.Equal(t, 2, status/100)
			}
		}
	})
}
