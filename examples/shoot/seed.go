package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A seeder sends, in plain HTTP, the kind of requests that Gardener's extension and the cloud
// controller manager (CCM) send. So what it leaves owes nothing to package stackit.
type seeder struct {
	cloud *fake.Cloud
	err   error
}

// A created is the part of a reply that later requests need.
type created struct {
	ID         string
	Rules      []struct{ ID string }
	Credential struct{ CredentialsRef string }
}

// send does nothing after the first error.
func (s *seeder) send(ctx context.Context, method, path, body string) (reply created) {
	config := s.cloud.Config()
	if !strings.HasPrefix(path, "/v2") {
		path = "/v2/projects/" + config.ProjectID + "/regions/" + config.Region + path
	}
	req, err := http.NewRequestWithContext(ctx, method, config.Endpoints.IaaS+path, strings.NewReader(body))
	s.err = errors.Join(s.err, err)
	if s.err != nil {
		return reply
	}
	resp, err := s.cloud.RoundTrip(req)
	s.err = err
	if err != nil {
		return reply
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		s.err = fmt.Errorf("%s %s: %s", method, path, resp.Status)
	} else if method == http.MethodPost {
		s.err = json.NewDecoder(resp.Body).Decode(&reply)
	}
	s.err = errors.Join(s.err, resp.Body.Close())
	return reply
}

// seed leaves a shoot's network, node group, key pair and nodes, and the balancers of two Services.
func seed(ctx context.Context, cloud *fake.Cloud) error {
	s := &seeder{cloud: cloud}
	post := func(path, format string, args ...any) created {
		return s.send(ctx, http.MethodPost, path, fmt.Sprintf(format, args...))
	}
	network := post("/isolated-network", `{"name": %q, "dhcp": true, "ipv4": {"prefix": %q, "nameservers": [%q]}}`, shoot, nodeRange, nameserver)
	post("/v2/keypairs", `{"name": %q, "publicKey": %q}`, shoot, publicKey)
	group := post("/security-groups", `{"name": %q, "description": "nodes"}`, shoot)
	rules := "/security-groups/" + group.ID + "/rules"
	for _, rule := range group.Rules {
		s.send(ctx, http.MethodDelete, rules+"/"+rule.ID, "")
	}
	post(rules, `{"direction": "ingress", "ethertype": "IPv4", "remoteSecurityGroupId": %q}`, group.ID)
	post(rules, `{"direction": "egress", "ethertype": "IPv4"}`)
	post(rules, `{"direction": "ingress", "ethertype": "IPv4", "ipRange": %q}`, podRange)
	for _, protocol := range []string{"tcp", "udp"} {
		post(rules, `{"direction": "ingress", "ethertype": "IPv4", "protocol": %q, "portRange": {"min": 30000, "max": 32767}, "ipRange": "0.0.0.0/0"}`, protocol)
	}
	if s.err != nil {
		return s.err
	}

	var targets []string
	for _, name := range []string{"node-a", "node-b"} {
		node := cloud.SeedServer(stackit.ServerSpec{Name: name, Labels: nodeLabels, NetworkID: network.ID, SecurityGroups: []string{group.ID}})
		targets = append(targets, fmt.Sprintf(`{"displayName": %q, "ip": %q}`, name, node.NICs[0].IPv4))
	}
	balancer := func(name string, noTargetGroup bool, options, listener string, nodePort int) {
		post("/load-balancers", `{
			"name": %q, "labels": {%q: %q}, "planId": "p10", "disableTargetSecurityGroupAssignment": %t,
			"networks": [{"networkId": %q, "role": "ROLE_LISTENERS_AND_TARGETS"}], "options": {"ephemeralAddress": true%s},
			"listeners": [{"displayName": "main", "targetPool": "main", %s}],
			"targetPools": [{"name": "main", "targetPort": %d, "sessionPersistence": {"useSourceIpAddress": false}, "targets": [%s]}]
		}`, name, clusterLabel, shoot, noTargetGroup, network.ID, options, listener, nodePort, strings.Join(targets, ","))
	}
	credential := post("/credentials", `{"displayName": %q, "username": "pusher", "password": "example"}`, webBalancer).Credential
	balancer(webBalancer, true, fmt.Sprintf(`, "observability": {"metrics": {"credentialsRef": %q, "pushUrl": %q}}`, credential.CredentialsRef, pushURL),
		`"port": 80, "protocol": "PROTOCOL_TCP", "tcp": {"idleTimeout": "3600s"}`, 30080)
	// This one is from before the CCM switched the target group off.
	balancer(dnsBalancer, false, "", `"port": 53, "protocol": "PROTOCOL_UDP", "udp": {"idleTimeout": "120s"}`, 30053)
	return s.err
}

// seedBastion adds a bastion to the shoot that seed has left.
func seedBastion(ctx context.Context, cloud *fake.Cloud) error {
	const name = shoot + "-bastion-ssh"
	groups, err := cloud.Client().ListSecurityGroups(ctx, stackit.Filter{Name: shoot})
	if err != nil {
		return err
	}
	nodeGroup := groups[0]
	group := cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: name, Labels: bastionLabels})
	ip := cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: bastionLabels})
	server := cloud.SeedServer(stackit.ServerSpec{
		Name: name, Labels: bastionLabels, NetworkID: cloud.Networks()[0].ID, SecurityGroups: []string{group.ID},
	})

	s := &seeder{cloud: cloud}
	s.send(ctx, http.MethodPut, "/servers/"+server.ID+"/public-ips/"+ip.ID, "")
	s.send(ctx, http.MethodPost, "/security-groups/"+nodeGroup.ID+"/rules", fmt.Sprintf(
		`{"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp", "portRange": {"min": 22, "max": 22}, "remoteSecurityGroupId": %q}`, group.ID))
	return s.err
}
