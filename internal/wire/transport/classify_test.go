package transport

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

func TestClassifyReadsStatusAndMessageTogether(t *testing.T) {
	server := []*kind.Kind{kind.Server}
	var (
		get      = Request{Service: IaaS, Method: http.MethodGet, Subjects: server}
		remove   = Request{Service: IaaS, Method: http.MethodDelete, Subjects: server}
		list     = Request{Service: IaaS, Method: http.MethodGet}
		create   = Request{Service: IaaS, Method: http.MethodPost}
		volume   = Request{Service: IaaS, Method: http.MethodPost, TooLargeIsQuota: true}
		attach   = Request{Service: IaaS, Method: http.MethodPut, Subjects: []*kind.Kind{kind.SecurityGroup, kind.Server}}
		balancer = Request{Service: LoadBalancer, Method: http.MethodGet, Subjects: []*kind.Kind{kind.LoadBalancer}}
		token    = Request{Service: Token, Method: http.MethodPost}
	)
	own := func(message string) string { return `{"code":1,"msg":"` + message + `"}` }
	for _, c := range []struct {
		req    Request
		status int
		body   string
		want   error
	}{
		{get, 404, own("anything"), kind.Server.NotFound},
		{get, 404, own("resource not found: server"), kind.Server.NotFound},
		{get, 404, own("Server abc not found in project def"), kind.Server.NotFound},
		{get, 404, own("resource not found: project"), sentinel.ErrProjectUnavailable},
		{get, 404, own("Project not found"), sentinel.ErrProjectUnavailable},
		{get, 404, own("could not find the project"), sentinel.ErrProjectUnavailable},
		{get, 404, own("This project does not exist"), sentinel.ErrProjectUnavailable},
		{get, 404, own("nothing in this project"), kind.Server.NotFound},
		{get, 404, own("unknown region eu02"), sentinel.ErrProjectUnavailable},
		{get, 404, own("not found in the project abc"), kind.Server.NotFound},
		{balancer, 404, `{"code":5,"message":"my-server-pool not found"}`, kind.LoadBalancer.NotFound},
		{get, 404, own("route not found"), sentinel.ErrUnavailable},
		{get, 404, own("resource not found: network"), sentinel.ErrMissingReference},
		{get, 404, "", sentinel.ErrUnavailable},
		{get, 404, "404 page not found", sentinel.ErrUnavailable},
		{get, 404, "<html>not found</html>", sentinel.ErrUnavailable},
		{get, 404, `{}`, sentinel.ErrUnavailable},
		{get, 404, `{"code":404,"msg":"not fo`, sentinel.ErrUnavailable},
		{get, 404, `{"status":404,"error":"Not Found","message":"no route"}`, sentinel.ErrUnavailable},
		{get, 404, `{"code":5,"message":"the other API's format"}`, sentinel.ErrUnavailable},
		{list, 404, own("anything"), sentinel.ErrProjectUnavailable},
		{create, 404, own("anything"), sentinel.ErrMissingReference},
		{create, 404, own("resource not found: keypair"), sentinel.ErrMissingReference},
		{create, 404, own("resource not found: network"), sentinel.ErrMissingReference},
		{create, 400, own("image not found"), sentinel.ErrMissingReference},
		{create, 403, own("QUOTA Exceeded for cores"), sentinel.ErrQuotaExceeded},
		{create, 413, own("quota exceeded"), sentinel.ErrQuotaExceeded},
		{create, 429, own("quota exceeded"), sentinel.ErrQuotaExceeded},
		{create, 500, own("quota exceeded"), sentinel.ErrQuotaExceeded},
		{create, 409, own("taken"), sentinel.ErrConflict},
		{create, 400, own("invalid uuid"), sentinel.ErrInvalid},
		{create, 503, "quota exceeded on the proxy", sentinel.ErrUnavailable},
		{remove, 409, own("busy"), sentinel.ErrInUse},
		{attach, 404, own("resource not found: server"), kind.Server.NotFound},
		{attach, 404, own("Security group x not found"), kind.SecurityGroup.NotFound},
		{attach, 404, own("instance x could not be found as device id on any ports"), sentinel.ErrNotReady},
		{attach, 404, own("External network a is not reachable from subnet b"), sentinel.ErrInvalid},
		{attach, 400, own("Duplicate items in the list"), ErrAlreadyAttached},
		{get, 401, "", sentinel.ErrUnauthenticated},
		{get, 403, own("no"), sentinel.ErrForbidden},
		{get, 403, "<html>", sentinel.ErrUnavailable},
		{get, 302, own("elsewhere"), sentinel.ErrUnavailable},
		{get, 429, "<html>", sentinel.ErrRateLimited},
		{get, 429, `{"status":429,"error":"Too Many Requests","message":"slow down"}`, sentinel.ErrRateLimited},
		{get, 500, own("oops"), sentinel.ErrUnavailable},
		{balancer, 404, `{"code":5,"message":"nothing"}`, kind.LoadBalancer.NotFound},
		{balancer, 403, `{"status":403,"message":"Service not enabled"}`, ErrNotEnabled},
		{balancer, 429, "maximum number of load balancing servers reached", sentinel.ErrQuotaExceeded},
		{balancer, 429, "maximum number of credentials reached", sentinel.ErrQuotaExceeded},
		{token, 400, `{"error":"invalid_grant"}`, sentinel.ErrUnauthenticated},
		{token, 500, `{"error":"invalid_grant"}`, sentinel.ErrUnauthenticated},
		{token, 404, `{"error":"unknown key"}`, sentinel.ErrUnauthenticated},
		{token, 500, `{"error":"server_error"}`, sentinel.ErrUnavailable},
		{token, 403, "<html>", sentinel.ErrUnavailable},
		{token, 403, `{"error":{"code":403,"message":"no","status":"Forbidden"}}`, sentinel.ErrUnauthenticated},
		{token, 400, `{"status":400,"message":"no such key"}`, sentinel.ErrUnauthenticated},
		{token, 503, `{"message":"draining"}`, sentinel.ErrUnavailable},
		{get, 403, `{"status":403,"message":"no permission"}`, sentinel.ErrForbidden},
		{get, 403, "blocked for a while", sentinel.ErrUnavailable},
		{get, 408, `{"message":"too slow"}`, sentinel.ErrUnavailable},
		{get, 410, `{"message":"no route"}`, sentinel.ErrUnavailable},
		{create, 400, `{"status":400,"message":"bad header"}`, sentinel.ErrInvalid},
		{create, 499, `{"status":499,"message":"client closed request"}`, sentinel.ErrUnavailable},
		{create, 499, own("context canceled"), sentinel.ErrUnavailable},
		{create, 409, own("No more IP addresses available on network abc."), sentinel.ErrNoCapacity},
		{attach, 409, own("Duplicate items in the list"), ErrAlreadyAttached},
		{create, 400, "upstream host not found", sentinel.ErrUnavailable},
		{create, 403, own("Quota for resource: floating-ips exceeded"), sentinel.ErrQuotaExceeded},
		{create, 403, own("SecurityGroupLimitExceeded"), sentinel.ErrQuotaExceeded},
		{volume, 413, "Request Entity Too Large", sentinel.ErrQuotaExceeded},
		{create, 403, "Quota exceeded for cores", sentinel.ErrQuotaExceeded},
		{create, 413, own("Request Entity Too Large"), sentinel.ErrInvalid},
		{create, 429, own("RequestLimitExceeded"), sentinel.ErrRateLimited},
		{volume, 413, own("Request Entity Too Large"), sentinel.ErrQuotaExceeded},
		{volume, 413, "<html>Request Entity Too Large</html>", sentinel.ErrQuotaExceeded},
		{create, 413, "<html>Request Entity Too Large</html>", sentinel.ErrInvalid},
		{create, 413, "", sentinel.ErrInvalid},
		{balancer, 404, `{"code":5,"message":"quota-exceeded not found"}`, kind.LoadBalancer.NotFound},
	} {
		got := classify(c.req, c.status, []byte(c.body))
		assert.Same(t, c.want, got.Kinds[0], "%s %d %s: %v", c.req.Method, c.status, c.body, got)
	}
}

