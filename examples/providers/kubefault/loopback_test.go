package kubefault_test

import _ "github.com/stackit-machinery/machinery/internal/test/loopback"
