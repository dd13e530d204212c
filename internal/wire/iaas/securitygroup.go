package iaas

import (
	"context"
	"net/http"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type SecurityGroup struct {
	Meta
	Description string `json:"description"`
	Rules       []Rule `json:"rules"`
}

type NewSecurityGroup struct {
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Description string            `json:"description,omitempty"`
}

// Match holds the fields that a rule has both when read and when created.
type Match struct {
	Direction     string     `json:"direction"`
	EtherType     string     `json:"ethertype"`
	IPRange       string     `json:"ipRange,omitempty"`
	RemoteGroupID string     `json:"remoteSecurityGroupId,omitempty"`
	Ports         *PortRange `json:"portRange,omitempty"`
	ICMP          *ICMP      `json:"icmpParameters,omitempty"`
	Description   string     `json:"description,omitempty"`
}

// PortRange is a range of ports, both ends included.
type PortRange struct {
	Min uint16 `json:"min"`
	Max uint16 `json:"max"`
}

// ICMP selects one kind of ICMP message.
type ICMP struct {
	Type uint8 `json:"type"`
	Code uint8 `json:"code"`
}

type Rule struct {
	Meta
	Match
	Protocol struct {
		Name   string `json:"name"`
		Number uint8  `json:"number"`
	} `json:"protocol"`
}

type NewRule struct {
	Match
	// Protocol is a name, a number, or nil for every protocol.
	Protocol any `json:"protocol,omitempty"`
}

func (c *Client) CreateSecurityGroup(ctx context.Context, try *transport.Try, g NewSecurityGroup) (*SecurityGroup, error) {
	return create[SecurityGroup](ctx, try, c.request("CreateSecurityGroup", http.MethodPost, all(kind.SecurityGroup)), g)
}

func (c *Client) GetSecurityGroup(ctx context.Context, id string) (*SecurityGroup, error) {
	return get[SecurityGroup](ctx, c, c.request("GetSecurityGroup", http.MethodGet, one(kind.SecurityGroup, id)), id)
}

func (c *Client) ListSecurityGroups(ctx context.Context, selector string) ([]SecurityGroup, error) {
	req := c.request("ListSecurityGroups", http.MethodGet, all(kind.SecurityGroup))
	return list[SecurityGroup](ctx, c, withQuery(req, selector, false))
}

func (c *Client) UpdateSecurityGroup(ctx context.Context, id string, update Update) error {
	return sendJSON(ctx, c.do, c.patch("UpdateSecurityGroup", one(kind.SecurityGroup, id)), update)
}

func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	return c.delete(ctx, "DeleteSecurityGroup", one(kind.SecurityGroup, id))
}

func (c *Client) CreateRule(ctx context.Context, try *transport.Try, groupID string, r NewRule) error {
	req := c.request("CreateSecurityGroupRule", http.MethodPost, one(kind.SecurityGroup, groupID), all(kind.Rule))
	_, err := create[Rule](ctx, try, req, r)
	return err
}

func (c *Client) ListRules(ctx context.Context, groupID string) ([]Rule, error) {
	return list[Rule](ctx, c, c.request("ListSecurityGroupRules", http.MethodGet, one(kind.SecurityGroup, groupID), all(kind.Rule)))
}

func (c *Client) DeleteRule(ctx context.Context, groupID, id string) error {
	return c.delete(ctx, "DeleteSecurityGroupRule", one(kind.SecurityGroup, groupID), one(kind.Rule, id))
}

func (c *Client) AttachSecurityGroup(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.request("AddSecurityGroupToServer", http.MethodPut, one(kind.Server, serverID), one(kind.SecurityGroup, id)))
}

func (c *Client) DetachSecurityGroup(ctx context.Context, try *transport.Try, serverID, id string) error {
	return c.once(try)(ctx, c.request("RemoveSecurityGroupFromServer", http.MethodDelete, one(kind.Server, serverID), one(kind.SecurityGroup, id)))
}
