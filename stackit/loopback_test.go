package stackit_test

import _ "github.com/stackit-machinery/machinery/internal/test/loopback"
