package main

import _ "github.com/stackit-machinery/machinery/internal/test/loopback"
