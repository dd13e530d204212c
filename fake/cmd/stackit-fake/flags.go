package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
)

type settings struct {
	addr             string
	keyFile, envFile string
	quiet            bool
	configFile       string
	overrides        overrides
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
	flags.StringVar(&set.configFile, "config", "", "read projects, limits, timings and resources from this JSON `file`; other flags win over it")
	flags.Func("profile", "timing and behaviour: `instant`, realistic, or the path of a conformance report (default instant)", set.overrides.setProfile)
	flags.Func("speed", "run the cloud `n` times faster than life (default 1)", func(text string) error {
		speed, err := strconv.ParseFloat(text, 64)
		if err != nil || speed <= 0 || math.IsNaN(speed) || math.IsInf(speed, 0) {
			return errors.New("want " + wantSpeed)
		}
		set.overrides.speed = &speed
		return nil
	})
	seed := flags.Uint64("seed", 0, "seed for IDs, boot times and random faults")
	flags.BoolVar(&set.overrides.noAuth, "no-auth", false, "also serve requests that carry no token")
	if err := flags.Parse(args); err != nil {
		return settings{}, err
	}
	if flags.NArg() > 0 {
		err := fmt.Errorf("unexpected argument %q", flags.Arg(0))
		fmt.Fprintln(stderr, err)
		flags.Usage()
		return settings{}, err
	}
	flags.Visit(func(given *flag.Flag) {
		if given.Name == "seed" { // even -seed=0 wins over the file
			set.overrides.seed = seed
		}
	})
	return set, nil
}
