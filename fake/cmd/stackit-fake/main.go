// Command stackit-fake serves the fake cloud over HTTP, for end-to-end tests of
// unmodified providers and for users of the official SDK.
//
// Once it listens, it writes a service account key, prints the environment for
// a client as shell commands, and closes standard output:
//
//	eval "$(stackit-fake 2>fake.log &)"
//	./my-provider
//	kill "$STACKIT_FAKE_PID"
//
// Requests are logged to standard error. SIGTERM or SIGINT ends it with status
// 0. Run it with -h for the flags; docs/fake-server.md describes the file for
// -config and the control routes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 5 * time.Second
	readTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	// shutdownGrace is how long requests in flight get to finish.
	shutdownGrace = 3 * time.Second
)

func main() {
	set, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2) // parseFlags has printed the error
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, set, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "stackit-fake:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, set settings, stdout io.WriteCloser, stderr io.Writer) error {
	world, err := newWorld(set.configFile, set.overrides)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", set.addr)
	if err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(stderr, nil))
	world.cloud.AfterCall(func(call fake.Call) {
		if !set.quiet {
			logger.Info("request", "op", call.Op, "method", call.Method, "path", call.Path, "status", call.Status,
				"fault", call.Faulted, "bytes", call.ResponseBytes, "took", time.Since(call.Time))
		}
	})

	url := baseURL(listener.Addr().(*net.TCPAddr))
	cleanUp, err := publish(world, url, set, stdout)
	defer cleanUp()
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	logger.Info("listening", "url", url)
	return serve(ctx, listener, &http.Server{
		Handler:           newHandler(world),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelError),
	})
}

func serve(ctx context.Context, listener net.Listener, server *http.Server) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	err := server.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		return server.Close() // an injected delay must not keep the process alive
	}
	return err
}

// baseURL returns the URL at which a client on this machine reaches the
// listener.
func baseURL(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: addr.Port}
	}
	return "http://" + addr.String()
}
