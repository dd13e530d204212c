package speccheck

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// The tests here send the sequences of the official SDK's ten project-scoped
// examples, and expect the states that its waiters wait for.

func (s *session) expectStatus(path, want string) {
	s.t.Helper()
	assert.Equal(s.t, want, s.send("GET "+path).text("status"), path)
}

func (s *session) expectNone(collection string) {
	s.t.Helper()
	assert.Empty(s.t, s.send("GET "+collection).text("items[]"), collection)
}

func TestServerSequence(t *testing.T) {
	s := newSession(t)
	s.expectNone("/servers")
	network := s.newNetwork()
	server := "/servers/" + s.newServer(network)
	for _, step := range [][2]string{
		{"stop", "INACTIVE"}, {"start", "ACTIVE"}, {"deallocate", "DEALLOCATED"}, {"start", "ACTIVE"}, {"reboot?action=hard", "ACTIVE"},
	} {
		s.send("POST " + server + "/" + step[0])
		s.expectStatus(server, step[1])
	}
	s.send("PATCH "+server, `{"name": "other"}`)
	s.send("POST "+server+"/resize", `{"machineType": "c1.2"}`)
	s.expectStatus(server, "RESIZING")
	s.expectStatus(server, "ACTIVE")
	s.send("DELETE " + server)
	s.expectNone("/servers")
	s.send("DELETE /networks/" + network)
}

func TestAttachSequences(t *testing.T) {
	for _, kind := range []string{"nics", "public-ips", "security-groups", "service-accounts", "volume-attachments"} {
		t.Run(kind, func(t *testing.T) {
			s := newSession(t)
			network := s.newNetwork()
			server := "/servers/" + s.newServer(network)
			link := server + "/" + kind + "/" + map[string]string{
				"nics":               s.newID("/networks/"+network+"/nics", `{}`),
				"public-ips":         s.newID("/public-ips", `{}`),
				"security-groups":    s.newID("/security-groups", `{"name": "group"}`),
				"service-accounts":   "robot@sa.example.com",
				"volume-attachments": s.newID("/volumes", `{"availabilityZone": "eu01-1", "size": 1}`),
			}[kind]
			for _, method := range []string{"PUT ", "DELETE "} {
				id := s.send(method + link).requestID
				status := s.send("GET /requests/" + id)
				assert.Equal(t, []string{id, "UPDATE", "UPDATED"}, []string{status.text("requestId"), status.text("requestAction"), status.text("status")})
			}
			s.expectNone(server + "/service-accounts")
		})
	}
}

func TestNetworkSequence(t *testing.T) {
	s := newSession(t)
	network := "/networks/" + s.newID("/networks", `{"name": "net", "ipv4": {"prefixLength": 24, "nameservers": ["192.0.2.53"]}}`)
	s.expectStatus(network, "CREATED")
	s.send("PATCH "+network, `{"name": "other"}`)
	s.expectStatus(network, "CREATED")
	s.send("DELETE " + network)
	s.expectNone("/networks")
}

func TestVolumeSequence(t *testing.T) {
	s := newSession(t)
	volume := "/volumes/" + s.newID("/volumes", `{"name": "data", "availabilityZone": "eu01-1", "size": 10}`)
	s.expectStatus(volume, "AVAILABLE")
	s.send("PATCH "+volume, `{"name": "other"}`)
	s.send("POST "+volume+"/resize", `{"size": 130}`)
	s.send("DELETE " + volume)
	s.expectNone("/volumes")
}

func TestPublicIPSequence(t *testing.T) {
	s := newSession(t)
	nic := s.newID("/networks/"+s.newNetwork()+"/nics", `{}`)
	ip := "/public-ips/" + s.newID("/public-ips", `{"networkInterface": "`+nic+`"}`)
	assert.Empty(t, s.send("PATCH "+ip, `{"networkInterface": null}`).text("networkInterface"))
	s.send("DELETE " + ip)
	s.expectNone("/public-ips")
}

func TestBalancerSequence(t *testing.T) {
	s := newSession(t)
	s.send("GET /load-balancers")
	s.send("POST /load-balancers", `{"name": "lb", "options": {"privateNetworkOnly": true},
		"networks": [{"networkId": "`+s.newNetwork()+`", "role": "ROLE_LISTENERS_AND_TARGETS"}],
		"listeners": [{"displayName": "web", "port": 1, "protocol": "PROTOCOL_TCP", "targetPool": "web"}],
		"targetPools": [{"name": "web", "targetPort": 1, "targets": [{"displayName": "node", "ip": "10.0.0.9"}]}]}`)
	s.expectStatus("/load-balancers/lb", "STATUS_READY")
}

// The SDK has no example for affinity groups. This is how Terraform uses them.
func TestAffinityGroupSequence(t *testing.T) {
	s := newSession(t)
	id := s.newID("/affinity-groups", `{"name": "spread", "policy": "soft-anti-affinity"}`)
	assert.Equal(t, id, s.send("GET /affinity-groups").text("items[].id"))
	s.send("GET /affinity-groups/" + id)
	s.send("DELETE /affinity-groups/" + id)
	s.expectNone("/affinity-groups")
}