func TestTheStatusAndNotTheWordsSayWhetherAWriteMayHaveApplied(t *testing.T) {
	create := Request{Service: IaaS, Method: http.MethodPost}
	messages := []string{"oops", "No valid host was found", "Quota exceeded for cores", "invalid_grant", "route not found", "in use"}
	const own, plain, page = `{"code":1,"msg":"%s"}`, "%s", "<html>%s</html>"
	for _, c := range []struct {
		status int
		format string
		want   bool
	}{
		{500, own, true}, {503, own, true}, {503, plain, true}, {408, own, true}, {499, own, true}, {302, own, true},
		{403, plain, true}, {403, page, true}, {404, page, true},
		{400, own, false}, {403, own, false}, {404, own, false}, {409, own, false},
		{413, own, false}, {413, plain, false}, {413, page, false}, {429, page, false},
	} {
		for _, message := range messages {
			body := fmt.Sprintf(c.format, message)
			assert.Equal(t, c.want, MayHaveApplied(classify(create, c.status, []byte(body))), "%d %s", c.status, body)
		}
	}
}

func TestRedactRemovesWholeAndPartialQuotations(t *testing.T) {
	const secret = "I2Nsb3VkLWNvbmZpZwp0b2tlbjogYWJjZGVm"
	for message, want := range map[string]string{
		"bad value " + secret + " here":  "bad value (redacted) here",
		"bad value " + secret[:20] + "…": "bad value (redacted)…",
		"twice " + secret + "," + secret: "twice (redacted),(redacted)",
		"short s3cret":                   "short (redacted)",
		"nothing to hide":                "nothing to hide",
	} {
		assert.Equal(t, want, redact(message, secret, "", "e", "s3cret"))
	}
}

func TestA404CanNameEveryKind(t *testing.T) {
	for _, k := range kind.All() {
		req := Request{Service: IaaS, Method: http.MethodGet, Subjects: []*kind.Kind{k}}
		assert.Same(t, k.NotFound, classify(req, 404, []byte(`{"code":404,"msg":"`+k.Name+` not found"}`)).Kinds[0], k.Name)
		if k.Parent == nil {
			req.Subjects = []*kind.Kind{kind.Rule, k}
			assert.Same(t, k.NotFound, classify(req, 404, []byte(`{"code":404,"msg":"`+k.Name+` not found"}`)).Kinds[0], k.Name)
		}
	}
}
