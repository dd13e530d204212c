package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
)

// publish writes the key and tells clients how to reach the cloud at url. Call
// cleanUp even after an error: it removes the files, which are of no use once
// this process has gone.
func publish(w *world, url string, set settings, stdout io.WriteCloser) (cleanUp func(), err error) {
	var written []string
	cleanUp = func() {
		for _, path := range written {
			_ = os.Remove(path) // it may have been removed already
		}
	}
	write := func(path string, data []byte) (string, error) {
		path, err := writeFile(path, data)
		if err == nil {
			written = append(written, path)
		}
		return path, err
	}

	cfg := w.projects[0].Config()
	tokenURL := url + "/token"
	key := bytes.Replace(w.cloud.IssueKey(), []byte(cfg.Endpoints.Token), []byte(tokenURL), 1)
	keyFile, err := write(set.keyFile, key)
	if err != nil {
		return cleanUp, fmt.Errorf("write the key: %w", err)
	}

	catalogue := w.config.Catalogue
	imageIDs := mapSlice(catalogue.Images, func(i fake.CatalogueImage) string { return i.ID })
	machineTypes := mapSlice(catalogue.MachineSizes, func(s fake.MachineSize) string { return s.Name })
	env := exports([][2]string{
		{"STACKIT_PROJECT_ID", cfg.ProjectID},
		{"STACKIT_REGION", cfg.Region},
		{"STACKIT_IAAS_ENDPOINT", url},
		{"STACKIT_LOADBALANCER_ENDPOINT", url},
		{"STACKIT_TOKEN_BASEURL", tokenURL},
		// The fake refuses workload identity, but a client that uses it must not
		// contact the real identity provider.
		{"STACKIT_IDP_TOKEN_ENDPOINT", tokenURL},
		{"STACKIT_SERVICE_ACCOUNT_KEY_PATH", keyFile},
		{"STACKIT_IMAGE_ID", preferred(fake.ImageID, append(imageIDs, catalogue.ImageIDs...))},
		{"STACKIT_MACHINE_TYPE", preferred(fake.MachineType, append(machineTypes, catalogue.MachineTypes...))},
		{"STACKIT_ZONE", cfg.Region + "-1"},
		{"STACKIT_FAKE_URL", url},
		{"STACKIT_FAKE_PID", strconv.Itoa(os.Getpid())},
	})
	if set.envFile != "" {
		if _, err := write(set.envFile, env); err != nil {
			return cleanUp, fmt.Errorf("write the environment: %w", err)
		}
	}
	// Closing stdout lets a shell's command substitution finish while the server
	// keeps running.
	_, err = stdout.Write(env)
	return cleanUp, errors.Join(err, stdout.Close())
}

// preferred returns usual, or the first entry of a catalogue that leaves it out.
func preferred(usual string, catalogue []string) string {
	if len(catalogue) == 0 || slices.Contains(catalogue, usual) {
		return usual
	}
	return catalogue[0]
}

// exports renders variables for a POSIX shell.
func exports(variables [][2]string) []byte {
	var script []byte
	for _, v := range variables {
		script = fmt.Appendf(script, "export %s='%s'\n", v[0], strings.ReplaceAll(v[1], "'", `'\''`))
	}
	return script
}

// writeFile makes a file that only its owner can read, and that a waiting
// script never sees half written. It returns the absolute path, which for an
// empty path is that of a temporary file.
func writeFile(path string, data []byte) (string, error) {
	dir := os.TempDir()
	if path != "" {
		// Renaming would replace a device or a link rather than write to it.
		info, err := os.Lstat(path)
		if err == nil && !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is not a regular file", path)
		}
		dir = filepath.Dir(path)
	}
	file, err := os.CreateTemp(dir, "stackit-fake-*")
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Close())
	if path == "" {
		path = file.Name()
	} else if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return filepath.Abs(path)
}
