package e2e

import _ "github.com/stackit-machinery/machinery/internal/test/loopback"
