package bench

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// These flags make the test binary a process that only lists, so that its peak size is the client's.
var (
	listFrom      = flag.String("list-from", "", "the URL of the server of TestMemoryReport")
	listCallers   = flag.Int("list-callers", 0, "how many clients list at once")
	listBalancers = flag.Bool("list-balancers", false, "list load balancers, not servers")
)

const memoryCapMB = 1000

// TestMemoryReport prints the peak resident size of a process whose clients all receive a large reply at once.
func TestMemoryReport(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	if runtime.GOOS != "linux" {
		t.Skip("the peak size is read from /proc")
	}
	header("Reply", "Size, MB", "Peak for one, MB", "Peak for 16 at once, MB")
	for _, reply := range []struct {
		name        string
		body        func() []byte
		isBalancers bool
	}{
		{name: "50,000 realistic servers", body: realisticServers},
		{name: "The largest and densest, IaaS", body: densestServers},
		{name: "The largest and densest, load balancer API", body: densestBalancers, isBalancers: true},
	} {
		t.Run(reply.name, func(t *testing.T) {
			body := reply.body()
			one := peakMB(t, body, 1, reply.isBalancers)
			many := peakMB(t, body, 16, reply.isBalancers)
			row(reply.name, fmt.Sprint(len(body)/1e6), fmt.Sprint(one), fmt.Sprint(many))
			assert.Less(t, many, memoryCapMB)
		})
	}
}

func numberedID(n int) string { return fmt.Sprintf("99999999-9999-4999-8999-%012d", n) }

// joined returns n items with commas between them.
func joined(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func realisticServers() []byte {
	const server = `{"id":%[1]q,"name":"machine-%[2]d","status":"ACTIVE","powerStatus":"RUNNING","availabilityZone":"eu01-1",` +
		`"machineType":"c1.2","createdAt":"2025-01-01T00:00:00Z","launchedAt":"2025-01-01T00:02:00Z",` +
		`"labels":{"machine":"machine-%[2]d","class":"workers","cluster":"production","namespace":"default","role":"worker"},` +
		`"bootVolume":{"id":%[1]q},"volumes":[%[1]q],"nics":[{"nicId":%[1]q,"networkId":%[1]q,"networkName":"nodes",` +
		`"ipv4":"10.0.0.1","mac":"fa:16:3e:00:00:01","nicSecurity":true,"securityGroups":[%[1]q],"allowedAddresses":["100.64.0.0/16"]}]}`
	return []byte(`{"items":[` + joined(50_000, func(i int) string { return fmt.Sprintf(server, numberedID(i), i) }) + `]}`)
}

// densestServers is just within the limits on bytes, items, objects and values.
func densestServers() []byte {
	labels := joined(15, func(i int) string { return fmt.Sprintf(`"key-%015d":"value-%011d"`, i, i) })
	return []byte(`{"items":[` + joined(95_000, func(i int) string {
		return fmt.Sprintf(`{"id":%q,"labels":{%s},"nics":[{}]}`, numberedID(i), labels)
	}) + `]}`)
}

// densestBalancers is just within the limits on bytes, and on objects for that size.
func densestBalancers() []byte {
	targets := joined(1000, func(int) string { return `{"displayName":"aaaaaaaaaaaaaa"}` })
	return []byte(`{"loadBalancers":[` + joined(250, func(i int) string {
		return fmt.Sprintf(`{"name":"lb-%d","targetPools":[{"name":"pool","targets":[%s]}]}`, i, targets)
	}) + `]}`)
}

// peakMB serves body over HTTP/2, and runs TestListForTheMemoryReport in a process of its own.
func peakMB(t *testing.T, body []byte, callers int, isBalancers bool) int {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, 2, req.ProtoMajor)
		_, _ = w.Write(body)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestListForTheMemoryReport$",
		"-list-from="+server.URL, fmt.Sprint("-list-callers=", callers), fmt.Sprint("-list-balancers=", isBalancers))
	child.Stdin = bytes.NewReader(server.Certificate().Raw)
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)

	peak := peakSize.FindSubmatch(output)
	require.NotNil(t, peak, "%s", output)
	kiB, err := strconv.Atoi(string(peak[1]))
	require.NoError(t, err)
	return kiB * 1024 / 1e6
}

const processStatus = "/proc/self/status"

var peakSize = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// TestListForTheMemoryReport lists with the default transport, which trusts the certificate on its
// standard input. Each caller drops its result.
func TestListForTheMemoryReport(t *testing.T) {
	if *listFrom == "" {
		t.Skip("TestMemoryReport runs this")
	}
	der, err := io.ReadAll(os.Stdin)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	http.DefaultTransport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}

	endpoints := stackit.Endpoints{IaaS: *listFrom, LoadBalancer: *listFrom}
	cache := &stackit.ClientCache{Base: stackit.Config{NoAuth: true, Endpoints: endpoints}}
	var wg sync.WaitGroup
	for i := range *listCallers {
		client, err := cache.Get(numberedID(i), "eu01", nil)
		require.NoError(t, err)
		wg.Go(func() {
			var err error
			if *listBalancers {
				_, err = client.ListLoadBalancers(t.Context(), stackit.Filter{All: true})
			} else {
				_, err = client.ListServers(t.Context(), stackit.ServerFilter{All: true})
			}
			assert.NoError(t, err)
		})
	}
	wg.Wait()

	status, err := os.ReadFile(processStatus)
	require.NoError(t, err)
	fmt.Printf("%s", status)
}
