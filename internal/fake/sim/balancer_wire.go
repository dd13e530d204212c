package sim

import "net/netip"

// The types here are used for both requests and replies. Each keeps the JSON
// members that it has no field for, so that a test can check whether a client's
// write preserves them.

// Balancer is a load balancer on the wire.
type Balancer struct {
	Name                string            `json:"name"`
	Version             string            `json:"version,omitempty"`
	Labels              Labels            `json:"labels,omitempty"`
	PlanID              string            `json:"planId,omitempty"`
	ExternalAddress     netip.Addr        `json:"externalAddress,omitzero"`
	Networks            []BalancerNetwork `json:"networks,omitempty"`
	Listeners           []Listener        `json:"listeners,omitempty"`
	TargetPools         []Pool            `json:"targetPools,omitempty"`
	Options             BalancerOptions   `json:"options"`
	DisableTargetGroups bool              `json:"disableTargetSecurityGroupAssignment"`

	// These are read-only.
	Status         string            `json:"status,omitempty"`
	Errors         []BalancerProblem `json:"errors,omitempty"`
	Region         string            `json:"region,omitempty"`
	PrivateAddress netip.Addr        `json:"privateAddress,omitzero"`
	BalancerGroup  *GroupRef         `json:"loadBalancerSecurityGroup,omitempty"`
	TargetGroup    *GroupRef         `json:"targetSecurityGroup,omitempty"`

	extra extra
}

// BalancerNetwork is the network of a balancer's listeners and targets.
type BalancerNetwork struct {
	NetworkID string `json:"networkId"`
	Role      string `json:"role,omitempty"`
}

// BalancerProblem is an entry in a balancer's errors.
type BalancerProblem struct {
	Type        string `json:"type"`
	Description string `json:"description"`
}

// GroupRef names a security group.
type GroupRef struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// BalancerOptions holds a balancer's optional features.
type BalancerOptions struct {
	EphemeralAddress   bool           `json:"ephemeralAddress"`
	PrivateNetworkOnly bool           `json:"privateNetworkOnly"`
	AccessControl      *AccessControl `json:"accessControl,omitempty"`

	extra extra
}

// AccessControl limits who can reach a balancer.
type AccessControl struct {
	AllowedSourceRanges []netip.Prefix `json:"allowedSourceRanges,omitempty"`
}

// Listener is a port on which a balancer listens.
type Listener struct {
	Name        string `json:"name,omitempty"` // read-only
	DisplayName string `json:"displayName,omitempty"`
	Port        uint16 `json:"port"`
	Protocol    string `json:"protocol,omitempty"`
	TargetPool  string `json:"targetPool,omitempty"`

	extra extra
}

// Pool is a target pool.
type Pool struct {
	Name        string       `json:"name"`
	TargetPort  uint16       `json:"targetPort"`
	Targets     []Target     `json:"targets"`
	HealthCheck *HealthCheck `json:"activeHealthCheck,omitempty"`

	extra extra
}

// HealthCheck is a pool's active health check. Durations are in seconds, as "1.5s".
type HealthCheck struct {
	Interval           string `json:"interval,omitempty"`
	IntervalJitter     string `json:"intervalJitter,omitempty"`
	Timeout            string `json:"timeout,omitempty"`
	HealthyThreshold   *int   `json:"healthyThreshold,omitempty"`
	UnhealthyThreshold *int   `json:"unhealthyThreshold,omitempty"`

	extra extra
}

// Target is a member of a pool.
type Target struct {
	DisplayName string     `json:"displayName,omitempty"`
	IP          netip.Addr `json:"ip"`

	extra extra
}

// MarshalJSON implements json.Marshaler.
func (b Balancer) MarshalJSON() ([]byte, error) {
	type fields Balancer
	return marshalWithExtra(fields(b), b.extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Balancer) UnmarshalJSON(data []byte) error {
	type fields Balancer
	return unmarshalWithExtra(data, (*fields)(b), &b.extra)
}

// MarshalJSON implements json.Marshaler.
func (o BalancerOptions) MarshalJSON() ([]byte, error) {
	type fields BalancerOptions
	return marshalWithExtra(fields(o), o.extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (o *BalancerOptions) UnmarshalJSON(data []byte) error {
	type fields BalancerOptions
	return unmarshalWithExtra(data, (*fields)(o), &o.extra)
}

// MarshalJSON implements json.Marshaler.
func (l Listener) MarshalJSON() ([]byte, error) {
	type fields Listener
	return marshalWithExtra(fields(l), l.extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *Listener) UnmarshalJSON(data []byte) error {
	type fields Listener
	return unmarshalWithExtra(data, (*fields)(l), &l.extra)
}

// MarshalJSON implements json.Marshaler.
func (p Pool) MarshalJSON() ([]byte, error) {
	type fields Pool
	return marshalWithExtra(fields(p), p.extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Pool) UnmarshalJSON(data []byte) error {
	type fields Pool
	return unmarshalWithExtra(data, (*fields)(p), &p.extra)
}

// MarshalJSON implements json.Marshaler.
func (h HealthCheck) MarshalJSON() ([]byte, error) {
	type fields HealthCheck
	return marshalWithExtra(fields(h), h.extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *HealthCheck) UnmarshalJSON(data []byte) error {
	type fields HealthCheck
	return unmarshalWithExtra(data, (*fields)(h), &h.extra)
}

// MarshalJSON implements json.Marshaler.
func (t Target) MarshalJSON() ([]byte, error) {
	type fields Target
	return marshalWithExtra(fields(t), t.extra)
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Target) UnmarshalJSON(data []byte) error {
	type fields Target
	return unmarshalWithExtra(data, (*fields)(t), &t.extra)
}
