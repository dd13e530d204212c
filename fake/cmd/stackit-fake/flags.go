package main

import (
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/stackit-machinery/machinery/fake"
)

type settings struct {
	addr             string
	keyFile, envFile string
	quiet            bool
	options          fake.Options
}

// parseFlags parses the command line. It prints any error to stderr as well as
// returning it.
func parseFlags(args []string, stderr io.Writer) (settings, error) {
	var set settings
	flags := flag.NewFlagSet("stackit-fake", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&set.addr, "addr", "127.0.0.1:0", "`address` to listen on; port 0 picks a free port")
	flags.StringVar(&set.keyFile, "key-file", "", "write the service account key to this `path` (default: a temporary file)")
	flags.StringVar(&set.envFile, "env-file", "", "also write the environment to this `path`, which appears once the server listens")
	flags.BoolVar(&set.quiet, "quiet", false, "do not log requests")
	flags.Func("profile", "timing: `instant` or realistic (default instant)", func(name string) error {
		switch name {
		case "instant":
			set.options = fake.Options{}
		case "realistic":
			set.options = fake.Realistic()
		default:
			return errors.New("want instant or realistic")
		}
		return nil
	})
	seed := flags.Uint64("seed", 0, "seed for IDs, boot times and random faults")
	noAuth := flags.Bool("no-auth", false, "also serve requests that carry no token")
	if err := flags.Parse(args); err != nil {
		return settings{}, err
	}
	if flags.NArg() > 0 {
		err := fmt.Errorf("unexpected argument %q", flags.Arg(0))
		fmt.Fprintln(stderr, err)
		flags.Usage()
		return settings{}, err
	}
	set.options.Seed, set.options.RequireAuth = *seed, !*noAuth
	return set, nil
}
